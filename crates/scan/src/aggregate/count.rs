//! Counts rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

use super::{Accumulator, Groups, grow, take_all};
use crate::{Result, rows::Rows, simd};

const FEW_GROUPS: usize = 64;

#[derive(Default)]
pub(super) struct Count {
    counts: Vec<i64>,
}

impl Accumulator for Count {
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()> {
        grow(&mut self.counts, groups.bound, 0);
        let counts = &mut self.counts[..];
        if groups.bound > FEW_GROUPS || batch.len() < FEW_GROUPS {
            groups.ids.for_each(batch.len(), |_, group| counts[group] += 1);
            return Ok(());
        }
        // Neighbouring rows add to different counters, or each would wait for the last.
        let mut lanes = [[0_u16; FEW_GROUPS]; 4];
        groups.ids.for_each(batch.len(), |row, group| lanes[row % 4][group % FEW_GROUPS] += 1);
        for lane in &lanes {
            counts.iter_mut().zip(lane).for_each(|(count, &part)| *count += i64::from(part));
        }
        Ok(())
    }

    fn add_unread(&mut self, rows: &Rows, group: u32, bound: usize) -> Result<bool> {
        grow(&mut self.counts, bound, 0);
        self.counts[group as usize] += rows.len() as i64;
        Ok(true)
    }

    fn mark_groups(&self, seen: &mut [bool]) -> bool {
        seen.iter_mut().zip(&self.counts).for_each(|(seen, &count)| *seen |= count > 0);
        true
    }

    fn take(&mut self, groups: &[u32], bound: usize) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(simd::gather(&take_all(&mut self.counts, bound, 0), groups))))
    }

    fn memory_bytes(&self) -> usize {
        self.counts.len() * 8
    }
}
