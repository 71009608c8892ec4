//! Finds the least or greatest value.

use arrow::array::{Array, ArrayRef, Int64Array};
use headcount_segment::Physical;

use super::{Accumulator, Groups, grow, take_all};
use crate::{MeasureKind, Result, expr::ValueExpr, rows::Rows, simd};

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

    /// An exclusive or with this turns the order round, if the greatest is wanted.
    fn flip(&self) -> i64 {
        -i64::from(self.greatest)
    }
}

impl Accumulator for Extreme<'_> {
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()> {
        match self.values.physical(batch)? {
            Physical::Ints(values) => {
                grow(&mut self.ints, groups.bound, i64::MAX);
                grow(&mut self.found, groups.bound, false);
                let (flip, ints, found) = (self.flip(), &mut self.ints[..], &mut self.found[..]);
                let mut add = |group: usize, value: i64| {
                    ints[group] = ints[group].min(value ^ flip);
                    found[group] = true;
                };
                if values.null_count() == 0 {
                    groups.ids.zip(values.values().iter().copied(), add);
                } else {
                    groups
                        .ids
                        .zip(values.iter(), |group, n| n.into_iter().for_each(|n| add(group, n)));
                }
            }
            Physical::Bytes(values) => {
                grow(&mut self.bytes, groups.bound, None);
                groups.ids.zip(values.iter(), |group, value| {
                    let Some(value) = value else { return };
                    let best = &mut self.bytes[group];
                    if best
                        .as_deref()
                        .is_none_or(|best| value != best && (value > best) == self.greatest)
                    {
                        *best = Some(value.to_vec());
                        self.longest = self.longest.max(value.len());
                    }
                });
            }
        }
        Ok(())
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
