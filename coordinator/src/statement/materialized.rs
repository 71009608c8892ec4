//! `CREATE`, `DROP` and `SHOW MATERIALIZED VIEW`.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use datafusion::{
    execution::SendableRecordBatchStream,
    sql::sqlparser::ast::{CreateTableOptions, CreateView, Ident, ObjectName, Statement},
};
use headcount_catalog::{Edit, LiveEdit, MaterializedView, Snapshot, Table, TableEdit, TableId};
use headcount_proto::v1::Summary;
use itertools::Itertools;
use tonic::{Code, Status};

use super::{done, dropping::drop_all, ident, show, unsupported};
use crate::{coordinator::Coordinator, query, upkeep};

const MAX_NAME_BYTES: usize = 1024;

fn edit(table: TableId, edit: LiveEdit) -> Edit {
    Edit::Table(table, TableEdit::Live(edit))
}

pub(super) async fn create(
    coordinator: &Coordinator,
    mut create: CreateView,
) -> Result<Summary, Status> {
    let is_plain = create.columns.is_empty()
        && create.cluster_by.is_empty()
        && matches!(create.options, CreateTableOptions::None)
        && create.to.is_none()
        && !(create.or_replace || create.or_alter || create.temporary || create.secure);
    if !is_plain {
        return Err(unsupported("write CREATE MATERIALIZED VIEW [IF NOT EXISTS] name AS SELECT …"));
    }
    let name = ident(&create.name)?.value.clone();
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(unsupported(format!("a name must be 1 to {MAX_NAME_BYTES} bytes long")));
    }
    let (snapshot, _lease) = coordinator.current().await?;
    if create.if_not_exists && snapshot.materialized_view(&name).is_some() {
        let message = format!("Materialized view {name} already exists");
        return Ok(done(snapshot.version, message));
    }
    if query::expand_views(&mut create.query, &snapshot)? {
        return Err(unsupported("a materialized view reads a table, not another view"));
    }
    let sql = create.query.to_string();
    let planned = coordinator.engine.plan_view(&snapshot, Statement::Query(create.query)).await?;
    let (table, columns) = (planned.table, planned.columns());
    let view = Arc::new(MaterializedView { name: name.clone(), sql, columns, stored: None });
    let define = |now: &Snapshot| {
        let is_as_planned = |(old, new): (&Arc<Table>, &Arc<Table>)| {
            old.name == new.name && new.schema().fields().starts_with(old.schema().fields())
        };
        if !snapshot.table(table).zip(now.table(table)).is_some_and(is_as_planned) {
            return Err(Status::aborted("the table changed meanwhile; try again"));
        }
        Ok((vec![edit(table, LiveEdit::CreateView(view.clone()))], ()))
    };
    coordinator.commit(define).await?;

    match upkeep::fill_view(coordinator, &name).await {
        Ok((version, groups)) => {
            let plural = if groups == 1 { "" } else { "s" };
            let message = format!("Created materialized view {name} with {groups} group{plural}");
            Ok(done(version, message))
        }
        Err(status)
            if matches!(status.code(), Code::Unavailable | Code::Aborted | Code::Unknown) =>
        {
            let cause = status.message();
            Err(Status::aborted(format!("{name} exists, and will be filled later: {cause}")))
        }
        Err(status) => {
            drop(coordinator, &[vec![Ident::new(name)].into()], true).await?;
            Err(status)
        }
    }
}

pub(super) async fn drop(
    coordinator: &Coordinator,
    names: &[ObjectName],
    if_exists: bool,
) -> Result<Summary, Status> {
    let find = |snapshot: &Snapshot, name: &Ident| {
        let missing = || Status::not_found(format!("there is no materialized view named {name}"));
        let (table, view) = snapshot.materialized_view(&name.value).ok_or_else(missing)?;
        Ok((edit(table.id, LiveEdit::DropView(view.name.clone())), view.name.clone()))
    };
    drop_all(coordinator, "materialized view", names, if_exists, find).await
}

pub(super) async fn show(
    coordinator: &Coordinator,
    snapshot: &Arc<Snapshot>,
) -> Result<SendableRecordBatchStream, Status> {
    let views = snapshot.materialized_views().sorted_by_key(|(_, view)| &view.name).collect_vec();
    let mut states = Vec::new();
    for (table, view) in &views {
        states.push(Some(match coordinator.engine.view(snapshot, table, view).await {
            Err(error) => format!("failed: {}", Status::from(error).message()),
            Ok(planned) => match (planned.failure(), planned.usable(view, snapshot)) {
                (Some(why), _) => format!("failed: {why}"),
                (None, Some(_)) => "ready".into(),
                (None, None) => "filling".into(),
            },
        }));
    }
    let stored = || views.iter().map(|(_, view)| view.stored.as_ref());
    let groups = stored().map(|it| Some(it?.groupings.iter().map(|it| it.groups).sum()));
    let bytes = stored().map(|it| Some(it?.extents().map(|it| u64::from(it.span.len)).sum()));
    let numbers = |numbers: Vec<Option<u64>>| -> ArrayRef { Arc::new(UInt64Array::from(numbers)) };
    show::rows([
        ("name", show::texts(views.iter().map(|(_, view)| Some(view.name.clone())))),
        ("table", show::texts(views.iter().map(|(table, _)| Some(table.name.clone())))),
        ("state", show::texts(states.into_iter())),
        ("groups", numbers(groups.collect())),
        ("bytes", numbers(bytes.collect())),
        ("query", show::texts(views.iter().map(|(_, view)| Some(view.sql.clone())))),
    ])
}
