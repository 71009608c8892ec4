//! A query that is planned to be answered again and again.

use std::sync::Arc;

use arrow::{
    array::RecordBatch,
    compute::concat_batches,
    datatypes::{Field, Schema, SchemaRef},
};
use datafusion::{
    common::tree_node::{TreeNode, TreeNodeRecursion},
    datasource::source_as_provider,
    error::{DataFusionError, Result},
    execution::{SessionState, TaskContext, memory_pool::MemoryReservation},
    logical_expr::{Expr, LogicalPlan, Volatility},
    sql::sqlparser::ast::Statement,
};
use futures::TryStreamExt;
use headcount_catalog::{Snapshot, Table};
use headcount_plan::conform;
use parking_lot::Mutex;

use super::{At, Own, Sources, Standing, key, state::last_change};
use crate::query::{Engine, QueryError, presentable, spill, tables::StoredTable};

pub struct Planned {
    plan: LogicalPlan,
    state: SessionState,
    context: Arc<TaskContext>,
    schema: SchemaRef,
    at: At,
    pub(in crate::query) standings: Vec<Arc<Standing>>,
    pub(in crate::query) reads: Reads,
    /// Whether it reads rows that no standing grouping holds.
    pub(in crate::query) scans: bool,
    /// The columns that identify a row.
    pub key: Vec<usize>,
}

/// What a query's answer depends on.
#[derive(Default)]
pub(in crate::query) struct Reads {
    pub tables: Vec<Arc<Table>>,
    /// Its value becomes part of the plan.
    pub scalar_subquery: bool,
    /// The time, or a system table.
    pub clock: bool,
    pub chance: bool,
}

/// What became of a plan when it was moved to a later version.
#[derive(PartialEq)]
pub enum Progress {
    /// Its answer is as it was.
    Same,
    /// It must be run for its answer.
    Folded,
    /// It must be planned again.
    Stale,
}

impl Engine {
    /// `earlier` is a plan of the same statement, whose work is kept where it still serves.
    pub async fn plan_standing(
        &self,
        snapshot: Arc<Snapshot>,
        statement: Statement,
        earlier: Option<Planned>,
    ) -> Result<Planned, QueryError> {
        let earlier = earlier.map(|earlier| earlier.standings).unwrap_or_default();
        self.plan_own(snapshot, statement, earlier, false).await
    }

    pub(in crate::query) async fn plan_own(
        &self,
        snapshot: Arc<Snapshot>,
        statement: Statement,
        earlier: Vec<Arc<Standing>>,
        is_view: bool,
    ) -> Result<Planned, QueryError> {
        let at = Arc::new(Mutex::new(snapshot.clone()));
        let (mut query, plan, headings) = self.prepare(snapshot, statement).await?;
        query.sources = Sources::Own(Own { at: at.clone(), earlier, made: Vec::new(), is_view });
        let (key, reads) = (key::of(&plan), Reads::of(&plan)?);
        let plan = query.distribute(presentable(plan, self.sessions.functions())?).await?;
        let fields = plan.schema().fields().iter();
        let fields =
            fields.map(|it| Field::new(headings.of(it.name()), it.data_type().clone(), true));
        Ok(Planned {
            schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
            context: query.session.context.clone(),
            standings: if let Sources::Own(own) = query.sources { own.made } else { Vec::new() },
            scans: !query.scans.is_empty(),
            state: query.state,
            plan,
            at,
            reads,
            key,
        })
    }

    /// Memory that subscriptions and views share.
    pub fn standing_memory(&self) -> MemoryReservation {
        self.services.reservation()
    }
}

impl Planned {
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.schema.fields().iter().map(|field| field.name().as_str())
    }

    pub fn follows_clock(&self) -> bool {
        self.reads.clock
    }

    /// Moves on to `snapshot`, over commits that only added to the store.
    pub async fn advance(&mut self, snapshot: &Arc<Snapshot>) -> Result<Progress, QueryError> {
        let mut written = false;
        for known in &mut self.reads.tables {
            let same_columns = |it: &&Arc<Table>| it.schema() == known.schema();
            let Some(table) = snapshot.table(known.id).filter(same_columns) else {
                return Ok(Progress::Stale);
            };
            written |= last_change(table) != last_change(known);
            *known = table.clone();
        }
        let Reads { scalar_subquery, clock, chance, .. } = self.reads;
        if written && (self.scans || scalar_subquery || clock || chance) {
            return Ok(Progress::Stale);
        }
        *self.at.lock() = snapshot.clone();
        let mut progress = Progress::Same;
        for standing in &self.standings {
            if standing.advance(snapshot).await? && written {
                progress = Progress::Folded;
            }
        }
        Ok(progress)
    }

    /// The whole answer, for which `memory` grows.
    pub async fn run(&self, memory: &MemoryReservation) -> Result<RecordBatch, QueryError> {
        let mut stream = spill::execute(&self.plan, &self.state, self.context.clone()).await?;
        let mut batches = Vec::new();
        while let Some(batch) = stream.try_next().await? {
            let sizes = batch.columns().iter().map(|it| it.to_data().get_slice_memory_size());
            memory.try_grow(sizes.flatten().sum())?;
            batches.push(conform(&batch, &self.schema)?);
        }
        Ok(concat_batches(&self.schema, &batches).map_err(DataFusionError::from)?)
    }
}

impl Reads {
    pub fn of(plan: &LogicalPlan) -> Result<Self> {
        let mut reads = Self::default();
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                let provider = source_as_provider(&scan.source).ok();
                match provider.as_ref().and_then(|it| it.downcast_ref::<StoredTable>()) {
                    Some(stored) => reads.tables.push(stored.table.clone()),
                    None => reads.clock |= scan.table_name.schema() == Some(crate::system::SCHEMA),
                }
            }
            node.apply_expressions(|expr| expr.apply(|expr| Ok(reads.note(expr))))
        })?;
        Ok(reads)
    }

    fn note(&mut self, expr: &Expr) -> TreeNodeRecursion {
        match expr {
            Expr::ScalarSubquery(_) => self.scalar_subquery = true,
            Expr::ScalarFunction(call) => match call.func.signature().volatility {
                Volatility::Immutable => {}
                Volatility::Stable => self.clock |= call.args.is_empty(),
                Volatility::Volatile => self.chance = true,
            },
            _ => {}
        }
        TreeNodeRecursion::Continue
    }
}
