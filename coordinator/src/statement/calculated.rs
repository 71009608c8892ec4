//! `ALTER TABLE … ADD COLUMN … GENERATED ALWAYS AS`.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::sql::sqlparser::ast::{
    self, AlterTable, AlterTableOperation, ColumnDef, ColumnOption, ColumnOptionDef, Expr, Ident,
};
use headcount_catalog::{Calculation, Column, Correction, Snapshot, Table};
use headcount_proto::v1::Summary;
use headcount_segment::{column_type, sql_name};
use itertools::Itertools;
use tonic::Status;

use super::{
    counted,
    create::arrow_types,
    done, ident, unsupported,
    update::{Reload, unchanged},
};
use crate::{
    coordinator::Coordinator,
    correct::{Selection, table_in},
    query,
};

pub(super) struct NewColumn {
    name: Ident,
    declared: Option<ast::DataType>,
    expr: Expr,
    if_absent: bool,
}

impl NewColumn {
    /// The calculated column that `alter` adds, if that is all that it does.
    pub fn of(alter: &AlterTable) -> Option<Self> {
        let [
            AlterTableOperation::AddColumn {
                column_def: ColumnDef { name, data_type, options },
                if_not_exists,
                column_position: None,
                ..
            },
        ] = alter.operations.as_slice()
        else {
            return None;
        };
        let [ColumnOptionDef { option: ColumnOption::Generated { generation_expr, .. }, .. }] =
            options.as_slice()
        else {
            return None;
        };
        let declared = Some(data_type.clone()).filter(|it| it.to_string() != query::NO_TYPE);
        let expr = generation_expr.clone()?;
        Some(Self { name: name.clone(), declared, expr, if_absent: *if_not_exists })
    }
}

/// Every row is loaded again with its value, and loads wait so that none is missed.
pub(super) async fn add_column(
    coordinator: &Arc<Coordinator>,
    alter: &AlterTable,
    new: NewColumn,
) -> Result<Summary, Status> {
    let name = ident(&alter.name)?;
    let _alone = coordinator.writes.name_lock(&name.value).write_owned().await;
    let (snapshot, _) = coordinator.current().await?;
    let nothing = |message| Ok(done(snapshot.version, message));
    let id = match query::find_table(&snapshot, name) {
        Err(_) if alter.if_exists => return nothing("There is no such table".into()),
        found => found?.id,
    };
    let _claim = coordinator.writes.claim(id).await;
    let (snapshot, _lease) = coordinator.current().await?;
    let table = table_in(&snapshot, id)?;
    if let Some(taken) = table.column_named(&new.name.value) {
        let message = format!("{} already has a column {}", table.name, taken.name);
        return if new.if_absent { nothing(message) } else { Err(Status::already_exists(message)) };
    }
    let (calculation, data_type) = define(coordinator, &snapshot, table, &new).await?;

    let job = coordinator.jobs.start("backfill", &table.name);
    let field = Arc::new(Field::new(&new.name.value, data_type.clone(), true));
    let fields = table.schema().fields().iter().cloned().chain([field]).collect_vec();
    let reload = Reload {
        selection: Selection::all(&table.name)?,
        schema: Arc::new(Schema::new(fields)),
        values: table.visible_columns().map(unchanged).chain([new.expr]).collect(),
        defines: Some(Correction::Calculate(calculation)),
    };
    let outcome = reload.run(coordinator, &snapshot, table, &job).await;
    let (version, rows) = job.finish(outcome)?;
    let (column, data_type) = (new.name.value, sql_name(&data_type));
    let message = format!(
        "Added {data_type} column {column} to {}, and filled {}",
        table.name,
        counted(rows)
    );
    Ok(Summary { rows, version, message })
}

async fn define(
    coordinator: &Coordinator,
    snapshot: &Arc<Snapshot>,
    table: &Table,
    new: &NewColumn,
) -> Result<(Calculation, DataType), Status> {
    let sql = query::storable(&new.expr, |sql| {
        Selection::parse(&table.name, sql).ok().and_then(|selection| selection.condition)
    })?;
    let planned = coordinator.engine.calculate(snapshot.clone(), table, &[&sql]).await?;
    let inputs = planned.inputs.iter().filter_map(|id| table.column(*id)).collect_vec();
    if let Some(Column { name, .. }) = inputs.iter().find(|it| table.calculation(it).is_some()) {
        return Err(unsupported(format!("{name} is calculated too: repeat its expression")));
    }
    let data_type = match &new.declared {
        Some(declared) => arrow_types(coordinator, snapshot.clone(), &[declared]).await?.remove(0),
        None => planned.types[0].clone(),
    };
    let stored = column_type(&data_type, &table.timezone);
    let stored = stored
        .ok_or_else(|| unsupported(format!("a table cannot hold {}", sql_name(&data_type))))?;
    let inputs = inputs.iter().map(|column| column.name.clone()).collect();
    Ok((Calculation { column: new.name.value.clone(), sql, inputs }, stored))
}

/// Refuses to give a calculated column a value.
pub(super) fn check_settable(table: &Table, column: &Column) -> Result<(), Status> {
    match table.calculation(column) {
        Some(_) => Err(unsupported(format!("{} is calculated, and cannot be set", column.name))),
        None => Ok(()),
    }
}

/// Refuses to drop, rename or retype what a calculated column is made from.
pub(super) fn check_no_input(table: &Table, column: &Column) -> Result<(), Status> {
    let mut users = table.custody.calculations.iter();
    users.find(|it| it.inputs.contains(&column.name)).map_or(Ok(()), |user| {
        let (input, user) = (&column.name, &user.column);
        let message = format!("{input} is used by calculated column {user}: drop that first");
        Err(Status::failed_precondition(message))
    })
}
