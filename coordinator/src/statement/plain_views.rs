//! `CREATE VIEW`, `DROP VIEW` and `SHOW VIEWS`. A view is its text, which each query plans anew.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::{
    execution::SendableRecordBatchStream,
    sql::sqlparser::ast::{CreateTableOptions, CreateView, Ident, ObjectName, Statement},
};
use futures::FutureExt;
use headcount_catalog::{
    Amendment, Correction, Edit, LiveEdit, Snapshot, TableEdit, View, same_name,
};
use headcount_proto::v1::Summary;
use headcount_segment::sql_name;
use itertools::Itertools;
use tonic::Status;

use super::{
    done,
    dropping::drop_all,
    ident,
    show::{rows, texts},
    unsupported,
};
use crate::{
    coordinator::Coordinator,
    query::{self, quoted},
    write::{check_name, conflict},
};

pub(super) async fn create(
    coordinator: &Coordinator,
    create: CreateView,
) -> Result<Summary, Status> {
    let CreateView {
        name,
        columns,
        query,
        or_replace,
        if_not_exists,
        options: CreateTableOptions::None,
        temporary: false,
        secure: false,
        or_alter: false,
        to: None,
        params: None,
        ..
    } = create
    else {
        return Err(unsupported("write CREATE [OR REPLACE] VIEW name [(columns)] AS SELECT …"));
    };
    let name = ident(&name)?.value.clone();
    check_name(&name)?;
    let mut sql = query::storable(&Statement::Query(query), |sql| query::parse(sql).ok())?;
    if !columns.is_empty() {
        let columns = columns.iter().map(|column| quoted(&column.name.value)).join(", ");
        sql = format!("SELECT * FROM ({sql}) AS {} ({columns})", quoted(&name));
    }
    let view = Arc::new(View { name: name.clone(), sql });
    coordinator.current().await?;
    let decide = |snapshot: &Snapshot| {
        let mut edits = Vec::new();
        match snapshot.view(&name) {
            Some(_) if if_not_exists => return Ok((edits, format!("View {name} already exists"))),
            Some(_) if or_replace => edits.push(Edit::Amend(Amendment::DropView(name.clone()))),
            _ => {}
        }
        edits.push(Edit::Amend(Amendment::CreateView(view.clone())));
        let after = Arc::new(snapshot.apply(&edits).map_err(conflict)?);
        coordinator.view_schema(&after, &name)?;
        Ok((edits, format!("Created view {name}")))
    };
    let (snapshot, message) = coordinator.commit(decide).await?;
    Ok(done(snapshot.version, message))
}

pub(super) async fn drop(
    coordinator: &Coordinator,
    names: &[ObjectName],
    if_exists: bool,
) -> Result<Summary, Status> {
    let find = |snapshot: &Snapshot, name: &Ident| {
        let missing = || Status::not_found(format!("there is no plain view named {name}"));
        let name = &snapshot.view(&name.value).ok_or_else(missing)?.name;
        Ok((Edit::Amend(Amendment::DropView(name.clone())), name.clone()))
    };
    drop_all(coordinator, "view", names, if_exists, find).await
}

pub(super) fn show(snapshot: &Snapshot) -> Result<SendableRecordBatchStream, Status> {
    let views = snapshot.views.iter().sorted_by_key(|view| &view.name);
    rows([
        ("name", texts(views.clone().map(|view| Some(view.name.clone())))),
        ("sql", texts(views.map(|view| Some(view.sql.clone())))),
    ])
}

pub(super) fn describe(schema: &Schema) -> Result<SendableRecordBatchStream, Status> {
    let fields = schema.fields().iter();
    rows([
        ("column", texts(fields.clone().map(|field| Some(field.name().clone())))),
        ("type", texts(fields.map(|field| Some(sql_name(field.data_type()))))),
    ])
}

impl Coordinator {
    /// Refuses edits after which a view would fail, or would lack one of its columns.
    pub fn check_views_survive(&self, before: &Snapshot, edits: &[Edit]) -> Result<(), Status> {
        if before.views.is_empty() || !edits.iter().any(takes_a_name_away) {
            return Ok(());
        }
        let after = Arc::new(before.apply(edits).map_err(conflict)?);
        let before = Arc::new(before.clone());
        let breaks = |view: &&Arc<View>| {
            let Ok(old) = self.view_schema(&before, &view.name) else { return false };
            let new = self.view_schema(&after, &view.name).unwrap_or_else(|_| Schema::empty());
            let is_kept = |name| new.fields().iter().any(|field| same_name(field.name(), name));
            !old.fields().iter().all(|field| is_kept(field.name()))
        };
        let unchanged = after.views.iter().filter(|view| before.views.contains(view));
        match unchanged.filter(breaks).map(|view| &view.name).join(", ") {
            broken if broken.is_empty() => Ok(()),
            broken => Err(Status::failed_precondition(format!(
                "this would break view {broken}: drop or replace that first"
            ))),
        }
    }

    /// Planning reads nothing, so it never waits, and can be done while a commit is decided.
    pub(super) fn view_schema(
        &self,
        snapshot: &Arc<Snapshot>,
        name: &str,
    ) -> Result<Schema, Status> {
        let select = query::parse(&format!("SELECT * FROM {}", quoted(name)))?;
        let described = self.engine.describe(snapshot.clone(), select).now_or_never();
        Ok(described.ok_or_else(|| Status::internal("planning a view had to wait"))??.0)
    }
}

fn takes_a_name_away(edit: &Edit) -> bool {
    matches!(
        edit,
        Edit::DropTable(_)
            | Edit::Amend(Amendment::RenameTable { .. } | Amendment::DropView(_))
            | Edit::Table(
                _,
                TableEdit::Live(LiveEdit::DropView(_))
                    | TableEdit::Correct(
                        Correction::RenameColumn { .. } | Correction::DropColumn(_)
                    )
            )
    )
}
