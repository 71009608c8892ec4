//! Filling materialized views, and keeping what is stored of them recent.

use std::sync::Arc;

use headcount_catalog::{
    CatalogError, Conflict, Edit, LiveEdit, MaterializedView, Snapshot, Table, TableEdit, Version,
};
use tokio::time::sleep;
use tonic::Status;

use super::{PAUSE_AFTER_FAILURE, warn_of};
use crate::{coordinator::Coordinator, query::View, write::CommitError};

/// Every coordinator keeps up the views that it has in memory, and the leader fills empty ones.
pub(super) async fn run(coordinator: &Coordinator) {
    let fill = async {
        loop {
            sleep(coordinator.tuning.upkeep).await;
            if coordinator.is_leader() && coordinator.workers.count() > 0 {
                let has_failed = store_all(coordinator, Due::IfUnusable).await;
                sleep(coordinator.tuning.upkeep * PAUSE_AFTER_FAILURE * u32::from(has_failed))
                    .await;
            }
        }
    };
    let keep_up = async {
        loop {
            sleep(coordinator.tuning.upkeep).await;
            coordinator.engine.forget_old_views(&coordinator.log.head());
            for name in names(coordinator) {
                // The next query that uses it does the same, and scans if that fails.
                drop(keep_up(coordinator, &name).await);
            }
        }
    };
    tokio::join!(fill, keep_up);
}

async fn keep_up(coordinator: &Coordinator, name: &str) -> Result<(), Status> {
    // Only an announced version: one that is ahead of the next query's would be no use to it.
    let (snapshot, _lease) = coordinator.current().await?;
    let (table, definition) = find(&snapshot, name)?;
    coordinator.engine.view(&snapshot, table, definition).await?.keep_up(&snapshot).await
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Due {
    IfUnusable,
    /// Before a collection, which takes away the commits that a stored view would catch up by.
    IfBehind,
}

/// Whether any failed.
pub(super) async fn store_all(coordinator: &Coordinator, due: Due) -> bool {
    let mut has_failed = false;
    for name in names(coordinator) {
        let stored = async {
            let snapshot = coordinator.log.head();
            let (table, definition) = find(&snapshot, &name)?;
            let view = coordinator.engine.view(&snapshot, table, definition).await?;
            match view.upkeep.try_lock() {
                Ok(_alone) if view.failure().is_none() => {
                    store(coordinator, &name, &view, due).await
                }
                _ => Ok(()),
            }
        };
        has_failed |= warn_of(&format!("storing view {name}"), stored.await);
    }
    has_failed
}

/// Returns once the view is ready, with a version that has it and its number of groups.
pub(crate) async fn fill_view(
    coordinator: &Coordinator,
    name: &str,
) -> Result<(Version, u64), Status> {
    loop {
        let snapshot = coordinator.log.head();
        let (table, definition) = find(&snapshot, name)?;
        let view = coordinator.engine.view(&snapshot, table, definition).await?;
        if let Some(stored) = view.usable(definition, &snapshot) {
            return Ok((snapshot.version, stored.groupings.iter().map(|it| it.groups).sum()));
        }
        let _alone = view.upkeep.lock().await;
        store(coordinator, name, &view, Due::IfUnusable).await?;
    }
}

/// The caller holds the view's `upkeep`. If the view or its table changes meanwhile, it does nothing.
async fn store(
    coordinator: &Coordinator,
    name: &str,
    view: &Arc<View>,
    due: Due,
) -> Result<(), Status> {
    let lease = coordinator.leases.hold_head(&coordinator.log);
    let snapshot = coordinator.log.head();
    let (table, definition) = find(&snapshot, name)?;
    let kind = match view.usable(definition, &snapshot) {
        _ if !Arc::ptr_eq(view, &coordinator.engine.view(&snapshot, table, definition).await?) => {
            return Ok(());
        }
        None => "backfill",
        Some(stored) if due == Due::IfBehind && stored.version < table.written => "view update",
        Some(_) => return Ok(()),
    };
    let job = coordinator.jobs.start(kind, &table.name);
    let work = async {
        let progress = |done, all| job.progress(format!("{name}: {done} of {all} shards"));
        let stored = view.store(&snapshot, lease.version, &progress).await?;
        job.progress(name.into());
        let commit = |now: &Snapshot| {
            let now = now.materialized_view(name);
            let is_same =
                now.is_some_and(|(now, it)| now.id == table.id && it.sql == definition.sql);
            let edit = LiveEdit::StoreView { name: name.into(), stored: stored.clone() };
            let edit = Edit::Table(table.id, TableEdit::Live(edit));
            Ok((Vec::from_iter(is_same.then_some(edit)), ()))
        };
        match coordinator.commit(commit).await {
            Ok(_) | Err(CommitError::Log(CatalogError::Conflict(Conflict::Replaced))) => Ok(()),
            Err(error) => Err(error.into()),
        }
    };
    let outcome = work.await;
    job.finish(outcome)
}

fn names(coordinator: &Coordinator) -> Vec<String> {
    coordinator.log.head().materialized_views().map(|(_, view)| view.name.clone()).collect()
}

fn find<'s>(
    snapshot: &'s Snapshot,
    name: &str,
) -> Result<(&'s Arc<Table>, &'s Arc<MaterializedView>), Status> {
    snapshot.materialized_view(name).ok_or_else(|| Status::not_found(format!("{name} was dropped")))
}
