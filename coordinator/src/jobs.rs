//! Running and recent jobs, for `status`.

use std::{collections::BTreeMap, sync::Arc};

use headcount_proto::v1;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::Status;

const RUNNING: &str = "running";
/// So that a stream of loads does not push the last compaction out of sight.
const FINISHED_OF_A_KIND: usize = 3;

#[derive(Clone, Default)]
pub(crate) struct Jobs(Arc<Mutex<Registry>>);

#[derive(Default)]
struct Registry {
    last_id: u64,
    jobs: BTreeMap<u64, v1::Job>,
    /// For the running jobs that can be cancelled.
    tokens: BTreeMap<u64, CancellationToken>,
}

/// A job that is dropped before it finishes was cancelled.
pub(crate) struct Job {
    jobs: Jobs,
    id: u64,
}

impl Jobs {
    pub fn start(&self, kind: &str, table: &str) -> Job {
        let mut registry = self.0.lock();
        registry.last_id += 1;
        let id = registry.last_id;
        let (kind, table, state) = (kind.into(), table.into(), RUNNING.into());
        registry.jobs.insert(id, v1::Job { id, kind, table, state, ..Default::default() });
        registry.tokens.extend(crate::cancel::current().map(|token| (id, token)));
        Job { jobs: self.clone(), id }
    }

    /// Stops the job, and the statement or the load that it belongs to.
    pub fn cancel(&self, id: u64) -> Result<(), Status> {
        let registry = self.0.lock();
        let job = registry.jobs.get(&id).filter(|job| job.state == RUNNING);
        let job = job.ok_or_else(|| Status::not_found(format!("job {id} is not running")))?;
        let refused =
            || Status::failed_precondition(format!("this {} cannot be cancelled", job.kind));
        registry.tokens.get(&id).map(CancellationToken::cancel).ok_or_else(refused)
    }

    /// An error may quote a value.
    pub fn forget_errors(&self) {
        let mut registry = self.0.lock();
        let failed = registry.jobs.values_mut().filter(|job| !job.error.is_empty());
        failed.for_each(|job| job.error = "(erased)".into());
    }

    pub fn list(&self) -> Vec<v1::Job> {
        self.0.lock().jobs.values().cloned().collect()
    }
}

impl Job {
    pub fn progress(&self, progress: String) {
        if let Some(job) = self.jobs.0.lock().jobs.get_mut(&self.id) {
            job.progress = progress;
        }
    }

    pub fn finish<T>(self, result: Result<T, Status>) -> Result<T, Status> {
        match &result {
            Ok(_) => self.end("done", ""),
            Err(status) => self.end("failed", status.message()),
        }
        result
    }

    fn end(&self, state: &str, error: &str) {
        let jobs = &mut self.jobs.0.lock().jobs;
        let Some(job) = jobs.get_mut(&self.id).filter(|job| job.state == RUNNING) else { return };
        (job.state, job.error) = (state.into(), error.into());
        let kind = job.kind.clone();
        let mut finished = jobs.values().rev().filter(|it| it.kind == kind && it.state != RUNNING);
        if let Some(oldest) = finished.nth(FINISHED_OF_A_KIND).map(|job| job.id) {
            jobs.remove(&oldest);
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.end("cancelled", "");
        self.jobs.0.lock().tokens.remove(&self.id);
    }
}
