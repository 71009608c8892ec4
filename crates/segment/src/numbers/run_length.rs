//! Runs of equal numbers.

use serde::{Deserialize, Serialize};

use super::Packed;
use crate::{FormatError, error::ensure};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunLength {
    /// The index after each run.
    ends: Packed,
    values: Packed,
}

impl RunLength {
    /// `None` where it can't come to less than `size` bytes.
    pub fn new(numbers: &[u32], size: usize) -> Option<Self> {
        let changes: usize = numbers.windows(2).map(|pair| usize::from(pair[0] != pair[1])).sum();
        if !super::may_pay(changes + 1, numbers.len(), size) {
            return None;
        }
        let (mut ends, mut values, mut end) = (Vec::new(), Vec::new(), 0);
        for run in numbers.chunk_by(|a, b| a == b) {
            end += run.len() as u32;
            ends.push(end);
            values.push(run[0]);
        }
        Some(Self { ends: Packed::new(&ends), values: Packed::new(&values) })
    }

    pub fn open(&mut self) -> Result<(), FormatError> {
        ensure(self.ends.len() == self.values.len(), "runs and their values differ in number")?;
        self.ends.open().and(self.values.open())
    }

    pub fn size(&self) -> usize {
        self.ends.size() + self.values.size()
    }

    pub fn unpack(&self, start: usize, out: &mut [u32]) {
        let mut filled = 0;
        let first = self.ends.count_below(start as u32 + 1);
        self.ends.zip_while(&self.values, first, |ends, values| {
            ends.iter().zip(values).all(|(&end, &value)| {
                let end = (end as usize).saturating_sub(start).clamp(filled, out.len());
                // Most runs are short, and a write of fixed size has no branch to mispredict.
                match out[filled..].first_chunk_mut::<8>() {
                    Some(eight) if end - filled <= 8 => *eight = [value; 8],
                    _ => out[filled..end].fill(value),
                }
                filled = end;
                filled < out.len()
            })
        });
    }

    pub fn count_below(&self, bound: u32) -> usize {
        let last_run = self.values.count_below(bound).checked_sub(1);
        last_run.and_then(|run| self.ends.try_get(run)).unwrap_or(0) as usize
    }
}
