//! The forms of `ALTER TABLE` that rewrite no rows.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::sql::sqlparser::ast::{
    AlterTable, AlterTableOperation as Operation, ColumnDef, ColumnOption, Expr, Ident,
    RenameTableNameKind, SqlOption, Value,
};
use headcount_catalog::{Amendment, Column, Correction, Edit, Snapshot, Table, TableEdit};
use headcount_proto::v1::Summary;
use itertools::Itertools;
use tonic::Status;

use super::{counted, create::arrow_types, done, ident, insert::find_column, unsupported};
use crate::{
    coordinator::Coordinator,
    correct::table_in,
    query,
    upkeep::{self, Retention},
    write::{MAX_COLUMNS, check_name, conflict, new_column},
};

const USAGE: &str = "ALTER TABLE can ADD COLUMN, DROP COLUMN, RENAME COLUMN, RENAME TO \
    and SET (retention = '90 days'), or do one ALTER COLUMN c TYPE type, or add one calculated column";

enum Change {
    Add { name: Ident, data_type: DataType, if_absent: bool },
    Drop { name: Ident, if_present: bool },
    RenameColumn { from: Ident, to: Ident },
    RenameTable(Ident),
    Retain(Option<Retention>),
}

/// All the statement's changes are one commit.
pub(super) async fn change_schema(
    coordinator: &Coordinator,
    alter: AlterTable,
) -> Result<Summary, Status> {
    let name = ident(&alter.name)?;
    let mut changes = Vec::new();
    for operation in alter.operations.clone() {
        changes.extend(Change::of(coordinator, operation).await?);
    }
    // Running loads know the table by its name, and the lock on that protects their new columns.
    let lock = coordinator.writes.name_lock(&name.value);
    let _name = match changes.iter().any(|change| matches!(change, Change::RenameTable(_))) {
        true => (Some(lock.write().await), None),
        false => (None, Some(lock.read().await)),
    };
    let (snapshot, _) = coordinator.current().await?;
    let id = match query::find_table(&snapshot, name) {
        Err(_) if alter.if_exists => {
            let message = "There is no such table";
            return Ok(done(snapshot.version, message));
        }
        found => found?.id,
    };
    let _claim = coordinator.writes.claim(id).await;
    let decide = |snapshot: &Snapshot| {
        let (mut edits, mut messages) = (Vec::new(), Vec::new());
        for change in &changes {
            let so_far = snapshot.apply(&edits).map_err(conflict)?;
            let (edit, message) = change.edit(table_in(&so_far, id)?)?;
            edits.extend(edit);
            messages.push(message);
        }
        Ok((edits, messages.join(". ")))
    };
    let (snapshot, mut message) = coordinator.commit(decide).await?;
    let mut summary = Summary { version: snapshot.version.0, ..Summary::default() };
    if changes.iter().any(|change| matches!(change, Change::Retain(Some(_))))
        && let Some((version, rows)) = upkeep::expire(coordinator, id).await?
    {
        (summary.version, summary.rows) = (version.0, rows);
        message += &format!(". Deleted {}", counted(rows));
    }
    Ok(Summary { message, ..summary })
}

impl Change {
    async fn of(coordinator: &Coordinator, operation: Operation) -> Result<Vec<Self>, Status> {
        Ok(vec![match operation {
            Operation::AddColumn { column_def, if_not_exists, column_position: None, .. } => {
                let ColumnDef { name, data_type, options } = column_def;
                if let Some(option) = options.iter().find(|it| it.option != ColumnOption::Null) {
                    return Err(unsupported(format!("columns cannot be declared {option}")));
                }
                let types = arrow_types(coordinator, Arc::default(), &[&data_type]).await?;
                Self::Add { name, data_type: types[0].clone(), if_absent: if_not_exists }
            }
            Operation::DropColumn { column_names, if_exists, .. } => {
                let drop = |name| Self::Drop { name, if_present: if_exists };
                return Ok(column_names.into_iter().map(drop).collect());
            }
            Operation::RenameColumn { old_column_name, new_column_name } => {
                Self::RenameColumn { from: old_column_name, to: new_column_name }
            }
            Operation::RenameTable {
                table_name: RenameTableNameKind::To(name) | RenameTableNameKind::As(name),
            } => Self::RenameTable(ident(&name)?.clone()),
            Operation::SetOptionsParens { options } => {
                return options.iter().map(|it| retention(it).map(Self::Retain)).collect();
            }
            _ => return Err(unsupported(USAGE)),
        }])
    }

