//! Finds the least or greatest value.

use arrow::array::{Array, ArrayRef, Int64Array};
use headcount_segment::Physical;

use super::{Accumulator, Groups, grow, take_all};
use crate::{
    MeasureKind, Result,
    expr::ValueExpr,
    rows::{Ids, Rows},
    simd,
};

pub(super) struct Extreme<'a> {
    values: ValueExpr<'a>,
    greatest: bool,
    /// The least integer of each group, after [`Self::flip`], and whether it has any.
    ints: Vec<i64>,
    found: Vec<bool>,
    bytes: Vec<Option<Vec<u8>>>,
    longest: usize,
}

impl<'a> Extreme<'a> {
    pub fn new(values: ValueExpr<'a>, kind: MeasureKind) -> Self {
        let (ints, found, bytes) = Default::default();
        Self { values, greatest: kind == MeasureKind::Max, ints, found, bytes, longest: 0 }
    }

    fn add_ints(&mut self, values: &Int64Array, groups: Groups) {
        grow(&mut self.ints, groups.bound, i64::MAX);
        grow(&mut self.found, groups.bound, false);
        let (flip, ints, found) = (self.flip(), &mut self.ints[..], &mut self.found[..]);
        let (nulls, values) = (values.nulls(), &values.values()[..]);
        groups.ids.for_each(values.len(), |row, group| {
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                ints[group] = ints[group].min(values[row] ^ flip);
                found[group] = true;
            }
        });
    }

    /// An exclusive or with this turns the order round, if the greatest is wanted.
    fn flip(&self) -> i64 {
        -i64::from(self.greatest)
    }
}

impl Accumulator for Extreme<'_> {
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()> {
        match self.values.physical(batch)? {
            Physical::Ints(values) => self.add_ints(&values, groups),
            Physical::Bytes(values) => {
                grow(&mut self.bytes, groups.bound, None);
                groups.ids.for_each(values.len(), |row, group| {
                    let (value, best) = (values.value(row), &mut self.bytes[group]);
                    let beats = |best| value != best && (value > best) == self.greatest;
                    if values.is_valid(row) && best.as_deref().is_none_or(beats) {
                        *best = Some(value.to_vec());
                        self.longest = self.longest.max(value.len());
                    }
                });
            }
        }
        Ok(())
    }

    /// The segment's rows in other windows go to the same group, so its extreme can count now.
    fn add_unread(&mut self, rows: &Rows, group: u32, bound: usize) -> Result<bool> {
        let (ValueExpr::Column(column, data_type), Some(segment)) =
            (&self.values, rows.whole_segment())
        else {
            return Ok(false);
        };
        if !Physical::is_integer(data_type) {
            return Ok(false);
        }
        let ends = segment.range(*column).into_iter().flat_map(<[i64; 2]>::from);
        self.add_ints(
            &Int64Array::from_iter_values(ends),
            Groups { ids: &Ids::Constant(group), bound },
        );
        Ok(true)
    }

    fn take(&mut self, groups: &[u32], bound: usize) -> Result<ArrayRef> {
        let results = if Physical::is_integer(self.values.data_type()) {
            let (flip, ints) = (self.flip(), take_all(&mut self.ints, bound, i64::MAX));
            let found = simd::gather(&take_all(&mut self.found, bound, false), groups);
            let ints = groups.iter().map(|&group| ints[group as usize] ^ flip).collect();
            Physical::Ints(Int64Array::new(ints, found.contains(&false).then(|| found.into())))
        } else {
            let bytes = take_all(&mut self.bytes, bound, None);
            Physical::Bytes(groups.iter().map(|&group| bytes[group as usize].as_deref()).collect())
        };
        Ok(results.to_array(self.values.data_type())?)
    }

    fn memory_bytes(&self) -> usize {
        self.ints.len() * 9 + self.bytes.len() * (24 + self.longest.min(256))
    }
}
