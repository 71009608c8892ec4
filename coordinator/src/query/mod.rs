//! Queries. DataFusion plans and finishes them, and the workers do all that lies between.

mod calculate;
mod describe;
mod dictionaries;
mod error;
mod explain;
mod matching;
mod planner;
mod scatter;
mod set_comparisons;
mod spill;
mod standing;
mod subqueries;
mod syntax;
mod tables;
mod views;

use std::sync::{Arc, OnceLock, Weak};

use arrow::datatypes::{Field, Schema};
use datafusion::{
    error::Result,
    execution::{
        SendableRecordBatchStream, SessionState, context::SQLOptions,
        runtime_env::RuntimeEnvBuilder,
    },
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder},
    physical_plan::stream::RecordBatchStreamAdapter,
    sql::{parser, sqlparser::ast::Statement},
};
use futures::StreamExt;
use headcount_catalog::{Log, Snapshot};
use headcount_plan::{
    Session, Sessions, conform,
    functions::{Algebra, Functions, element_type, is_sketch},
};

pub use self::standing::{Planned, Progress, offload};
pub use self::syntax::{NO_TYPE, quoted, storable};
pub use self::views::{View, expand_views};
pub use self::{describe::ParameterTypes, error::QueryError, syntax::parse, tables::find_table};
use self::{dictionaries::NewestDictionaries, planner::Planner, scatter::Scan, syntax::Headings};
pub use self::{matching::Condition, syntax::is_erasure, tables::sources};
use crate::{cluster::Workers, coordinator::Coordinator};

pub struct Engine {
    workers: Arc<Workers>,
    sessions: Sessions,
    dictionaries: Arc<NewestDictionaries>,
    /// What the system tables describe.
    coordinator: OnceLock<Weak<Coordinator>>,
    services: Arc<standing::Services>,
    views: views::Views,
}

/// What `SET` changes.
#[derive(Clone, Copy)]
pub struct Settings {
    pub use_views: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { use_views: true }
    }
}

/// One statement on its way through the engine.
struct Query<'e> {
    engine: &'e Engine,
    id: String,
    snapshot: Arc<Snapshot>,
    timezone: String,
    session: Arc<Session>,
    /// The session's state, with this query's tables and its `now()`.
    state: SessionState,
    /// What it has asked of the workers.
    scans: Vec<Arc<Scan>>,
    /// For `EXPLAIN`: what it does without them.
    notes: Option<Vec<String>>,
    sources: standing::Sources,
}

