//! Finishing erasures: after their commit, every object and cache that held the values must go.
//! Each step can be repeated, so a new leader starts from the top.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use futures::future::join_all;
use headcount_catalog::{Amendment, Edit, Erasure, Snapshot, Version};
use headcount_proto::internal::{ForgetRequest, peer_client::PeerClient};
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use super::{compaction, garbage};
use crate::{coordinator::Coordinator, jobs::Job};

const POLL: Duration = Duration::from_millis(20);
/// Other coordinators say once a second which versions they read.
const WAIT_FOR_LEASES: Duration = Duration::from_millis(1500);
const WAIT_FOR_A_PEER: Duration = Duration::from_secs(5);

/// Returns once every erasure that has committed is complete.
pub(crate) async fn finish_erasures(coordinator: &Coordinator, job: &Job) -> Result<(), Status> {
    let _alone = coordinator.purging.lock().await;
    let pending = coordinator.log.head().erasures.pending.clone();
    let Some(last) = pending.last().map(|erasure| erasure.version) else { return Ok(()) };
    job.progress("rewriting files".into());
    for erasure in pending {
        empty_tainted_objects(coordinator, erasure).await?;
    }

    job.progress("waiting for older queries and loads to end".into());
    let clean = garbage::abandon(coordinator).await?;
    if !coordinator.peers().is_empty() {
        sleep(WAIT_FOR_LEASES).await;
    }
    loop {
        if garbage::oldest_in_use(coordinator) >= clean {
            garbage::collect(coordinator, None).await?;
            if coordinator.log.head().floor >= clean {
                break;
            }
        }
        sleep(POLL).await;
    }

    job.progress("clearing caches".into());
    forget_everywhere(coordinator).await?;
    let end = |_: &Snapshot| Ok((vec![Edit::Amend(Amendment::EndErasures(last))], ()));
    coordinator.commit(end).await?;
    coordinator.erased.fetch_max(last.0, Relaxed);
    job.progress(String::new());
    Ok(())
}

/// For the leader's upkeep: finishes what a statement, or another leader, has left.
pub(super) async fn resume(coordinator: &Coordinator) -> Result<(), Status> {
    let head = coordinator.log.head();
    let Some(erasure) = head.erasures.pending.first() else { return Ok(()) };
    if coordinator.purging.try_lock().is_err() {
        return Ok(());
    }
    let table = head.table(erasure.table).map_or("", |table| &table.name);
    let job = coordinator.jobs.start("erasure", table);
    let outcome = finish_erasures(coordinator, &job).await;
    job.finish(outcome)
}

async fn empty_tainted_objects(coordinator: &Coordinator, erasure: Erasure) -> Result<(), Status> {
    loop {
        let tainted = coordinator.log.tainted(erasure).await?;
        if tainted.is_empty() {
            return Ok(());
        }
        compaction::evacuate(coordinator, tainted).await?;
        sleep(POLL).await;
    }
}

/// A node that is out of reach does the same by itself, before it next serves this store.
async fn forget_everywhere(coordinator: &Coordinator) -> Result<(), Status> {
    let lease = coordinator.leases.hold_head(&coordinator.log);
    let request = ForgetRequest { version: lease.version.0 };
    let mut on_workers = Vec::new();
    for worker in coordinator.workers.reachable() {
        on_workers.push(async move { worker.client().forget(request).await.map(drop) });
    }
    let mut on_peers = Vec::new();
    for peer in coordinator.peers() {
        on_peers.push(async move {
            let Ok(channel) = coordinator.transport.channel(&peer.url) else { return };
            drop(timeout(WAIT_FOR_A_PEER, PeerClient::new(channel).forget(request)).await);
        });
    }
    let (outcomes, _) = tokio::join!(join_all(on_workers), join_all(on_peers));
    let mut failures = outcomes.into_iter().filter_map(Result::err);
    failures.find(|it| it.code() != Code::Unavailable).map_or(Ok(()), Err)?;
    coordinator.forget_all_but(lease.version).await
}

impl Coordinator {
    /// Drops from memory what `version` does not need, and whatever may quote an erased value.
    pub async fn forget_all_but(&self, version: Version) -> Result<(), Status> {
        let snapshot = self.log.at(version).await?;
        self.engine.forget_all_but(&snapshot);
        self.jobs.forget_errors();
        self.queries.forget_texts();
        Ok(self.log.forget_all_but(&snapshot).await?)
    }

    /// For a coordinator that was out of reach when an erasure finished.
    pub(super) async fn catch_up_on_erasures(&self) -> Result<(), Status> {
        let head = self.log.head();
        if self.erased.fetch_max(head.erasures.finished.0, Relaxed) < head.erasures.finished.0 {
            self.forget_all_but(head.version).await?;
        }
        Ok(())
    }
}
