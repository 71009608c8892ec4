//! One condition of a filter.

use arrow::array::{Array, AsArray};
use headcount_segment::{Numbers, Value};

use super::{IdExpr, ValueExpr, ids::How};
use crate::{
    Function, Result,
    buffer::BATCH,
    rows::{Origin, Rows},
    simd,
};

/// The most IDs that are looked at to judge a segment.
const WIDEST_RANGE: u32 = 256;
const TRIED_AT_ONCE: u32 = 1 << 14;

pub(super) enum Test<'a> {
    /// A stored column's integer is in the inclusive range.
    Between(usize, i64, i64),
    /// The ID is in the inclusive range.
    Ids(IdExpr<'a>, u32, u32),
    /// The ID's flag is set. The number is the share of flags that are.
    Among(IdExpr<'a>, Vec<bool>, f32),
    Values(ValueExpr<'a>),
}

/// Which rows will pass, as far as a segment's layout tells.
pub(super) enum Forecast {
    None,
    All,
    /// A guess.
    Share(f32),
}

impl<'a> Test<'a> {
    /// Tries `condition` on every value of `expr`.
    pub fn among(expr: IdExpr<'a>, condition: &dyn Function) -> Result<Self> {
        let (bound, mut ids) = (expr.bound() as u32, Vec::new());
        for first in (0..bound).step_by(TRIED_AT_ONCE as usize) {
            let some: Vec<u32> = (first..bound.min(first.saturating_add(TRIED_AT_ONCE))).collect();
            let results = condition.call(vec![expr.domain.array(&some)?], some.len())?;
            places_of_true(&results, first, &mut ids);
        }
        Ok(match ids[..] {
            [] => Self::Ids(expr, 1, 0),
            [first, .., last] if (last - first) as usize >= ids.len() => {
                let mut passes = vec![false; bound as usize];
                ids.iter().for_each(|&id| passes[id as usize] = true);
                Self::Among(expr, passes, ids.len() as f32 / bound as f32)
            }
            [first, ..] => Self::Ids(expr, first, first + ids.len() as u32 - 1),
        })
    }

    pub fn may_fail(&self) -> bool {
        match self {
            Self::Between(..) => false,
            Self::Ids(expr, ..) | Self::Among(expr, ..) => !expr.has_fixed_domain(),
            Self::Values(_) => true,
        }
    }

    pub fn forecast(&self, rows: &Rows) -> Forecast {
        let unknown = Forecast::Share(1.0);
        let within = |(least, greatest): (i64, i64), low: i64, high: i64| {
            let inside = greatest.min(high) as f64 - least.max(low) as f64 + 1.0;
            match (low <= least && greatest <= high, greatest < low || high < least || high < low) {
                (true, _) => Forecast::All,
                (_, true) => Forecast::None,
                _ => Forecast::Share((inside / (greatest as f64 - least as f64 + 1.0)) as f32),
            }
        };
        let (null_passes, null_share, others) = match (self, rows.origin) {
            (Self::Between(column, low, high), Origin::Segment(segment)) => {
                let others = segment.range(*column).map(|range| within(range, *low, *high));
                (false, segment.nulls(*column) as f32 / segment.len() as f32, others)
            }
            (Self::Ids(expr, low, high), _) => {
                let Some(range) = expr.range(rows) else { return unknown };
                let others = range
                    .others
                    .map(|(a, b)| within((a.into(), b.into()), (*low).into(), (*high).into()));
                (*low == 0, f32::from(range.nulls) / 100.0, others)
            }
            (Self::Among(expr, passes, share), _) => {
                let Some(range) = expr.range(rows) else { return Forecast::Share(*share) };
                let others = range.others.map(|(least, greatest)| {
                    let flags = &passes[least as usize..=greatest as usize];
                    match greatest - least < WIDEST_RANGE && !flags.contains(&!flags[0]) {
                        true if flags[0] => Forecast::All,
                        true => Forecast::None,
                        false => Forecast::Share(*share),
                    }
                });
                (passes[0], f32::from(range.nulls) / 100.0, others)
            }
            _ => return unknown,
        };
        let for_nulls = if null_passes { Forecast::All } else { Forecast::None };
        let mixed = |share: f32| {
            Forecast::Share(share * (1.0 - null_share) + f32::from(null_passes) * null_share)
        };
        match others {
            None => for_nulls,
            Some(others) if null_share == 0.0 => others,
            Some(Forecast::All) if !null_passes => mixed(1.0),
            Some(Forecast::None) if null_passes => mixed(0.0),
            Some(Forecast::Share(share)) => mixed(share),
            Some(same_as_for_nulls) => same_as_for_nulls,
        }
    }

    /// The places of the rows that pass.
    pub fn places(&mut self, rows: &Rows) -> Result<Vec<u32>> {
        let mut places = Vec::with_capacity(BATCH);
        if let Some((numbers, range)) = self.on_numbers(rows)?
            && let Some(span) = rows.span().filter(|_| range.0 > 0)
        {
            let mut entries = Vec::new();
            let only_entries = numbers.sparse_entries(span.clone(), |indexes, values| {
                entries.clear();
                simd::places_between(values, range, 0, &mut entries);
                places.extend(
                    entries.iter().map(|&entry| indexes[entry as usize] - span.start as u32),
                );
            });
            if only_entries {
                return Ok(places);
            }
        }
        for (first, batch) in rows.parts(BATCH) {
            self.add_places(&batch, first, &mut places)?;
        }
        Ok(places)
    }

    /// The stored numbers that it tests, and the range of those that pass.
    fn on_numbers<'r>(&self, rows: &Rows<'r>) -> Result<Option<(&'r Numbers, (u32, u32))>> {
        let Origin::Segment(segment) = rows.origin else { return Ok(None) };
        Ok(match *self {
            Self::Between(column, low, high) => segment
                .integers(column)?
                .filter(|integers| integers.is_narrow())
                .map(|integers| (&integers.numbers, integers.scale.numbers_between(low, high))),
            Self::Ids(IdExpr { how: How::Column(column), .. }, low, high) => {
                segment.integers(column)?.map(|codes| (&codes.numbers, (low, high)))
            }
            _ => None,
        })
    }

    fn add_places(&mut self, batch: &Rows, first: u32, places: &mut Vec<u32>) -> Result<()> {
        if let Some((numbers, range)) = self.on_numbers(batch)? {
            simd::places_between(&batch.unpack(numbers), range, first, places);
            return Ok(());
        }
        match self {
            Self::Between(column, low, high) => {
                let values = batch.physical(*column)?;
                let inside = |(_, value): &(_, Option<Value>)| {
                    value.and_then(Value::integer).is_some_and(|n| (*low..=*high).contains(&n))
                };
                places.extend((first..).zip(values.iter()).filter(inside).map(|(place, _)| place));
            }
            Self::Ids(expr, low, high) => {
                simd::places_between(
                    &expr.ids(batch)?.into_buffer(batch.len()),
                    (*low, *high),
                    first,
                    places,
                );
            }
            Self::Among(expr, passes, _) => {
                let mut ids = expr.ids(batch)?.into_buffer(batch.len());
                simd::look_up(passes, &mut ids);
                simd::places_between(&ids, (1, 1), first, places);
            }
            Self::Values(expr) => places_of_true(&expr.array(batch)?, first, places),
        }
        Ok(())
    }
}

/// Adds to `places` those of the values that are true, counting from `first`.
fn places_of_true(values: &dyn Array, first: u32, places: &mut Vec<u32>) {
    let Some(flags) = values.as_boolean_opt() else { return };
    let valid = flags.nulls().map(|nulls| flags.values() & nulls.inner());
    let words: Vec<u64> =
        valid.as_ref().unwrap_or(flags.values()).bit_chunks().iter_padded().collect();
    simd::places_of_ones(&words, first, places);
}