    fn edit(&self, table: &Table) -> Result<(Option<Edit>, String), Status> {
        let (id, of) = (table.id, &table.name);
        let free = |name: &Ident, own: Option<&Column>| match table.column_named(&name.value) {
            Some(taken) if Some(taken) != own => {
                Err(Status::already_exists(format!("{of} already has a column {}", taken.name)))
            }
            _ => check_name(&name.value),
        };
        let (edit, message) = match self {
            Self::Add { name, if_absent: true, .. }
                if table.column_named(&name.value).is_some() =>
            {
                return Ok((None, format!("{of} already has a column {}", name.value)));
            }
            Self::Add { name, data_type, .. } => {
                free(name, None)?;
                if table.columns.len() >= MAX_COLUMNS {
                    return Err(unsupported(format!("a table has at most {MAX_COLUMNS} columns")));
                }
                let field = Field::new(&name.value, data_type.clone(), true);
                let column = new_column(table.next_column, &field, &table.timezone)?;
                let add = TableEdit::AddColumn(Column { pending: false, ..column });
                (Edit::Table(id, add), format!("Added column {} to {of}", name.value))
            }
            Self::Drop { name, if_present: true } if find_column(table, name).is_err() => {
                return Ok((None, format!("{of} has no column {}", name.value)));
            }
            Self::Drop { name, .. } => {
                let column = find_column(table, name)?;
                if column.id == table.key || Some(column.id) == table.time {
                    let role = if column.id == table.key { "key" } else { "time column" };
                    return Err(Status::failed_precondition(format!(
                        "{} is the {role} of {of}; CREATE TABLE … AS SELECT makes one without it",
                        column.name
                    )));
                }
                check_unused(table, Some(column))?;
                let message = format!("Dropped column {} from {of}", column.name);
                (Correction::DropColumn(column.id).to(id), message)
            }
            Self::RenameColumn { from, to } => {
                let column = find_column(table, from)?;
                free(to, Some(column))?;
                check_unused(table, Some(column))?;
                let message = format!("Renamed column {} of {of} to {}", column.name, to.value);
                let name = to.value.clone();
                (Correction::RenameColumn { column: column.id, name }.to(id), message)
            }
            Self::RenameTable(Ident { value: name, .. }) => {
                check_name(name)?;
                check_unused(table, None)?;
                let rename = Amendment::RenameTable { table: id, name: name.clone() };
                (Edit::Amend(rename), format!("Renamed table {of} to {name}"))
            }
            Self::Retain(None) => {
                (Correction::SetRetention(None).to(id), format!("{of} keeps its rows for ever"))
            }
            Self::Retain(Some(retention)) => {
                (retention.edit(table)?, format!("{of} keeps its rows for {retention}"))
            }
        };
        Ok((Some(edit), message))
    }
}

/// Refuses to take away a column or, with `None`, a table that something stored is made from.
fn check_unused(table: &Table, column: Option<&Column>) -> Result<(), Status> {
    column.map_or(Ok(()), |column| super::calculated::check_no_input(table, column))?;
    let views = table.live.views.iter();
    let users = views.filter(|view| column.is_none_or(|it| view.columns.contains(&it.id)));
    match users.map(|view| &view.name).join(", ") {
        users if users.is_empty() => Ok(()),
        users => {
            let used = column.map_or(&table.name, |column| &column.name);
            let message = format!("{used} is used by materialized view {users}: drop that first");
            Err(Status::failed_precondition(message))
        }
    }
}

/// `retention = '90 days'`, or `retention = NULL` for none.
fn retention(option: &SqlOption) -> Result<Option<Retention>, Status> {
    let value = match option {
        SqlOption::KeyValue { key, value: Expr::Value(value) }
            if key.value.eq_ignore_ascii_case("retention") =>
        {
            &value.value
        }
        _ => {
            return Err(unsupported(format!(
                "cannot set {option}: only retention = '90 days' can change; \
                 CREATE TABLE … AS SELECT makes a copy with another key, time, shards or timezone"
            )));
        }
    };
    match value {
        Value::Null => Ok(None),
        other => other.clone().into_string().unwrap_or_default().parse().map(Some),
    }
}
