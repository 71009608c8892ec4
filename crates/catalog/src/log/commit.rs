//! Creating the next version.

use std::{sync::Arc, time::Duration};

use super::{
    Commit, Log,
    record::{self, Series},
};
use crate::{CatalogError, Edit, Snapshot, Version};

const CREATE_TRIES: u32 = 3;
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(100);

impl Log {
    /// Commits `edits` if they fit the newest version, and returns the version they make.
    pub async fn commit(&self, edits: Vec<Edit>) -> Result<Arc<Snapshot>, CatalogError> {
        let decide = |_: &Snapshot| Ok::<_, CatalogError>((edits.clone(), ()));
        Ok(self.commit_with(decide).await?.0)
    }

    /// Commits the edits that `decide` makes of the newest version, and asks it again after each
    /// lost race. With no edits there is no new version.
    ///
    /// A refusal, or a decision to do nothing, is only as fresh as [`Log::head`].
    pub async fn commit_with<T, E: From<CatalogError>>(
        &self,
        mut decide: impl FnMut(&Snapshot) -> Result<(Vec<Edit>, T), E>,
    ) -> Result<(Arc<Snapshot>, T), E> {
        let _queue = self.queue.lock().await;
        loop {
            let head = self.head();
            let (edits, result) = decide(&head)?;
            if edits.is_empty() {
                return Ok((head, result));
            }
            let next = head.apply(&edits).map_err(CatalogError::from)?;
            let commit = Arc::new(Commit { nonce: rand::random(), edits });
            let won = self.create(next.version, &commit).await;
            if won.map_err(|error| CatalogError::OutcomeUnknown { cause: error.to_string() })? {
                self.recent.lock().keep_commit(next.version, commit);
                return Ok((self.keep(next), result));
            }
            self.newest().await?;
        }
    }

    /// Whether `version` is `commit`. After an error it may be, or may yet become so.
    async fn create(&self, version: Version, commit: &Commit) -> Result<bool, CatalogError> {
        let bytes = record::encode(version, commit);
        let attempt = || async {
            // An earlier try that seemed to fail may be the one that took the name.
            let ours = self.store.create(&Series::Versions.path(version), bytes.clone()).await?
                || Series::Versions.read::<Commit>(&self.store, version).await?.nonce
                    == commit.nonce;
            Ok((ours, self.read_floor().await?))
        };
        let mut outcome: Result<_, CatalogError> = attempt().await;
        for _ in 1..CREATE_TRIES {
            if outcome.is_err() {
                tokio::time::sleep(PAUSE_BETWEEN_TRIES).await;
                outcome = attempt().await;
            }
        }
        let (ours, floor) = outcome?;
        // The name may have been free only because the real version had been collected.
        if version < floor {
            self.newest().await?;
            return Err(CatalogError::Collected(version));
        }
        Ok(ours)
    }
}
