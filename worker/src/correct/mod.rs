//! A worker's part in taking rows and values out of a table. The coordinator commits the results.

mod codes;
mod members;
mod remove;

use std::sync::{Arc, atomic::Ordering::Relaxed};

use headcount_catalog::{Snapshot, Version};
use headcount_proto::internal::{CorrectRequest, CorrectResponse, correct_request::Task};
use postcard::{from_bytes, to_stdvec};

use crate::{
    error::{Result, WorkerError},
    service::Shared,
};

pub(crate) async fn correct(
    shared: Arc<Shared>,
    request: CorrectRequest,
) -> Result<CorrectResponse> {
    let table = shared.table(request.table, request.version).await?;
    let job = shared.cores.job();
    let _stop = job.cancelled.clone().drop_guard();
    let CorrectRequest { version, pieces, task, .. } = request;
    let work = move || -> Result<Vec<u8>> {
        let part = || Ok::<_, WorkerError>(table.with_segments(from_bytes::<Vec<_>>(&pieces)?));
        let version = Version(version);
        Ok(match task.ok_or(WorkerError::Protocol("no task"))? {
            Task::Remove(removal) => {
                to_stdvec(&remove::remove(&shared, &job, &part()?, version, removal)?)?
            }
            Task::ListCodes(_) => to_stdvec(&codes::list(&shared, &job, &part()?)?)?,
            Task::Retire(_) => {
                to_stdvec(&codes::retire(&shared, &job, &table, version, from_bytes(&pieces)?)?)?
            }
        })
    };
    Ok(CorrectResponse { results: tokio::task::spawn_blocking(work).await??.into() })
}

impl Shared {
    /// Drops from every cache what `snapshot` does not need.
    pub async fn forget_all_but(&self, snapshot: &Snapshot) -> Result<()> {
        self.cache.forget_all_but(snapshot);
        Ok(self.log.forget_all_but(snapshot).await?)
    }

    /// For a worker that was stopped, or out of reach, when an erasure finished.
    pub async fn catch_up_on_erasures(&self, snapshot: &Snapshot) -> Result<()> {
        let finished = snapshot.erasures.finished.0;
        if self.erased.load(Relaxed) < finished {
            self.forget_all_but(snapshot).await?;
            self.erased.fetch_max(finished, Relaxed);
        }
        Ok(())
    }
}