impl Engine {
    pub fn new(log: Arc<Log>, workers: Arc<Workers>, memory_bytes: u64) -> Self {
        let dictionaries = Arc::new(NewestDictionaries::new(log.store().clone(), memory_bytes / 8));
        let pool = Arc::new(spill::SpillingPool::new(memory_bytes as usize / 5 * 2));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool).build_arc();
        let functions = Functions::new(Algebra(Some(dictionaries.clone())));
        let sessions = Sessions::new(functions, runtime.expect("a runtime needs no I/O to build"));
        let services = standing::Services::new(log, workers.clone(), memory_bytes / 5 * 2);
        Self {
            coordinator: OnceLock::new(),
            workers,
            sessions,
            dictionaries,
            services,
            views: Default::default(),
        }
    }

    /// Runs a query, or explains one. Dropping the stream stops the work on every worker.
    pub async fn run(
        &self,
        snapshot: Arc<Snapshot>,
        statement: Statement,
    ) -> Result<SendableRecordBatchStream, QueryError> {
        self.run_with(snapshot, statement, Settings::default()).await
    }

    pub async fn run_with(
        &self,
        snapshot: Arc<Snapshot>,
        statement: Statement,
        settings: Settings,
    ) -> Result<SendableRecordBatchStream, QueryError> {
        let (statement, explain) = explain::unwrap(statement);
        let (mut query, plan, headings) = self.prepare(snapshot, statement).await?;
        query.notes = explain.map(|_| Vec::new());
        let plan = presentable(plan, self.sessions.functions())?;
        let plan = match settings.use_views {
            true => Box::pin(query.distribute_with_views(plan)).await?,
            false => query.distribute(plan).await?,
        };
        if let Some(explain) = explain {
            return Ok(explain.run(&query, &plan).await?);
        }
        let batches = query.execute(&plan).await?;
        let heading = |field: &Arc<Field>| {
            Field::new(headings.of(field.name()), field.data_type().clone(), true)
        };
        let schema = Arc::new(Schema::new(
            batches.schema().fields().iter().map(heading).collect::<Vec<_>>(),
        ));
        let renamed = schema.clone();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            schema,
            batches.map(move |batch| conform(&batch?, &renamed)),
        )))
    }

    pub(crate) fn attach(&self, coordinator: Weak<Coordinator>) {
        self.coordinator.get_or_init(|| coordinator);
    }

    /// Drops from memory the values that `snapshot` does not have.
    pub fn forget_all_but(&self, snapshot: &Arc<Snapshot>) {
        self.dictionaries.forget_all_but(snapshot);
        self.views.forget_all_but(snapshot);
    }

    async fn prepare(
        &self,
        snapshot: Arc<Snapshot>,
        statement: Statement,
    ) -> Result<(Query<'_>, LogicalPlan, Headings), QueryError> {
        let Statement::Query(mut select) = statement else {
            return Err(QueryError::unsupported(&statement));
        };
        self.dictionaries.advance(&snapshot);
        expand_views(&mut select, &snapshot)?;
        let tables = tables::named_in(&select, &snapshot)?;
        let headings = syntax::normalize(&mut select, &tables)?;
        let timezone = tables.first().map_or("UTC", |table| &table.timezone).to_owned();
        let session = self.sessions.get(&timezone);
        let mut state = session.state.clone();
        state.mark_start_execution();
        let coordinator = self.coordinator.get().cloned().unwrap_or_default();
        tables::register(
            &mut state,
            &tables,
            crate::system::provider(coordinator, snapshot.clone()),
        )?;

        let statement = parser::Statement::Statement(Box::new(Statement::Query(select)));
        let plan =
            state.statement_to_plan(statement).await.map_err(|error| headings.explain(error))?;
        let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false);
        read_only.with_allow_statements(false).verify_plan(&plan)?;
        set_comparisons::refuse(&plan)?;
        let id = crate::query_id::current();
        let query = Query {
            engine: self,
            id,
            snapshot,
            timezone,
            session,
            state,
            scans: Vec::new(),
            notes: None,
            sources: Default::default(),
        };
        Ok((query, plan, headings))
    }
}

impl Query<'_> {
    /// The plan that is left for the coordinator, over scans that the workers run.
    async fn distribute(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = subqueries::evaluate(self, plan).await?;
        let plan = self.state.optimize(&plan)?;
        Planner::new(self).distribute(plan)
    }

    async fn execute(&self, plan: &LogicalPlan) -> Result<SendableRecordBatchStream> {
        spill::execute(plan, &self.state, self.session.context.clone()).await
    }
}

/// Codes mean nothing outside: a set leaves as its members, and a sketch as DataSketches bytes.
fn presentable(plan: LogicalPlan, functions: &Functions) -> Result<LogicalPlan> {
    let export = |field: &Field| match field.data_type() {
        set if element_type(set).is_some() => Some("bitmap_to_array"),
        sketch => is_sketch(sketch).then_some("hll_to_bytes"),
    };
    if plan.schema().fields().iter().all(|field| export(field).is_none()) {
        return Ok(plan);
    }
    let columns = plan.schema().iter().map(|(table, field)| match export(field) {
        Some(function) => functions.call(function, vec![(table, field).into()]).alias(field.name()),
        None => Expr::from((table, field)),
    });
    let columns: Vec<_> = columns.collect();
    LogicalPlanBuilder::new(plan).project(columns)?.build()
}
