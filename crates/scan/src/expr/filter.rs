//! Conditions, tried on a segment's layout first and then on ever fewer rows.

use arrow::array::{Array, AsArray};

use super::{IdExpr, ValueExpr};
use crate::{
    Result, ScanError,
    rows::{Ids, Origin, Rows},
    simd,
};

pub(super) enum Test<'a> {
    /// A stored column's integer is in the inclusive range.
    Between(usize, i64, i64),
    /// The ID is in the inclusive range.
    Ids(IdExpr<'a>, u32, u32),
    Values(ValueExpr<'a>),
}

pub(crate) struct Filter<'a> {
    pub(super) tests: Vec<Test<'a>>,
}

impl Filter<'_> {
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    /// Whether it is known, without reading them, that all of the rows pass or that none does.
    pub fn verdict(&self, rows: &Rows) -> Option<bool> {
        self.open_tests(rows).map_or(Some(false), |open| open.is_empty().then_some(true))
    }

    /// The tests that have to read the rows, or `None` if no row can pass.
    fn open_tests(&self, rows: &Rows) -> Option<Vec<usize>> {
        let mut open = Vec::new();
        for (index, test) in self.tests.iter().enumerate() {
            match test.verdict(rows) {
                Some(false) => return None,
                Some(true) => {}
                None => open.push(index),
            }
        }
        Some(open)
    }

    /// Calls `each` with the rows that pass: with all of `rows` at once if that is known without
    /// reading, and otherwise batch by batch, with their places in the batch.
    pub fn run(
        &mut self,
        rows: &Rows,
        mut each: impl FnMut(&Rows, Option<&[u32]>) -> Result<()>,
    ) -> Result<()> {
        let Some(open) = self.open_tests(rows).filter(|_| rows.len() > 0) else { return Ok(()) };
        if open.is_empty() {
            return each(rows, None);
        }
        for batch in rows.batches() {
            let places = self.narrow(open.iter().copied(), &batch)?;
            batch.with_places(&places, |rows| each(rows, Some(&places))).transpose()?;
        }
        Ok(())
    }

    /// The places of the rows of one batch that pass.
    pub fn places(&mut self, batch: &Rows) -> Result<Vec<u32>> {
        self.narrow(0..self.tests.len(), batch)
    }

    fn narrow(&mut self, mut tests: impl Iterator<Item = usize>, batch: &Rows) -> Result<Vec<u32>> {
        let Some(first) = tests.next() else { return Ok((0..batch.len() as u32).collect()) };
        let mut places = self.tests[first].places(batch)?;
        for index in tests {
            let kept = batch.with_places(&places, |rows| self.tests[index].places(rows));
            places = simd::gather(&places, &kept.transpose()?.unwrap_or_default());
        }
        Ok(places)
    }
}

impl Test<'_> {
    fn verdict(&self, rows: &Rows) -> Option<bool> {
        let (null_passes, nulls, range, low, high) = match (self, rows.origin) {
            (Self::Between(column, low, high), Origin::Segment(segment)) => {
                (false, segment.nulls(*column) > 0, segment.range(*column), *low, *high)
            }
            (Self::Ids(expr, low, high), _) => {
                let range = expr.range(rows)?;
                let others = range.others.map(|(least, greatest)| (least.into(), greatest.into()));
                (*low == 0, range.nulls, others, (*low).into(), (*high).into())
            }
            _ => return None,
        };
        let Some((least, greatest)) = range else { return Some(null_passes) };
        let others = match (low <= least && greatest <= high, greatest < low || high < least) {
            (false, false) => return None,
            (all, _) => all,
        };
        (!nulls || null_passes == others).then_some(others)
    }

    fn places(&mut self, rows: &Rows) -> Result<Vec<u32>> {
        match self {
            Self::Between(column, low, high) => {
                let Origin::Segment(segment) = rows.origin else {
                    return Err(ScanError::InvalidPlan("a frame has no stored integers"));
                };
                let Some(integers) = segment.integers(*column)? else { return Ok(Vec::new()) };
                if integers.is_narrow() {
                    let (low, high) = integers.scale.numbers_between(*low, *high);
                    return Ok(simd::places_between(&rows.unpack(&integers.numbers), low, high));
                }
                let values = integers.values(|numbers| rows.unpack(numbers));
                let inside = values.iter().map(|n| n.is_some_and(|n| (*low..=*high).contains(&n)));
                Ok(simd::places_of(&inside.collect::<Vec<_>>(), true))
            }
            Self::Ids(expr, low, high) => Ok(match expr.ids(rows)? {
                Ids::Each(ids) => simd::places_between(&ids, *low, *high),
                Ids::Constant(id) if (*low..=*high).contains(&id) => {
                    (0..rows.len() as u32).collect()
                }
                Ids::Constant(_) => Vec::new(),
            }),
            Self::Values(expr) => {
                let values = expr.array(rows)?;
                let Some(flags) = values.as_boolean_opt() else { return Ok(Vec::new()) };
                let valid = flags.nulls().map(|nulls| flags.values() & nulls.inner());
                Ok(valid.as_ref().unwrap_or(flags.values()).set_indices_u32().collect())
            }
        }
    }
}
