//! A batch's numbers, in memory that is used again and again and so stays in the cache.

use std::{
    cell::RefCell,
    ops::{Deref, DerefMut, Range},
};

use headcount_segment::BLOCK;

/// A batch's numbers for two or three columns fit in the first-level cache.
pub(crate) const BATCH: usize = 8 * BLOCK;
const MOST_SPARE: usize = 32;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u32>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
pub(crate) struct Buffer {
    all: Vec<u32>,
    used: Range<usize>,
}

impl Buffer {
    /// Its numbers are whatever was there before.
    pub fn stale(len: usize) -> Self {
        let spare = SPARE.with_borrow_mut(|spare| spare.pop_if(|_| len <= BATCH));
        Self { all: spare.unwrap_or_else(|| vec![0; len.max(BATCH)]), used: 0..len }
    }

    #[inline(always)]
    pub fn of(numbers: impl ExactSizeIterator<Item = u32>) -> Self {
        let mut buffer = Self::stale(numbers.len());
        buffer.iter_mut().zip(numbers).for_each(|(slot, number)| *slot = number);
        buffer
    }

    pub fn gather(table: &[u32], places: &[u32]) -> Self {
        Self::of(places.iter().map(|&place| table[place as usize]))
    }

    pub fn keep(mut self, part: Range<usize>) -> Self {
        self.used = self.used.start + part.start..self.used.start + part.end;
        self
    }
}

impl From<Vec<u32>> for Buffer {
    fn from(all: Vec<u32>) -> Self {
        Self { used: 0..all.len(), all }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::of(self.iter().copied())
    }
}

impl Deref for Buffer {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.all[self.used.clone()]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.all[self.used.clone()]
    }
}

impl AsRef<[u32]> for Buffer {
    fn as_ref(&self) -> &[u32] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        SPARE.with_borrow_mut(|spare| {
            if self.all.len() == BATCH && spare.len() < MOST_SPARE {
                spare.push(std::mem::take(&mut self.all));
            }
        });
    }
}
