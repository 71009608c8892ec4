//! Where a scan stands, as all its operators see it.

use std::{cell::Cell, ops::AddAssign};

use headcount_segment::KeySet;

use crate::{Binder, Host, TableReader, simd};

pub(crate) struct Context<'a> {
    pub table: &'a dyn TableReader,
    pub binder: &'a dyn Binder,
    pub host: &'a dyn Host,
    pub window: Cell<Window>,
    pub progress: Cell<Progress>,
}

/// A range of one shard's key codes. It is either the NULL key alone, or ends on a word border.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Window {
    pub shard: u32,
    pub start: u32,
    pub end: u32,
    /// For the NULL key: whether its rows in every other shard belong to the window too.
    pub spans_shards: bool,
}

impl Window {
    pub fn is_null_key(self) -> bool {
        self.start == 0
    }

    /// The code from which offsets into the window count.
    pub fn base(self) -> u32 {
        self.start & !63
    }

    /// A bound on offsets into the window.
    pub fn width(self) -> usize {
        (self.end - self.base()) as usize
    }

    /// Sets the bits of those of `keys` that are in the window, which is not the NULL key's.
    pub fn add_keys(self, keys: &KeySet, words: &mut [u64]) {
        let (skipped, theirs) = keys.words(self.base() as usize / 64..self.end as usize / 64);
        simd::or_into(&mut words[skipped..], theirs);
    }
}

/// What a scan has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub rows_read: u64,
    pub rows_kept: u64,
    pub segments_read: u64,
    pub segments_skipped: u64,
}

impl AddAssign for Progress {
    fn add_assign(&mut self, other: Self) {
        self.rows_read += other.rows_read;
        self.rows_kept += other.rows_kept;
        self.segments_read += other.segments_read;
        self.segments_skipped += other.segments_skipped;
    }
}

impl Context<'_> {
    pub fn record(&self, change: Progress) {
        let mut progress = self.progress.get();
        progress += change;
        self.progress.set(progress);
    }
}
