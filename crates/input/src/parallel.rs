//! Work on several threads, with the results in order and bounded memory.

use std::{
    num::NonZero,
    sync::mpsc::{Receiver, sync_channel},
    thread,
};

use parking_lot::Mutex;

use crate::error::{InputError, Result};

/// More threads than this outrun any server, and only cost memory.
const MAX_THREADS: usize = 8;

/// Where a job puts its results. It fails once they are no longer wanted.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

/// Gives `take` the results of every job in the jobs' order, and stops at the first error in that
/// order. So the outcome does not depend on the threads.
pub fn in_order<J, T: Send>(
    jobs: impl Iterator<Item = Result<J>> + Send,
    work: impl Fn(J, Emit<T>) -> Result<()> + Sync,
    take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let jobs = Mutex::new(jobs.fuse());
    thread::scope(|scope| {
        let (turns, queue) = sync_channel(threads);
        for _ in 0..threads {
            let (turns, jobs, work) = (turns.clone(), &jobs, &work);
            scope.spawn(move || {
                loop {
                    // A job must run further ahead the more jobs there are before its turn.
                    let (results, receiver) = sync_channel(threads);
                    // The turn is queued under the lock, so turns are in the order of the jobs.
                    let mut jobs = jobs.lock();
                    let Ok(()) = turns.send(receiver) else { return };
                    let Some(job) = jobs.next() else { return };
                    drop(jobs);
                    let mut emit = |item| results.send(Ok(item)).map_err(|_| InputError::Stopped);
                    if let Err(error) = job.and_then(|job| work(job, &mut emit)) {
                        // If nobody is listening, an earlier error has ended the work.
                        results.send(Err(error)).ok();
                        return;
                    }
                }
            });
        }
        drop(turns);
        drain(queue, take)
    })
}

fn drain<T>(
    queue: Receiver<Receiver<Result<T>>>,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    queue.into_iter().flatten().try_for_each(|result| take(result?))
}

/// Applies `work` to each item on several threads.
pub fn map<J, T: Send>(
    items: impl Iterator<Item = J> + Send,
    work: impl Fn(J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = Vec::new();
    let keep = |result| {
        results.push(result);
        Ok(())
    };
    in_order(items.map(Ok), |item, emit| emit(work(item)?), keep)?;
    Ok(results)
}
