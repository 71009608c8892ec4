//! Bringing a merged grouping to a version.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use datafusion::{
    error::{DataFusionError, Result},
    execution::TaskContext,
    physical_plan::streaming::PartitionStream,
};
use futures::TryStreamExt;
use headcount_catalog::{Snapshot, Table, Version};
use headcount_proto::internal::ScanRequest;
use parking_lot::Mutex;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};
use tonic::{Code, Status};

use super::{Services, Shape, merged::Merged, offload};
use crate::query::{
    QueryError,
    scatter::{Scan, ScanStream},
};

/// A scan's partial results are held until it ends, so a large table is taken some shards at a time.
const ROWS_PER_SCAN: u64 = 16 << 20;
const MIN_SHARDS_PER_WORKER: usize = 4;
/// How long a failure is remembered, so that a view is not tried by every query.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(60);

/// Is told how many of how many shards are done.
pub type OnProgress<'p> = &'p (dyn Fn(usize, usize) + Sync);

pub(in crate::query) struct Standing {
    pub shape: Shape,
    pub(super) services: Arc<Services>,
    context: Arc<TaskContext>,
    /// Taken out while it is changed, so that a failure leaves nothing half done.
    kept: Arc<RwLock<Option<Kept>>>,
    failure: Mutex<Option<(Instant, String)>>,
}

pub(super) struct Kept {
    pub merged: Merged,
    /// It holds the rows of all the versions from the first to the second.
    pub versions: (Version, Version),
}

pub(super) type Held = OwnedRwLockReadGuard<Option<Kept>, Merged>;

/// The last version that changed the table's rows in any way.
pub(super) fn last_change(table: &Table) -> Version {
    table.written.max(table.live.rewritten)
}

pub(super) fn external(error: impl Into<Status>) -> DataFusionError {
    DataFusionError::External(Box::new(error.into()))
}

/// Whether starting afresh would end the same way.
fn is_lasting(error: &DataFusionError) -> bool {
    match error.find_root() {
        DataFusionError::External(cause) => {
            cause.downcast_ref::<Status>().is_some_and(|it| it.code() == Code::Unavailable)
        }
        other => matches!(other, DataFusionError::ResourcesExhausted(_)),
    }
}

fn listed(table: &Table, shards: &[u32]) -> Result<Bytes> {
    let segments = shards.iter().flat_map(|&shard| table.shards[shard as usize].iter());
    let bytes = postcard::to_stdvec(&segments.collect::<Vec<_>>());
    bytes.map(Bytes::from).map_err(|error| DataFusionError::External(Box::new(error)))
}

impl Standing {
    pub fn new(shape: Shape, services: Arc<Services>, context: Arc<TaskContext>) -> Arc<Self> {
        Arc::new(Self { shape, services, context, kept: Arc::default(), failure: Mutex::default() })
    }

    pub fn is_in_memory(&self) -> bool {
        self.kept.try_read().is_ok_and(|kept| kept.is_some())
    }

    /// Why it has lately failed, if another try would fail too.
    pub fn failure(&self) -> Option<String> {
        let failure = self.failure.lock().clone();
        failure.filter(|(when, _)| when.elapsed() < REST_AFTER_FAILURE).map(|(_, why)| why)
    }

    fn fail(&self, error: DataFusionError) -> DataFusionError {
        let status = Status::from(QueryError::from(error));
        if !matches!(status.code(), Code::Unavailable | Code::Aborted) {
            *self.failure.lock() = Some((Instant::now(), status.message().into()));
        }
        external(status)
    }

    /// Brings it to `snapshot`. False if its groups are as they were.
    pub async fn advance(&self, snapshot: &Snapshot) -> Result<bool> {
        Ok(self.at(snapshot, &|_, _| ()).await?.1)
    }

