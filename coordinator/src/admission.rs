//! A bound on the statements that run, and on those that wait.

use std::{sync::Arc, time::Duration};

use headcount_metrics::METRICS;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tonic::Status;

const MAX_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Admission {
    running: Arc<Semaphore>,
    queue: Semaphore,
}

/// Counts a statement in the metric for as long as it waits, however the wait ends.
struct Queued;

impl Drop for Queued {
    fn drop(&mut self) {
        METRICS.queries_queued.dec();
    }
}

impl Admission {
    pub fn new(max_running: usize, max_queued: usize) -> Self {
        let semaphore = |permits: usize| Semaphore::new(permits.min(Semaphore::MAX_PERMITS));
        Self { running: Arc::new(semaphore(max_running.max(1))), queue: semaphore(max_queued) }
    }

    /// First come, first served.
    pub async fn admit(&self) -> Result<OwnedSemaphorePermit, Status> {
        if let Ok(permit) = self.running.clone().try_acquire_owned() {
            return Ok(permit);
        }
        let busy = || {
            Status::resource_exhausted("the server is running all the queries it can; try again")
        };
        let _place = self.queue.try_acquire().map_err(|_| busy())?;
        METRICS.queries_queued.inc();
        let _queued = Queued;
        let permit = timeout(MAX_WAIT, self.running.clone().acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or_else(busy)
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;
    use tonic::Code;

    use super::*;

    #[tokio::test]
    async fn a_full_queue_refuses_at_once_and_a_free_slot_goes_to_the_first_in_line() {
        let admission = Admission::new(1, 1);
        let running = admission.admit().await.unwrap();
        let mut waiting = pin!(admission.admit());
        assert!(poll!(&mut waiting).is_pending());
        assert_eq!(admission.admit().await.unwrap_err().code(), Code::ResourceExhausted);
        drop(running);
        assert!(waiting.await.is_ok());
    }

    #[tokio::test]
    async fn a_statement_that_gives_up_frees_its_place_in_the_queue() {
        let admission = Admission::new(1, 1);
        let _running = admission.admit().await.unwrap();
        for _ in 0..2 {
            assert!(poll!(pin!(admission.admit())).is_pending());
        }
    }
}
