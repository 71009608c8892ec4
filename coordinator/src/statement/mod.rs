//! The one way in for SQL, whichever interface it came by.

mod alter;
mod calculated;
mod cancel;
mod create;
mod delete;
mod describe;
mod dropping;
mod insert;
mod materialized;
mod parameters;
mod plain_views;
pub(crate) mod rows;
mod schema;
mod settings;
mod show;
mod update;

use std::{sync::Arc, time::Instant};

use datafusion::{
    execution::SendableRecordBatchStream,
    physical_plan::stream::RecordBatchStreamAdapter,
    sql::sqlparser::ast::{Ident, ObjectName, ObjectType, Statement},
};
use futures::StreamExt;
use headcount_catalog::Version;
use headcount_proto::v1::{QueryRequest, Summary, query_response::Part};
use headcount_transport::Access;
use tonic::Status;

use crate::{
    coordinator::Coordinator,
    query, query_id,
    write::{Leader, Origin, Route},
};

pub(crate) enum Outcome {
    /// Dropping the stream stops the work.
    Rows {
        batches: SendableRecordBatchStream,
        version: Version,
    },
    Done(Summary),
}

/// Logs a statement when its last row has gone, or it fails or is cancelled.
struct Timer {
    coordinator: Arc<Coordinator>,
    query_id: String,
    sql: String,
    began: Instant,
}

impl Drop for Timer {
    fn drop(&mut self) {
        let (elapsed, query_id, sql) = (self.began.elapsed(), &self.query_id, &self.sql);
        let seconds = elapsed.as_secs_f64();
        if elapsed >= self.coordinator.tuning.slow_query {
            tracing::warn!(target: "headcount::slow", query_id, seconds, sql, "slow statement");
        } else {
            tracing::debug!(query_id, seconds, sql, "statement");
        }
    }
}

const LOGGED_SQL_CHARS: usize = 2000;

/// The log outlives an erasure, so it must not say whom that was for.
fn loggable(sql: &str, parsed: Option<&Statement>) -> String {
    let erases = match parsed {
        Some(statement) => matches!(statement, Statement::Delete(it) if query::is_erasure(it)),
        None => sql.to_uppercase().contains("ERASE"),
    };
    if erases { "ERASE …".into() } else { sql.chars().take(LOGGED_SQL_CHARS).collect() }
}

impl Coordinator {
    pub async fn execute(
        self: &Arc<Self>,
        request: QueryRequest,
        access: Access,
        origin: Origin,
    ) -> Result<Outcome, Status> {
        let id = query_id::fresh();
        let statement =
            query_id::scope(id.clone(), Box::pin(self.dispatch(request, access, origin)));
        self.queries.track(id, statement).await
    }

