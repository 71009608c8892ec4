//! Shares a fixed number of cores among jobs, favouring those that have had the least.
//!
//! Work runs on threads of its own, but only while it holds a [`Core`]. It offers the core back
//! every few thousand rows, so a small query never waits for a large one to finish a shard.

use std::{
    cell::Cell,
    collections::BTreeSet,
    panic::resume_unwind,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use headcount_scan::ScanError;
use parking_lot::{Condvar, Mutex};
use thread_priority::ThreadPriority::Crossplatform;
use tokio_util::sync::CancellationToken;

/// A job stands back by this many times what it has had, up to [`LONGEST_WAIT`].
const PENALTY: u32 = 8;
const LONGEST_WAIT: Duration = Duration::from_millis(400);
/// The least that a job runs before it gives way, and the least before it gives way to its equal.
const SHORT_SLICE: Duration = Duration::from_micros(100);
const LONG_SLICE: Duration = Duration::from_millis(20);
/// Out of 100. On Linux it gives about a tenth of a core that others want too.
const BACKGROUND_PRIORITY: u8 = 24;

pub(crate) struct Cores {
    count: usize,
    queue: Mutex<Queue>,
    waiting: AtomicUsize,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    busy: usize,
    /// When each waiting thread is due, a number to break ties, and what its job has had.
    waiters: BTreeSet<(Instant, u64, Duration)>,
    tickets: u64,
}

/// One request's work, on any number of threads.
pub(crate) struct Job {
    cores: Arc<Cores>,
    served_nanos: AtomicU64,
    pub cancelled: CancellationToken,
}

impl Cores {
    pub fn new(count: usize) -> Arc<Self> {
        let (queue, waiting, changed) = Default::default();
        Arc::new(Self { count: count.max(1), queue, waiting, changed })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn job(self: &Arc<Self>) -> Arc<Job> {
        let cancelled = CancellationToken::new();
        Arc::new(Job { cores: self.clone(), served_nanos: AtomicU64::new(0), cancelled })
    }

    fn acquire(&self, served: Duration) {
        let mut queue = self.queue.lock();
        queue.tickets += 1;
        let me = (due(served), queue.tickets, served);
        queue.waiters.insert(me);
        self.waiting.fetch_add(1, Relaxed);
        while queue.busy == self.count || queue.waiters.first() != Some(&me) {
            self.changed.wait(&mut queue);
        }
        queue.waiters.remove(&me);
        queue.busy += 1;
        self.waiting.fetch_sub(1, Relaxed);
        if queue.busy < self.count {
            self.changed.notify_all();
        }
    }

    fn release(&self) {
        self.queue.lock().busy -= 1;
        self.changed.notify_all();
    }
}

fn due(served: Duration) -> Instant {
    Instant::now() + (served * PENALTY).min(LONGEST_WAIT)
}

impl Job {
    /// Blocks until a core is free.
    pub fn core(&self) -> Core<'_> {
        self.cores.acquire(self.served());
        Core { job: self, since: Cell::new(Instant::now()) }
    }

    fn served(&self) -> Duration {
        Duration::from_nanos(self.served_nanos.load(Relaxed))
    }

    /// Blocks until `work` has been done for every item, on as many cores as it is given.
    pub fn map<T: Send, R: Send, E: From<ScanError> + Send>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send>,
        work: impl Fn(T) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let items = Mutex::new(items.into_iter().enumerate());
        let next = || items.lock().next();
        let run = || -> Result<Vec<(usize, R)>, E> {
            let core = self.core();
            let one = |(index, item)| {
                Ok((index, core.pause().map_err(E::from).and_then(|()| work(item))?))
            };
            std::iter::from_fn(next).map(one).collect()
        };
        let mut results = std::thread::scope(|scope| {
            let others: Vec<_> = (1..self.cores.count).map(|_| scope.spawn(run)).collect();
            let mut results = run()?;
            for other in others {
                results.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic))?);
            }
            Ok::<_, E>(results)
        })?;
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

/// Blocks while `work` runs on a thread of low priority, which needs no [`Core`]. Work that held
/// one would still compete with a coordinator on the same machine.
///
/// `work` must not read or write storage, as any thread that it started would inherit its priority.
pub(crate) fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let run = move || {
        // Where the system refuses, the work is only less polite.
        let _ = BACKGROUND_PRIORITY.try_into().map(|it| Crossplatform(it).set_for_current());
        work()
    };
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|it| resume_unwind(it))
}

/// The right to run.
pub(crate) struct Core<'j> {
    job: &'j Job,
    since: Cell<Instant>,
}

impl Core<'_> {
    /// Gives way if another job has a better claim, and fails if this one has been cancelled.
    pub fn pause(&self) -> Result<(), ScanError> {
        if self.job.cancelled.is_cancelled() {
            return Err(ScanError::Cancelled);
        }
        let cores = &self.job.cores;
        if cores.waiting.load(Relaxed) == 0 {
            return Ok(());
        }
        let slice = self.since.get().elapsed();
        if slice < SHORT_SLICE {
            return Ok(());
        }
        let served = self.job.served() + slice;
        let outranked =
            cores.queue.lock().waiters.first().is_some_and(|&(their_due, _, theirs)| {
                their_due < due(served)
                    && (slice >= LONG_SLICE || theirs * PENALTY + SHORT_SLICE * 20 < served)
            });
        if outranked {
            self.idle(|| ());
        }
        Ok(())
    }

    /// Does without the core while `wait` blocks.
    pub fn idle<T>(&self, wait: impl FnOnce() -> T) -> T {
        /// Takes the core back even after a panic, as dropping the `Core` will release it.
        struct Resume<'c>(&'c Core<'c>);
        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                self.0.job.cores.acquire(self.0.job.served());
                self.0.since.set(Instant::now());
            }
        }
        self.release();
        let _resume = Resume(self);
        wait()
    }

    fn release(&self) {
        self.job.served_nanos.fetch_add(self.since.get().elapsed().as_nanos() as u64, Relaxed);
        self.job.cores.release();
    }
}

impl Drop for Core<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn a_new_job_runs_while_an_endless_one_holds_the_only_core() {
        let cores = Cores::new(1);
        let (endless, started) = (cores.job(), std::sync::Barrier::new(2));
        std::thread::scope(|scope| {
            let running = scope.spawn(|| {
                let core = endless.core();
                started.wait();
                std::iter::repeat_with(|| core.pause()).find_map(Result::err)
            });
            started.wait();
            let small = cores.job();
            let _core = small.core();
            endless.cancelled.cancel();
            drop(_core);
            assert!(matches!(running.join().unwrap(), Some(ScanError::Cancelled)));
        });
    }

    #[test]
    fn no_more_threads_run_than_there_are_cores() {
        let (cores, running, crowded) =
            (Cores::new(2), AtomicUsize::new(0), AtomicBool::new(false));
        let work = |item: usize| {
            crowded.fetch_or(running.fetch_add(1, Relaxed) >= 2, Relaxed);
            std::thread::yield_now();
            running.fetch_sub(1, Relaxed);
            Ok::<_, ScanError>(item * 2)
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let doubled = cores.job().map(0..200, work).unwrap();
                    assert_eq!(doubled, (0..200).map(|item| item * 2).collect::<Vec<_>>());
                });
            }
        });
        assert!(!crowded.load(Relaxed));
    }
}
