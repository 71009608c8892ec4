//! Raising the floor, and deleting what lies below it.

use headcount_catalog::{Edit, Snapshot, TableEdit, Version};
use headcount_membership::is_same_node;
use tonic::Status;

use super::views::{self, Due};
use crate::coordinator::Coordinator;

/// Raises the floor as far as `limit` and every coordinator's leases allow.
pub(super) async fn collect(
    coordinator: &Coordinator,
    limit: Option<Version>,
) -> Result<(), Status> {
    // Views are stored at or above this version, so the floor leaves them their later commits.
    let _views_lease = coordinator.leases.hold_head(&coordinator.log);
    Box::pin(views::store_all(coordinator, Due::IfBehind)).await;
    let job = coordinator.jobs.start("garbage collection", "");
    let collected = async {
        let _alone = coordinator.collecting.lock().await;
        abandon(coordinator).await?;
        let floor = limit.into_iter().fold(oldest_in_use(coordinator), Version::min);
        let raise = |it: &Snapshot| {
            Ok((Vec::from_iter((floor > it.floor).then_some(Edit::RaiseFloor(floor))), ()))
        };
        coordinator.commit(raise).await?;
        let collected = coordinator.log.collect_garbage().await?;
        job.progress(format!("deleted {} objects, {} bytes", collected.objects, collected.bytes));
        Ok(collected.sparse)
    };
    let result = collected.await;
    super::compaction::evacuate(coordinator, job.finish(result)?).await
}

/// The oldest version that anything reads, or else the newest.
pub(super) fn oldest_in_use(coordinator: &Coordinator) -> Version {
    let me = coordinator.membership.me();
    let others = coordinator.membership.roster().borrow().coordinators.clone();
    let others = others.iter().filter(|other| !is_same_node(other, &me));
    let held = others.filter_map(|other| other.oldest_version).map(Version);
    held.fold(coordinator.leases.oldest_or_head(&coordinator.log), Version::min)
}

/// Returns a version that has nothing left of failed writes' tables and columns.
pub(super) async fn abandon(coordinator: &Coordinator) -> Result<Version, Status> {
    let take_back = |snapshot: &Snapshot| Ok((abandoned(coordinator, snapshot), ()));
    Ok(coordinator.commit(take_back).await?.0.version)
}

/// Takes back the pending tables and columns that no running write can be using.
fn abandoned(coordinator: &Coordinator, snapshot: &Snapshot) -> Vec<Edit> {
    let mut edits = Vec::new();
    // A write that starts after this check prepares after this commit, since commits queue.
    let unused = |name: &str| coordinator.writes.name_lock(name).try_write().is_ok();
    for table in snapshot.all_tables().filter(|table| unused(&table.name)) {
        if table.pending {
            edits.push(Edit::DropTable(table.id));
        } else {
            let pending = table.columns.iter().filter(|column| column.pending);
            edits.extend(pending.map(|it| Edit::Table(table.id, TableEdit::AbandonColumn(it.id))));
        }
    }
    edits
}
