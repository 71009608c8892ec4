//! A load that takes the place of the rows which a condition matches.

use std::sync::Arc;

use headcount_catalog::{Correction, Snapshot};
use headcount_proto::v1::LoadResponse;
use tonic::Status;

use super::{Pass, Removal, Selection, table_in};
use crate::{
    coordinator::Coordinator,
    jobs::Job,
    write::{Inputs, Load},
};

/// The caller holds the lock on the table's name.
pub(crate) async fn replace(
    coordinator: &Arc<Coordinator>,
    load: Load,
    condition: &str,
    input: Inputs,
) -> Result<LoadResponse, Status> {
    let job = coordinator.jobs.start("replace", &load.definition.name);
    let replaced = swap(coordinator, load, condition, input, &job).await;
    job.finish(replaced)
}

async fn swap(
    coordinator: &Arc<Coordinator>,
    load: Load,
    condition: &str,
    input: Inputs,
    job: &Job,
) -> Result<LoadResponse, Status> {
    if load.token.is_some() {
        return Err(Status::invalid_argument("a replace is safe to repeat, and takes no token"));
    }
    let selection = Selection::parse(&load.definition.name, condition)?;
    let staged = load.stage(coordinator, input, job).await?;
    let (id, came) = (staged.table(), staged.rows());
    if came == 0 {
        let message = "the input has no rows, so nothing was replaced; DELETE removes rows";
        return Err(Status::invalid_argument(message));
    }

    let _claim = coordinator.writes.claim(id).await;
    let snapshot = Arc::new(staged.revealed_in(&coordinator.log.head())?);
    let mut removal = Removal::new(coordinator, &snapshot, &selection).await?;
    // A row outside the condition would be loaded again by every repeat.
    let new_rows = Arc::new(table_in(&snapshot, id)?.with_segments(staged.segments()));
    let inside = removal.split(coordinator, &snapshot, &new_rows).await?;
    let outside = came - inside.iter().map(|split| u64::from(split.removed_rows)).sum::<u64>();
    if outside > 0 {
        return Err(Status::invalid_argument(format!(
            "{outside} of the input's {came} rows do not match {condition}, so nothing was replaced"
        )));
    }

    let mut pass = Pass { coordinator, job, table: id, removal: Some(removal), sweep: None };
    pass.prepare().await?;
    let add_the_rows = |snapshot: &Snapshot, pass: &Pass| {
        let empties = table_in(snapshot, id)?.rows() == pass.removed_rows();
        let forget = empties.then(|| Correction::ForgetFiles.to(id));
        Ok(forget.into_iter().chain(staged.edits(snapshot, empties)?).collect())
    };
    let (snapshot, removed) = pass.commit(add_the_rows).await?;
    headcount_metrics::METRICS.rows_loaded.inc_by(came);
    Ok(LoadResponse { rows: came, version: snapshot.version.0, repeated: false, removed })
}
