//! Only the numbers that are not zero, for columns that are mostly NULL.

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
        let (mut indexes, mut values, mut kept) = (vec![0; count + 1], vec![0; count + 1], 0);
        for (index, &number) in numbers.iter().enumerate() {
            (indexes[kept], values[kept]) = (index as u32, number);
            kept += usize::from(number != 0);
        }
        let (indexes, values) = (Packed::new(&indexes[..count]), Packed::new(&values[..count]));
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
        let first = self.indexes.count_below(start as u32);
        self.indexes.zip_while(&self.values, first, |index, value| {
            out.get_mut((index as usize).wrapping_sub(start)).map(|slot| *slot = value).is_some()
        });
    }

    pub fn count_below(&self, bound: u32) -> usize {
        match bound {
            0 => 0,
            _ => self.indexes.get(self.values.count_below(bound)).unwrap_or(self.len) as usize,
        }
    }
}
