//! Having workers merge what the policy picks, and committing it.

use std::collections::HashSet;

use futures::future::try_join_all;
use headcount_catalog::{
    CatalogError, Compaction, Conflict, Edit, ObjectId, Table, TableId, Version,
};
use headcount_proto::internal::CompactRequest;
use itertools::Itertools;
use tonic::Status;

use super::policy::{self, Merge, Pace};
use crate::{
    cluster::WorkerHandle,
    coordinator::Coordinator,
    write::{CommitError, decode_edits},
};

/// A worker holds a call's output in memory, and what it unpacks is several times its input.
const PART_BYTES_PER_STORED_BYTE: u64 = 8;

/// Does merges that are due now, and says whether there were any. Their results may make
/// more due.
pub(super) async fn round(
    coordinator: &Coordinator,
    id: TableId,
    pace: Pace,
) -> Result<bool, Status> {
    run(coordinator, id, move |table, max_bytes| policy::plan(table, pace, max_bytes)).await
}

/// Empties objects that are mostly dead, for the next collection to delete.
pub(super) async fn evacuate(
    coordinator: &Coordinator,
    objects: HashSet<ObjectId>,
) -> Result<(), Status> {
    for id in objects.iter().map(|object| object.table).unique().collect_vec() {
        let objects = objects.clone();
        run(coordinator, id, move |table, _| policy::evacuate(table, &objects)).await?;
    }
    Ok(())
}

async fn run(
    coordinator: &Coordinator,
    id: TableId,
    plan: impl FnOnce(&Table, u64) -> Vec<Merge> + Send + 'static,
) -> Result<bool, Status> {
    // It yields to a statement that removes rows, after which more may be due.
    coordinator.writes.unless_claimed(id, merge(coordinator, id, plan)).await.unwrap_or(Ok(true))
}

async fn merge(
    coordinator: &Coordinator,
    id: TableId,
    plan: impl FnOnce(&Table, u64) -> Vec<Merge> + Send + 'static,
) -> Result<bool, Status> {
    let lease = coordinator.leases.hold_head(&coordinator.log);
    let snapshot = coordinator.log.at(lease.version).await?;
    let Some(table) = snapshot.table(id).cloned() else { return Ok(false) };
    let max_bytes = coordinator.workers.capacity().await?.1 / PART_BYTES_PER_STORED_BYTE;
    let plan = tokio::task::spawn_blocking({
        let table = table.clone();
        move || plan(&table, max_bytes)
    });
    let mut merges = plan.await.map_err(|error| Status::internal(error.to_string()))?;
    if merges.is_empty() {
        return Ok(false);
    }

    let job = coordinator.jobs.start("compaction", &table.name);
    let pieces: usize = merges.iter().map(Merge::pieces).sum();
    job.progress(format!("{pieces} segments and dictionary chunks"));
    let merged = async {
        // A shard's owner has its segments in its cache, and will want the new ones.
        let shards = merges.iter().map(|merge| merge.shard).unique().collect_vec();
        let shares = coordinator.workers.share_out(&table, &shards).await?;
        let calls = shares.into_iter().map(|(worker, shards)| {
            let own = merges.extract_if(.., |merge| shards.contains(&merge.shard)).collect();
            let calls = policy::calls(own, max_bytes);
            let (table, version) = (&table, lease.version);
            async move {
                for call in calls {
                    compact(coordinator, &worker, table, version, &call).await?;
                }
                Ok::<_, Status>(())
            }
        });
        try_join_all(calls.collect_vec()).await
    };
    job.finish(merged.await.map(|_| true))
}

async fn compact(
    coordinator: &Coordinator,
    worker: &WorkerHandle,
    table: &Table,
    version: Version,
    call: &Compaction,
) -> Result<(), Status> {
    let compaction =
        postcard::to_stdvec(call).map_err(|error| Status::internal(error.to_string()))?;
    let request =
        CompactRequest { table: table.id.0, version: version.0, compaction: compaction.into() };
    let edits = decode_edits(&worker.client().compact(request).await?.into_inner().edits)?;
    match coordinator.commit(|_| Ok((Edit::data(table.id, &edits), ()))).await {
        // Compaction yields to whatever else changed the same data.
        Err(CommitError::Log(CatalogError::Conflict(Conflict::Replaced | Conflict::TableGone))) => {
            Ok(())
        }
        committed => Ok(committed.map(drop)?),
    }
}
