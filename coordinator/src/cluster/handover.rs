//! Moving shards when workers come and go: the new owner warms up, then takes over.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures::future::join_all;
use headcount_catalog::{Log, Snapshot};
use headcount_proto::internal::{WarmRequest, attendance_client::AttendanceClient};
use tokio::time::timeout;

use super::{Crew, Standing, WorkerHandle, Workers};

/// A worker that is still cold after this long serves anyway. One that drains waits longer.
const WARM_FOR_AT_MOST: Duration = Duration::from_secs(20);

/// Keeps the workers in service in step with those that are willing.
pub(crate) async fn hand_over(workers: &Workers, log: &Log) {
    let mut known = workers.known.subscribe();
    loop {
        known.mark_unchanged();
        let (willing, live) = crews(workers);
        // There is no waiting for the dead.
        let serving = workers.serving.borrow().clone();
        let serving =
            serving.followed_by(serving.workers.iter().filter(|it| live.has(&it.id)).cloned());
        put_in_service(workers, &serving);

        if workers.has_served.load(Ordering::Relaxed) && !serving.workers.is_empty() {
            let snapshot = log.head();
            let warmed = willing.workers.iter().map(|it| warm(it, &snapshot, &serving, &willing));
            let changed = || {
                let (now_willing, now_live) = crews(workers);
                !same(&now_willing, &willing) || !same(&now_live, &live)
            };
            tokio::select! {
                _ = timeout(WARM_FOR_AT_MOST, join_all(warmed)) => {}
                () = wait_until(workers, changed) => continue,
            }
        }
        put_in_service(workers, &willing);
        let _ = known.changed().await;
    }
}

async fn wait_until(workers: &Workers, holds: impl Fn() -> bool) {
    let mut known = workers.known.subscribe();
    while !holds() {
        let _ = known.changed().await;
    }
}

/// The workers that want work, and those that can do it.
fn crews(workers: &Workers) -> (Arc<Crew>, Arc<Crew>) {
    let (mut willing, mut live) = (Vec::new(), Vec::new());
    for (_, standing) in workers.known.borrow().iter() {
        if let Standing::Willing(worker) = standing {
            willing.push(worker.clone());
        }
        if let Standing::Willing(worker) | Standing::Draining(worker) = standing {
            live.push(worker.clone());
        }
    }
    let serving = workers.serving.borrow();
    (serving.followed_by(willing), serving.followed_by(live))
}

fn same(left: &Crew, right: &Crew) -> bool {
    left.workers.iter().map(|it| &it.id).eq(right.workers.iter().map(|it| &it.id))
}

fn put_in_service(workers: &Workers, crew: &Arc<Crew>) {
    if !same(&workers.serving.borrow(), crew) {
        workers.serving.send_replace(crew.clone());
    }
}

/// Has `worker` read the shards that it has in `after` and not in `before`.
async fn warm(worker: &WorkerHandle, snapshot: &Snapshot, before: &Crew, after: &Crew) {
    for table in snapshot.tables() {
        let (old, new) = (before.owners(table), after.owners(table));
        let gains = |shard: &u32| {
            let shard = *shard as usize;
            after.workers[new[shard]].id == worker.id && before.workers[old[shard]].id != worker.id
        };
        let shards: Vec<_> = (0..table.shard_count()).filter(gains).collect();
        if shards.is_empty() {
            continue;
        }
        let request = WarmRequest { version: snapshot.version.0, table: table.id.0, shards };
        if let Err(status) = AttendanceClient::new(worker.link.clone()).warm(request).await {
            tracing::warn!(
                "worker {} did not warm {}: {}",
                worker.id,
                table.name,
                status.message()
            );
        }
    }
}