    async fn dispatch(
        self: &Arc<Self>,
        request: QueryRequest,
        access: Access,
        origin: Origin,
    ) -> Result<Outcome, Status> {
        let parsed = query::parse(&request.sql);
        let sql = loggable(&request.sql, parsed.as_ref().ok());
        let query_id = query_id::current();
        self.queries.describe(&query_id, &sql);
        let timer = Timer { coordinator: self.clone(), query_id, sql, began: Instant::now() };
        let mut statement = parsed?;
        parameters::bind(&mut statement, &request)?;
        let mut settings = settings::replay(&request.settings)?;
        if let Statement::Set(set) = &statement {
            let message = settings::apply(set, &mut settings)?;
            return Ok(Outcome::Done(done(self.log.head().version, message)));
        }
        if let Statement::Kill { modifier, id } = statement {
            access.require_write()?;
            return cancel::cancel(self, (modifier, id), request, origin).await.map(Outcome::Done);
        }
        let writes = matches!(
            statement,
            Statement::CreateTable(_)
                | Statement::CreateView(_)
                | Statement::Insert(_)
                | Statement::Delete(_)
                | Statement::Update(_)
                | Statement::Truncate(_)
                | Statement::AlterTable(_)
                | Statement::Drop { .. }
        );
        if writes {
            access.require_write()?;
            let summary = match self.route(origin).await? {
                Route::Here => self.write(statement, &request).await,
                Route::Leader(leader) => forward(*leader, request).await.map_err(Leader::failure),
            };
            return summary.map(Outcome::Done);
        }

        let permit = self.admission.admit().await?;
        let (snapshot, lease) = self.current().await?;
        let version = snapshot.version;
        let batches = match statement {
            Statement::ShowTables { show_options, .. } if show_options.to_string().is_empty() => {
                show::tables(&snapshot)?
            }
            Statement::ShowViews { materialized: false, .. } => plain_views::show(&snapshot)?,
            Statement::ExplainTable { table_name, .. }
                if snapshot.view(&ident(&table_name)?.value).is_some() =>
            {
                plain_views::describe(&self.view_schema(&snapshot, &ident(&table_name)?.value)?)?
            }
            Statement::ExplainTable { table_name, .. } => {
                show::columns(&*query::find_table(&snapshot, ident(&table_name)?)?)?
            }
            Statement::ShowViews { materialized: true, show_options, .. }
                if show_options.to_string().is_empty() =>
            {
                materialized::show(self, &snapshot).await?
            }
            statement => self.engine.run_with(snapshot, statement, settings).await?,
        };
        let (schema, held) = (batches.schema(), (permit, lease, timer));
        let batches = batches.inspect(move |_| _ = &held);
        Ok(Outcome::Rows {
            batches: Box::pin(RecordBatchStreamAdapter::new(schema, batches)),
            version,
        })
    }

    async fn write(
        self: &Arc<Self>,
        statement: Statement,
        request: &QueryRequest,
    ) -> Result<Summary, Status> {
        let _permit = self.write_admission.admit().await?;
        match statement {
            Statement::CreateTable(create) => create::create_table(self, create).await,
            Statement::Insert(insert) => insert::insert(self, insert, request).await,
            Statement::Delete(delete) => delete::delete(self, delete).await,
            Statement::Truncate(truncate) => delete::truncate(self, truncate).await,
            Statement::Update(update) => update::update(self, update).await,
            Statement::CreateView(create) if create.materialized => {
                materialized::create(self, create).await
            }
            Statement::Drop {
                object_type: ObjectType::MaterializedView, names, if_exists, ..
            } => materialized::drop(self, &names, if_exists).await,
            Statement::CreateView(view) if !view.materialized => {
                plain_views::create(self, view).await
            }
            Statement::Drop { object_type: ObjectType::View, names, if_exists, .. } => {
                plain_views::drop(self, &names, if_exists).await
            }
            Statement::AlterTable(alter) => alter::alter_table(self, alter).await,
            Statement::Drop { object_type: ObjectType::Table, names, if_exists, .. } => {
                create::drop_tables(self, &names, if_exists).await
            }
            _ => Err(unsupported("DROP takes only tables and views")),
        }
    }
}

async fn forward(mut leader: Leader, request: QueryRequest) -> Result<Summary, Status> {
    let mut replies = leader.client.query(Leader::request(request)).await?.into_inner();
    while let Some(reply) = replies.message().await? {
        if let Some(Part::Summary(summary)) = reply.part {
            return Ok(summary);
        }
    }
    Err(Status::unknown("the leader's reply has no summary"))
}

/// The summary of a statement that touches no rows.
fn done(version: Version, message: impl Into<String>) -> Summary {
    Summary { rows: 0, version: version.0, message: message.into() }
}

fn unsupported(message: impl Into<String>) -> Status {
    Status::invalid_argument(message)
}

fn ident(name: &ObjectName) -> Result<&Ident, Status> {
    let only = if let [part] = name.0.as_slice() { part.as_ident() } else { None };
    only.ok_or_else(|| unsupported(format!("{name} has a dot in it: put it in double quotes")))
}

/// Whether `ident` names `name`: exactly if it is quoted, and in any case if not.
fn names(ident: &Ident, name: &str) -> bool {
    match ident.quote_style {
        Some(_) => ident.value == name,
        None => headcount_catalog::same_name(&ident.value, name),
    }
}

fn counted(rows: u64) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}
