//! The right side of a join: its rows, found by the number in their first column.

use headcount_segment::{in_eights, order_by};

use crate::{
    Result,
    buffer::{BATCH, Buffer},
    frame::{Frame, Vector},
    simd,
};

pub(crate) struct Held {
    pub frame: Frame,
    base: u32,
    index: Index,
}

enum Index {
    /// For each number, one more than its only row, or 0.
    Unique(Vec<u32>),
    /// The rows in order of number, and where each number's start.
    Sorted { order: Vec<u32>, starts: Vec<u32> },
}

impl Held {
    /// Every number less `base` is below `bound`.
    pub fn new(frame: Frame, base: u32, bound: usize) -> Self {
        let mut this = Self::with_one_row_each(frame, base, bound);
        let (Index::Unique(rows), keys) = (&this.index, this.frame.keys()) else { return this };
        if rows.iter().filter(|&&row| row > 0).count() < keys.len() {
            let (order, starts) = order_by(keys, base, bound);
            this.index = Index::Sorted { order, starts };
        }
        this
    }

    /// Finds any one row of each number, for a join that only asks whether there is one.
    pub fn with_one_row_each(frame: Frame, base: u32, bound: usize) -> Self {
        let mut rows = vec![0; bound];
        in_eights(frame.keys(), |row, key| rows[(key - base) as usize] = row as u32 + 1);
        Self { frame, base, index: Index::Unique(rows) }
    }

    pub fn is_unique(&self) -> bool {
        matches!(self.index, Index::Unique(_))
    }

    /// Whether `number` has a row. It may be past the bound, and then has none.
    #[inline(always)]
    pub fn has(&self, number: u32) -> bool {
        let at = (number - self.base) as usize;
        match &self.index {
            Index::Unique(rows) => rows.get(at).is_some_and(|&row| row > 0),
            Index::Sorted { starts, .. } => starts.get(at + 1).is_some_and(|&end| starts[at] < end),
        }
    }

    /// The row of `number`, where no number has two.
    #[inline(always)]
    pub fn only_row(&self, number: u32) -> Option<usize> {
        let Index::Unique(rows) = &self.index else { return None };
        (*rows.get((number - self.base) as usize)? as usize).checked_sub(1)
    }

    /// Calls `each` with the left and right rows of up to a batch of pairs at a time.
    pub fn pairs(
        &self,
        numbers: &[u32],
        mut each: impl FnMut(&[u32], &[u32]) -> Result<()>,
    ) -> Result<()> {
        let (mut lefts, mut rights) = (Vec::with_capacity(BATCH), Vec::new());
        match &self.index {
            Index::Unique(rows) => {
                let row =
                    |&number: &u32| rows.get((number - self.base) as usize).copied().unwrap_or(0);
                let found = Buffer::of(numbers.iter().map(row));
                simd::places_between(&found, (1, u32::MAX), 0, &mut lefts);
                rights.extend(lefts.iter().map(|&left| found[left as usize] - 1));
            }
            Index::Sorted { order, starts } => {
                for (left, number) in (0..).zip(numbers) {
                    let at = (number - self.base) as usize;
                    let Some(&[start, end]) = starts.get(at..at + 2) else { continue };
                    for &right in &order[start as usize..end as usize] {
                        lefts.push(left);
                        rights.push(right);
                        if lefts.len() == BATCH {
                            each(&std::mem::take(&mut lefts), &std::mem::take(&mut rights))?;
                        }
                    }
                }
            }
        }
        if lefts.is_empty() { Ok(()) } else { each(&lefts, &rights) }
    }

    pub fn memory_bytes(&self) -> usize {
        let index = match &self.index {
            Index::Unique(rows) => rows.len(),
            Index::Sorted { order, starts } => order.len() + starts.len(),
        };
        index * 4 + self.frame.columns.iter().map(Vector::memory_bytes).sum::<usize>()
    }
}
