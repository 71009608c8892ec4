//! The store's one log: reading any version, and committing the next.

mod backup;
mod commit;
mod garbage;
mod recent;
mod record;
mod traces;
mod verify;

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::{
    backup::{Backup, Manifest},
    garbage::Collected,
    record::Commit,
    verify::Verdict,
};
use self::{recent::Recent, record::Series};
use crate::{CatalogError, Snapshot, Store, Version};

/// Replaying this many commits costs about as much as reading a checkpoint.
const CHECKPOINT_EVERY: u64 = 100;
const CONCURRENT_READS: usize = 32;

pub struct Log {
    store: Store,
    head: watch::Sender<Arc<Snapshot>>,
    recent: Mutex<Recent>,
    /// Lets one of the callers who want the same version read it for all.
    reading: tokio::sync::Mutex<()>,
    /// Keeps this process's commits from racing each other.
    queue: tokio::sync::Mutex<()>,
}

impl Log {
    /// Reads the newest version.
    pub async fn open(store: Store) -> Result<Arc<Self>, CatalogError> {
        let log = Self {
            store,
            head: watch::Sender::default(),
            recent: Mutex::default(),
            reading: Default::default(),
            queue: Default::default(),
        };
        log.keep(Snapshot::default());
        log.list_newest().await?;
        Ok(Arc::new(log))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The newest version that this process has seen.
    pub fn head(&self) -> Arc<Snapshot> {
        self.head.borrow().clone()
    }

    /// Follows [`Log::head`].
    pub fn watch(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.head.subscribe()
    }

    /// The newest version in storage: it holds every commit that ended before this call.
    pub async fn newest(&self) -> Result<Arc<Snapshot>, CatalogError> {
        let head = self.head();
        let next = head.version.next();
        let absent = self.store.get(&Series::Versions.path(next)).await?.is_none();
        // It may be absent because it has been collected.
        if absent && self.read_floor().await? <= next {
            return Ok(head);
        }
        self.list_newest().await
    }

    /// Exactly that version.
    pub async fn at(&self, version: Version) -> Result<Arc<Snapshot>, CatalogError> {
        if let Some(snapshot) = self.nearest(version).filter(|it| it.version == version) {
            return Ok(snapshot);
        }
        let _reading = self.reading.lock().await;
        loop {
            let floor = self.recent.lock().floor;
            let result = self.replay_to(version, floor).await;
            // What the replay began from may have been collected under it.
            if result.is_ok() || self.recent.lock().floor == floor {
                return result;
            }
        }
    }

    /// The commits that lead from version `after` to version `through`.
    pub async fn commits(
        &self,
        after: Version,
        through: Version,
    ) -> Result<Vec<Arc<Commit>>, CatalogError> {
        let versions = || (after.0 + 1..=through.0).map(Version);
        let kept = |version| self.recent.lock().commit(version);
        if let Some(commits) = versions().map(kept).collect() {
            return Ok(commits);
        }
        let read = |version| async move {
            match kept(version) {
                Some(commit) => Ok(commit),
                None => Series::Versions.read(&self.store, version).await,
            }
        };
        let commits: Result<Vec<_>, _> =
            stream::iter(versions()).map(read).buffered(CONCURRENT_READS).try_collect().await;
        // A paused writer can create a collected version again, so what was read counts only if
        // the floor is still below it afterwards.
        if self.read_floor().await? > after.next() {
            return Err(CatalogError::Collected(after));
        }
        let commits = commits?;
        let mut recent = self.recent.lock();
        versions().zip(&commits).for_each(|(version, it)| recent.keep_commit(version, it.clone()));
        Ok(commits)
    }

    /// Writes a checkpoint if enough commits have passed since the last.
    pub async fn checkpoint_if_due(&self) -> Result<(), CatalogError> {
        let head = self.head();
        if head.version.0 >= self.recent.lock().checkpoint.0 + CHECKPOINT_EVERY {
            self.checkpoint(head).await?;
        }
        Ok(())
    }

    async fn checkpoint(&self, snapshot: Arc<Snapshot>) -> Result<(), CatalogError> {
        let version = snapshot.version;
        let bytes = self.store.blocking(move |_| record::encode(version, &snapshot)).await;
        self.store.overwrite(&Series::Checkpoints.path(version), bytes).await?;
        self.saw_checkpoint(version);
        Ok(())
    }

    async fn list_newest(&self) -> Result<Arc<Snapshot>, CatalogError> {
        loop {
            let listed = Series::Versions.highest(&self.store).await?;
            // A version that was collected during the listing is below this floor.
            let floor = self.read_floor().await?;
            match self.at(listed.max(floor).max(self.head().version)).await {
                Err(CatalogError::Collected(_)) => {}
                result => return result,
            }
        }
    }

    async fn replay_to(
        &self,
        version: Version,
        floor: Version,
    ) -> Result<Arc<Snapshot>, CatalogError> {
        let mut base = self.nearest(version).unwrap_or_default();
        if base.version == version {
            return Ok(base);
        }
        if version < floor {
            return Err(CatalogError::Collected(version));
        }
        if base.version.next() < floor || base.version.0 + CHECKPOINT_EVERY < version.0 {
            let checkpoints = Series::Checkpoints.list(&self.store).await?;
            let useful = checkpoints.into_iter().filter(|it| base.version < *it && *it <= version);
            match self.newest_checkpoint(useful.collect(), floor).await? {
                Some(checkpoint) => base = checkpoint,
                None if base.version.next() < floor && self.read_floor().await? == floor => {
                    return Err(self.store.missing(Series::Checkpoints.path(floor)));
                }
                None => {}
            }
        }
        let commits = self.commits(base.version, version).await?;
        let mut snapshot = Arc::unwrap_or_clone(base);
        for commit in commits {
            let advanced = snapshot.advance(&commit.edits);
            let path = || Series::Versions.path(snapshot.version);
            advanced.map_err(|conflict| self.store.damaged(path(), conflict))?;
        }
        Ok(self.keep(snapshot))
    }

    async fn newest_checkpoint(
        &self,
        among: BTreeSet<Version>,
        floor: Version,
    ) -> Result<Option<Arc<Snapshot>>, CatalogError> {
        for version in among.into_iter().rev() {
            let checkpoint = self.read_checkpoint(version).await?;
            // A backup's checkpoint counts only once the floor has been moved to it.
            if checkpoint.floor < version || version <= floor {
                return Ok(Some(checkpoint));
            }
        }
        Ok(None)
    }

    async fn read_checkpoint(&self, version: Version) -> Result<Arc<Snapshot>, CatalogError> {
        let checkpoint = Series::Checkpoints.read(&self.store, version).await;
        match checkpoint {
            Ok(_) => self.saw_checkpoint(version),
            Err(_) if self.read_floor().await? > version => {
                return Err(CatalogError::Collected(version));
            }
            Err(_) => {}
        }
        checkpoint
    }

    async fn read_floor(&self) -> Result<Version, CatalogError> {
        let mut floor = Series::Floors.highest(&self.store).await?;
        let mut recent = self.recent.lock();
        floor = floor.max(recent.floor);
        recent.floor = floor;
        Ok(floor)
    }

    fn saw_checkpoint(&self, version: Version) {
        let mut recent = self.recent.lock();
        recent.checkpoint = recent.checkpoint.max(version);
    }

    fn nearest(&self, version: Version) -> Option<Arc<Snapshot>> {
        self.recent.lock().nearest(version)
    }

    fn keep(&self, snapshot: Snapshot) -> Arc<Snapshot> {
        let snapshot = Arc::new(snapshot);
        self.recent.lock().keep_snapshot(snapshot.clone());
        self.head.send_if_modified(|head| {
            let newer = head.version < snapshot.version;
            if newer {
                *head = snapshot.clone();
            }
            newer
        });
        snapshot
    }
}
