//! `DELETE`, `TRUNCATE` and `ERASE`.

use datafusion::sql::sqlparser::ast::{Delete, Truncate};
use headcount_catalog::{Amendment, Correction, Edit, Snapshot, Table, Version};
use headcount_proto::v1::Summary;
use itertools::Itertools;
use tonic::Status;

use super::{counted, ident, unsupported};
use crate::{
    coordinator::Coordinator,
    correct::{Pass, Removal, Selection, Sweep, table_in},
    jobs::Job,
    query, upkeep,
};

pub(super) async fn delete(coordinator: &Coordinator, delete: Delete) -> Result<Summary, Status> {
    let erases = query::is_erasure(&delete);
    let selection = Selection::of_delete(delete).filter(|it| it.condition.is_some() || !erases);
    let selection = selection.ok_or_else(|| match erases {
        true => unsupported("write ERASE FROM table WHERE condition, with no other clause"),
        false => unsupported("write DELETE FROM table [WHERE condition], with no other clause"),
    })?;
    let table = query::find_table(&coordinator.current().await?.0, &selection.table)?;
    let job = coordinator.jobs.start(if erases { "erasure" } else { "delete" }, &table.name);
    let deleted = async {
        let (version, rows) = remove(coordinator, &table, &selection, erases, &job).await?;
        let mut message = format!("Deleted {} from {}", counted(rows), table.name);
        if erases {
            upkeep::finish_erasures(coordinator, &job).await.map_err(unfinished)?;
            message = erased(&coordinator.log.head(), &table, rows);
        }
        Ok(Summary { rows, version: version.0, message })
    };
    let outcome = deleted.await;
    job.finish(outcome)
}

async fn remove(
    coordinator: &Coordinator,
    table: &Table,
    selection: &Selection,
    erases: bool,
    job: &Job,
) -> Result<(Version, u64), Status> {
    let _claim = coordinator.writes.claim(table.id).await;
    let (snapshot, _lease) = coordinator.current().await?;
    table_in(&snapshot, table.id)?;
    let removal = Some(Removal::new(coordinator, &snapshot, selection).await?);
    let sweep = erases.then(Sweep::default);
    let mut pass = Pass { coordinator, job, table: table.id, removal, sweep };
    pass.prepare().await?;
    let also = |snapshot: &Snapshot, pass: &Pass| {
        if erases {
            return Ok(vec![Edit::Amend(Amendment::BeginErasure(table.id))]);
        }
        let table = table_in(snapshot, table.id)?;
        let empties = table.rows() == pass.removed_rows() && table.rows() > 0;
        Ok(Vec::from_iter(empties.then(|| Correction::ForgetFiles.to(table.id))))
    };
    let (snapshot, rows) = pass.commit(also).await?;
    Ok((snapshot.version, rows))
}

/// Any other code would tell the client that nothing changed.
fn unfinished(status: Status) -> Status {
    Status::unknown(format!(
        "the rows are gone, and the server will go on trying to purge their files: {}",
        status.message()
    ))
}

fn erased(snapshot: &Snapshot, table: &Table, rows: u64) -> String {
    let mut message = format!("Erased {} from {}", counted(rows), table.name);
    let derived = snapshot.made_from(table.id).map(|table| &table.name).sorted().join(", ");
    if !derived.is_empty() {
        message += &format!(". These tables were made from it, and were left alone: {derived}");
    }
    message
}

/// One commit empties all the tables, whatever they hold by then.
pub(super) async fn truncate(
    coordinator: &Coordinator,
    truncate: Truncate,
) -> Result<Summary, Status> {
    let Truncate { table_names, if_exists, partitions: None, on_cluster: None, .. } = truncate
    else {
        return Err(unsupported("write TRUNCATE [TABLE] name, with no other clause"));
    };
    coordinator.current().await?;
    let decide = |snapshot: &Snapshot| {
        let mut tables = Vec::new();
        for target in &table_names {
            match query::find_table(snapshot, ident(&target.name)?) {
                Err(_) if if_exists => {}
                found => tables.push(found?),
            }
        }
        let tables = tables.into_iter().unique_by(|table| table.id).collect_vec();
        let edits = tables.iter().flat_map(|table| {
            let old = table.segments().map(|segment| segment.id).collect();
            let empty = [Correction::RemoveRows { old, new: Vec::new() }, Correction::ForgetFiles];
            empty.map(|correction| correction.to(table.id))
        });
        Ok((edits.collect(), tables))
    };
    let (snapshot, tables) = coordinator.commit(decide).await?;
    let rows = tables.iter().map(|table| table.rows()).sum();
    let message = match tables.iter().map(|table| &table.name).join(", ") {
        names if names.is_empty() => "There is no such table".into(),
        names => format!("Deleted {} from {names}", counted(rows)),
    };
    Ok(Summary { rows, version: snapshot.version.0, message })
}
