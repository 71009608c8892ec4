//! `UPDATE`: the matching rows are taken out, and loaded again with their new values.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::sql::sqlparser::ast::{Assignment, AssignmentTarget, Expr, Ident, Update};
use headcount_catalog::{Column, Correction, Snapshot, Table};
use headcount_proto::v1::Summary;
use tonic::Status;

use super::{
    counted, ident,
    insert::{find_column, keep_as_typed},
    rows::{Strictness, as_input},
    unsupported,
};
use crate::{
    coordinator::Coordinator,
    correct::{Removal, Selection, table_in},
    jobs::Job,
    query,
    write::{Definition, Intent, Load},
};

pub(super) async fn update(
    coordinator: &Arc<Coordinator>,
    update: Update,
) -> Result<Summary, Status> {
    let usage = || unsupported("write UPDATE table SET column = value, … [WHERE condition]");
    let Update {
        table,
        assignments,
        selection,
        order_by,
        from: None,
        returning: None,
        output: None,
        or: None,
        limit: None,
        ..
    } = update
    else {
        return Err(usage());
    };
    let selection = Selection::new(table, selection).filter(|_| order_by.is_empty());
    let selection = selection.ok_or_else(usage)?;
    let _loading = coordinator.writes.name_lock(&selection.table.value).read_owned().await;
    let table = query::find_table(&coordinator.current().await?.0, &selection.table)?;
    let job = coordinator.jobs.start("update", &table.name);
    let updated = async {
        let _claim = coordinator.writes.claim(table.id).await;
        let (snapshot, _lease) = coordinator.current().await?;
        let table = table_in(&snapshot, table.id)?;
        let (schema, values) = (Arc::new(table.schema()), new_values(table, assignments)?);
        let reload = Reload { selection, schema, values, defines: None };
        let (version, rows) = reload.run(coordinator, &snapshot, table, &job).await?;
        let message = format!("Updated {} of {}", counted(rows), table.name);
        Ok(Summary { rows, version, message })
    };
    let outcome = updated.await;
    job.finish(outcome)
}

/// One expression for each of the table's columns.
fn new_values(table: &Table, assignments: Vec<Assignment>) -> Result<Vec<Expr>, Status> {
    let mut assigned = Vec::new();
    for Assignment { target, mut value } in assignments {
        let AssignmentTarget::ColumnName(name) = target else {
            return Err(unsupported("SET takes one column at a time"));
        };
        let column = find_column(table, ident(&name)?)?;
        if assigned.iter().any(|(id, _)| *id == column.id) {
            return Err(Status::invalid_argument(format!("column {} is set twice", column.name)));
        }
        super::calculated::check_settable(table, column)?;
        keep_as_typed(vec![&mut value], column);
        assigned.push((column.id, value));
    }
    let values = table.visible_columns().map(|column| {
        let given = assigned.iter().find(|(id, _)| *id == column.id).map(|it| it.1.clone());
        given.unwrap_or_else(|| unchanged(column))
    });
    Ok(values.collect())
}

pub(super) fn unchanged(column: &Column) -> Expr {
    Expr::Identifier(Ident::with_quote('"', &column.name))
}

/// Rows that are taken out and loaded again.
pub(super) struct Reload {
    pub selection: Selection,
    /// The columns that they come back with, and an expression for each.
    pub schema: SchemaRef,
    pub values: Vec<Expr>,
    /// An edit to commit with them, which holds only if they are all the table's rows.
    pub defines: Option<Correction>,
}

impl Reload {
    /// The condition is evaluated once, and the new rows are made from the very rows that it took
    /// out. The caller holds the table's claim and its name. Returns the version and the rows.
    pub async fn run(
        self,
        coordinator: &Arc<Coordinator>,
        snapshot: &Arc<Snapshot>,
        table: &Arc<Table>,
        job: &Job,
    ) -> Result<(u64, u64), Status> {
        let Self { selection, schema, values, defines } = self;
        let mut removal = Removal::new(coordinator, snapshot, &selection).await?.keeping_the_rows();
        removal.catch_up(coordinator, snapshot, table).await?;
        let taken = Arc::new(table.with_segments(removal.removed_segments()));
        let select = selection.values(values)?;
        let batches = coordinator.engine.run_on(snapshot.clone(), select, taken).await?;
        if removal.rows() == 0 && defines.is_none() {
            return Ok((snapshot.version.0, 0));
        }

        let input = as_input(batches, schema.clone(), Strictness::Integers, String::new(), |it| {
            it.columns().to_vec()
        });
        let (definition, intent) = (Definition::new(&table.name, schema), Intent::Insert(table.id));
        let staged =
            Load { definition, intent, token: None }.stage(coordinator, input, job).await?;
        if staged.rows() != removal.rows() {
            return Err(Status::invalid_argument("SET must give one value for each row"));
        }
        let swap = |snapshot: &Snapshot| {
            if defines.is_some() && !removal.covers(table_in(snapshot, table.id)?) {
                return Err(Status::aborted(format!(
                    "{} changed meanwhile; try again",
                    table.name
                )));
            }
            let mut edits = Vec::from_iter(removal.correction().map(|it| it.to(table.id)));
            edits.extend(staged.edits(snapshot, false)?);
            edits.extend(defines.clone().map(|it| it.to(table.id)));
            Ok((edits, ()))
        };
        Ok((coordinator.commit(swap).await?.0.version.0, staged.rows()))
    }
}
