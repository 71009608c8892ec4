//! `DROP`, of whichever kind of thing.

use datafusion::sql::sqlparser::ast::{Ident, ObjectName};
use headcount_catalog::{Edit, Snapshot};
use headcount_proto::v1::Summary;
use itertools::Itertools;
use tonic::Status;

use super::{done, ident};
use crate::coordinator::Coordinator;

/// Drops all of `names` in one commit. `find` gives the edit that drops one, and its stored name.
pub(super) async fn drop_all(
    coordinator: &Coordinator,
    noun: &str,
    names: &[ObjectName],
    if_exists: bool,
    find: impl Fn(&Snapshot, &Ident) -> Result<(Edit, String), Status>,
) -> Result<Summary, Status> {
    coordinator.current().await?;
    let decide = |snapshot: &Snapshot| {
        let mut found = Vec::new();
        for name in names {
            match find(snapshot, ident(name)?) {
                Err(_) if if_exists => {}
                one => found.push(one?),
            }
        }
        Ok(found.into_iter().unique_by(|(_, name)| name.clone()).unzip())
    };
    let (snapshot, dropped): (_, Vec<String>) = coordinator.commit(decide).await?;
    coordinator.engine.forget_old_views(&snapshot);
    let message = match dropped.is_empty() {
        true => format!("There was no such {noun} to drop"),
        false => format!("Dropped {noun} {}", dropped.join(", ")),
    };
    Ok(done(snapshot.version, message))
}
