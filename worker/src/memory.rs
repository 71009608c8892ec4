//! How a worker's memory limit is divided, and who holds what of it.

use std::{
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// What any scan may hold, however full the pool, so that it always gets on.
const ALWAYS_GRANTED: usize = 8 << 20;

/// What is left of `limit` after the program itself, its connections and its threads.
fn usable(limit: u64) -> u64 {
    limit - (limit / 4).min(256 << 20)
}

/// The cache's share. Scans and loads have as much again, and the rest is the allocator's slack.
pub(crate) fn cache_bytes(limit: u64) -> u64 {
    usable(limit) * 2 / 5
}

/// The most Arrow bytes that a worker with this limit takes in one part of a load.
pub fn part_bytes(limit: u64) -> u64 {
    (usable(limit) / 8).min(512 << 20)
}

/// The memory that scans and loads draw on.
pub(crate) struct Pool {
    size: usize,
    used: AtomicUsize,
}

impl Pool {
    pub fn new(limit: u64) -> Self {
        Self { size: cache_bytes(limit) as usize, used: AtomicUsize::new(0) }
    }

    /// An empty hold, for one of `sharers` threads that start together.
    pub fn hold(&self, sharers: usize) -> Hold<'_> {
        let free = self.size.saturating_sub(self.used.load(Relaxed));
        // A quarter stays free for whoever comes next, and for writing results out.
        Hold {
            pool: self,
            bytes: Cell::new(0),
            budget: (free * 3 / 4 / sharers).max(ALWAYS_GRANTED),
        }
    }
}

/// One thread's draw on the pool.
pub(crate) struct Hold<'p> {
    pool: &'p Pool,
    bytes: Cell<usize>,
    pub budget: usize,
}

impl Hold<'_> {
    /// Records that `bytes` are held now, and says whether they may stay.
    pub fn set(&self, bytes: usize) -> bool {
        let change = bytes.wrapping_sub(self.bytes.replace(bytes));
        let used = self.pool.used.fetch_add(change, Relaxed).wrapping_add(change);
        bytes <= ALWAYS_GRANTED || bytes <= self.budget && used <= self.pool.size
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.set(0);
    }
}
