//! What the leader does by itself: compaction, checkpoints and garbage collection.

mod compaction;
mod erasure;
mod garbage;
mod policy;
mod retention;
mod views;

use std::collections::HashMap;

use headcount_catalog::{TableId, Version};
use tokio::time::sleep;
use tonic::Status;

use self::policy::Pace;
pub(crate) use self::views::fill_view;
pub(crate) use self::{
    erasure::finish_erasures,
    retention::{Retention, expire},
};
use crate::coordinator::Coordinator;

/// A table that has not been written to for this many periods is brought to its final layout.
const QUIET_AFTER: u32 = 10;
/// Garbage is kept for this many periods too, which gives other coordinators' leases time to
/// arrive.
const COLLECT_EVERY: u32 = 30;
const EXPIRE_EVERY: u32 = 10;
/// So that a lasting fault is not tried again, and logged, every second.
const PAUSE_AFTER_FAILURE: u32 = 10;

pub(crate) async fn run(coordinator: &Coordinator) {
    tokio::join!(
        keep_up(coordinator),
        Box::pin(views::run(coordinator)),
        compact(coordinator),
        collect(coordinator),
        retain(coordinator),
        erase(coordinator)
    );
}

/// For a lone coordinator that is about to exit.
pub(crate) async fn tidy(coordinator: &Coordinator) {
    let tidied = async {
        erasure::resume(coordinator).await?;
        retention::round(coordinator).await?;
        for table in coordinator.log.head().tables() {
            while compaction::round(coordinator, table.id, Pace::Busy).await? {}
        }
        garbage::collect(coordinator, None).await
    };
    warn_of("upkeep", tidied.await);
}

/// Finds commits whose writer died before it could announce them, and writes checkpoints.
async fn keep_up(coordinator: &Coordinator) {
    let mut announced = Version::default();
    loop {
        sleep(coordinator.tuning.upkeep).await;
        let kept_up = async {
            if !coordinator.is_leader() {
                // Keeps the next query from having a long way to catch up.
                return coordinator.current().await.map(drop);
            }
            let newest = coordinator.log.newest().await?.version;
            if newest > announced && coordinator.membership.announce(newest).await.is_ok() {
                announced = newest;
            }
            Ok(coordinator.log.checkpoint_if_due().await?)
        };
        if warn_of("reading the log", kept_up.await) {
            sleep(coordinator.tuning.upkeep * PAUSE_AFTER_FAILURE).await;
        }
    }
}

async fn compact(coordinator: &Coordinator) {
    // Each table's last write, and how many periods have passed since with nothing to compact.
    let mut idle = HashMap::<TableId, (Version, u32)>::new();
    let mut pause = 1;
    loop {
        sleep(coordinator.tuning.upkeep * pause).await;
        pause = 1;
        if !coordinator.is_leader() || coordinator.workers.count() == 0 {
            continue;
        }
        let head = coordinator.log.head();
        idle.retain(|id, (written, _)| head.table(*id).is_some_and(|it| it.written == *written));
        for table in head.tables() {
            let (_, periods) = idle.entry(table.id).or_insert((table.written, 0));
            let compacted = match *periods {
                0 => compaction::round(coordinator, table.id, Pace::Busy).await,
                QUIET_AFTER => compaction::round(coordinator, table.id, Pace::Quiet).await,
                _ => Ok(false),
            };
            match compacted {
                Ok(false) => *periods = periods.saturating_add(1),
                Ok(true) => {}
                failed => {
                    warn_of("compaction", failed);
                    pause = PAUSE_AFTER_FAILURE;
                }
            }
        }
    }
}

async fn collect(coordinator: &Coordinator) {
    // The last collection may have been cut short.
    let mut unfinished = true;
    loop {
        let earlier = coordinator.log.head();
        // The commit that raises the floor makes no garbage itself.
        let due = unfinished || earlier.version > earlier.floor.next();
        let earlier = { earlier }.version;
        sleep(coordinator.tuning.upkeep * COLLECT_EVERY).await;
        if due && coordinator.is_leader() {
            let collected = garbage::collect(coordinator, Some(earlier)).await;
            unfinished = warn_of("garbage collection", collected);
        }
    }
}

async fn retain(coordinator: &Coordinator) {
    loop {
        sleep(coordinator.tuning.upkeep * EXPIRE_EVERY).await;
        if coordinator.is_leader() && coordinator.workers.count() > 0 {
            warn_of("retention", retention::round(coordinator).await);
        }
    }
}

async fn erase(coordinator: &Coordinator) {
    loop {
        sleep(coordinator.tuning.upkeep).await;
        let mut outcome = coordinator.catch_up_on_erasures().await;
        if coordinator.is_leader() && coordinator.workers.count() > 0 {
            outcome = outcome.and(erasure::resume(coordinator).await);
        }
        if warn_of("erasure", outcome) {
            sleep(coordinator.tuning.upkeep * PAUSE_AFTER_FAILURE).await;
        }
    }
}

/// Whether there was a failure.
fn warn_of<T>(job: &str, result: Result<T, Status>) -> bool {
    result.inspect_err(|status| tracing::warn!("{job} failed: {}", status.message())).is_err()
}
