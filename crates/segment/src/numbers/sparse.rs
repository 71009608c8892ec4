//! Only the numbers that are not zero, for columns that are mostly NULL.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Packed;
use crate::{FormatError, error::ensure};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sparse {
    len: u32,
    indexes: Packed,
    values: Packed,
}

impl Sparse {
    /// `None` where it can't come to less than `size` bytes.
    pub fn new(numbers: &[u32], size: usize) -> Option<Self> {
        let count: usize = numbers.iter().map(|&number| usize::from(number != 0)).sum();
        if !super::may_pay(count, numbers.len(), size) {
            return None;
        }
        let mut indexes = Vec::with_capacity(count);
        for (numbers, start) in numbers.chunks(64).zip((0..).step_by(64)) {
            let mut present =
                numbers.iter().rev().fold(0_u64, |bits, &n| bits << 1 | u64::from(n != 0));
            while present != 0 {
                indexes.push(start + present.trailing_zeros());
                present &= present - 1;
            }
        }
        let values: Vec<u32> = indexes.iter().map(|&index| numbers[index as usize]).collect();
        let (indexes, values) = (Packed::new(&indexes), Packed::new(&values));
        Some(Self { len: numbers.len() as u32, indexes, values })
    }

    pub fn open(&mut self) -> Result<(), FormatError> {
        ensure(self.indexes.len() == self.values.len(), "rows and their values differ in number")?;
        self.indexes.open().and(self.values.open())
    }

    pub fn size(&self) -> usize {
        self.indexes.size() + self.values.size()
    }

    pub fn unpack(&self, start: usize, out: &mut [u32]) {
        out.fill(0);
        self.entries(start..start + out.len(), |indexes, values| {
            for (&index, &value) in indexes.iter().zip(values) {
                if let Some(slot) = out.get_mut((index as usize).wrapping_sub(start)) {
                    *slot = value;
                }
            }
        });
    }

    /// Calls `each` with the indexes in `range` that are not zero and their numbers, some at a time.
    #[inline(always)]
    pub fn entries(&self, range: Range<usize>, mut each: impl FnMut(&[u32], &[u32])) {
        let first = self.indexes.count_below(range.start as u32);
        self.indexes.zip_while(&self.values, first, |indexes, values| {
            let inside = indexes.partition_point(|&index| (index as usize) < range.end);
            each(&indexes[..inside], &values[..inside]);
            inside == indexes.len()
        });
    }

    pub fn count_below(&self, bound: u32) -> usize {
        match bound {
            0 => 0,
            _ => self.indexes.try_get(self.values.count_below(bound)).unwrap_or(self.len) as usize,
        }
    }
}