    /// The groups over exactly the rows of `snapshot`, and whether they may differ from the last.
    pub(super) async fn at(
        &self,
        snapshot: &Snapshot,
        progress: OnProgress<'_>,
    ) -> Result<(Held, bool)> {
        let gone = || external(Status::not_found("the table was dropped"));
        let table = snapshot.table(self.shape.grouping.table).ok_or_else(gone)?;
        let (changed, version) = (last_change(table), snapshot.version);
        let fits = |kept: &Kept| kept.versions.0 <= version && changed <= kept.versions.1;
        let held = |guard| {
            OwnedRwLockReadGuard::try_map(guard, |kept: &Option<Kept>| {
                kept.as_ref().filter(|kept| fits(kept)).map(|kept| &kept.merged)
            })
        };
        let (mut slot, differs) = match self.kept.clone().try_write_owned() {
            Ok(slot) => (slot, false),
            Err(_) => match held(self.kept.clone().read_owned().await).ok() {
                Some(held) => return Ok((held, false)),
                None => (self.kept.clone().write_owned().await, true),
            },
        };
        if slot.as_ref().is_some_and(|kept| kept.versions.0 > version) {
            return Err(external(Status::aborted("a later query has moved it past this version")));
        }
        let (merged, versions, folded) = match slot.take() {
            Some(kept) if fits(&kept) => {
                (kept.merged, (kept.versions.0, kept.versions.1.max(version)), false)
            }
            kept => {
                let brought = Box::pin(self.bring(kept, table, version, progress)).await;
                let (merged, folded) = brought.map_err(|error| self.fail(error))?;
                (merged, (changed, version), folded)
            }
        };
        *slot = Some(Kept { merged, versions });
        Ok((held(slot.downgrade()).map_err(|_| gone())?, differs || folded))
    }

    async fn bring(
        &self,
        kept: Option<Kept>,
        table: &Arc<Table>,
        version: Version,
        progress: OnProgress<'_>,
    ) -> Result<(Merged, bool)> {
        if let Some(kept) = kept {
            // It fails if the table was rewritten, or the commits between have been collected.
            match self.catch_up(kept, table, version).await {
                Err(error) if !is_lasting(&error) => {}
                result => return result,
            }
        }
        let from_storage = async {
            let Some(stored) = self.load(table).await? else { return Ok(None) };
            self.catch_up(stored, table, version).await.map(Some)
        };
        match from_storage.await {
            Ok(Some((merged, _))) => return Ok((merged, true)),
            Err(error) if is_lasting(&error) => return Err(error),
            Err(error) => tracing::warn!("filling a view of {} again: {error}", table.name),
            Ok(None) => {}
        }
        let merged = Merged::new(&self.shape, self.services.reservation())?;
        Ok((self.scan(merged, table.clone(), version, false, progress).await?.0, true))
    }

    async fn catch_up(
        &self,
        kept: Kept,
        table: &Table,
        version: Version,
    ) -> Result<(Merged, bool)> {
        let after = kept.versions.1;
        if last_change(table) <= after {
            return Ok((kept.merged, false));
        }
        let added = self.services.log.added(table, after, version).await.map_err(external)?;
        self.scan(kept.merged, Arc::new(added), version, true, &|_, _| ()).await
    }

    /// Folds in the rows of `table`, which may be only a part of the table at `version`.
    async fn scan(
        &self,
        mut merged: Merged,
        table: Arc<Table>,
        version: Version,
        is_part: bool,
        progress: OnProgress<'_>,
    ) -> Result<(Merged, bool)> {
        let filled = |shard: &u32| !table.shards[*shard as usize].is_empty();
        let shards: Vec<u32> = (0..table.shard_count()).filter(filled).collect();
        let workers = &self.services.workers;
        let step = (shards.len() as u64 * ROWS_PER_SCAN / table.rows().max(1)) as usize;
        let step = step.max(workers.count().max(1) * MIN_SHARDS_PER_WORKER);
        let mut changed = false;
        for (index, some) in shards.chunks(step).enumerate() {
            progress(index * step, shards.len());
            let request = ScanRequest {
                version: version.0,
                fragment: self.shape.fragment.clone(),
                shards: some.into(),
                query_id: crate::query_id::current(),
                segments: is_part.then(|| listed(&table, some)).transpose()?,
            };
            let scan = Scan {
                workers: workers.clone(),
                table: table.clone(),
                request,
                schema: self.shape.schema.clone(),
                description: Vec::new(),
                distinct_measures: 0,
                reports: Default::default(),
            };
            let mut batches = ScanStream(Arc::new(scan)).execute(self.context.clone());
            while let Some(batch) = batches.try_next().await? {
                let bytes = batch.get_array_memory_size();
                let fold = move || Ok((merged.fold(&batch)? || changed, merged));
                (changed, merged) = offload(bytes, fold).await?;
            }
        }
        Ok((merged, changed))
    }
}
