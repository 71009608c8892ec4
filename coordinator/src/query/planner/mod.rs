//! Replaces all that the workers can do in a plan by scans. What is left runs on the coordinator.

mod grouping_sets;
mod joins;
mod measures;
mod partials;
mod passes;
mod relation;
mod removal;
mod set_counts;
mod shards;
mod standing;
mod tuple_counts;

use std::sync::Arc;

use arrow::datatypes::DataType;
use bytes::Bytes;
use datafusion::{
    catalog::streaming::StreamingTable,
    common::{
        DFSchema,
        tree_node::{Transformed, TransformedResult, TreeNode},
    },
    datasource::provider_as_source,
    error::{DataFusionError, Result},
    logical_expr::{
        Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Projection, utils::split_conjunction,
    },
    physical_plan::streaming::PartitionStream,
};
use headcount_catalog::{Snapshot, Table};
use headcount_plan::{Fragment, column, functions::Functions, schema_of};
use headcount_proto::internal::ScanRequest;
use headcount_scan::Plan;

use self::relation::Relation;
use super::{
    Query,
    scatter::{Scan, ScanStream},
    standing::Sources,
};

pub(super) struct Planner<'q, 'e> {
    query: &'q mut Query<'e>,
    functions: &'e Functions,
}

/// A fragment, and what the planner knows of it.
struct Work<'r> {
    relation: &'r Relation,
    plan: Plan,
    types: Vec<DataType>,
    /// The part of the query that it does, and a line on each of its measures.
    replaces: &'r LogicalPlan,
    methods: Vec<String>,
    distinct_measures: usize,
}

impl<'q, 'e> Planner<'q, 'e> {
    pub fn new(query: &'q mut Query<'e>) -> Self {
        Self { functions: query.engine.sessions.functions(), query }
    }

    pub fn distribute(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if let Some(relation) = Relation::of(&plan, self.functions) {
            return self.rows(&relation, &plan);
        }
        let plan = match plan {
            LogicalPlan::Aggregate(ref aggregate) => {
                if let Some(union) = grouping_sets::expand(aggregate, self.functions)? {
                    return self.distribute(union);
                }
                if !matches!(self.query.sources, Sources::Own(_))
                    && let Some(sum) = tuple_counts::rewrite(aggregate, self.functions)?
                {
                    return self.distribute(sum);
                }
                if let Some(merged) = self.partials(aggregate, &plan)? {
                    return Ok(merged);
                }
                if let Some(sets) = set_counts::rewrite(aggregate, self.functions)? {
                    self.note(|| {
                        "On the coordinator: the scans' sets are combined and counted".into()
                    });
                    return self.distribute(sets);
                }
                for measure in &aggregate.aggr_expr {
                    self.note(|| {
                        format!(
                            "On the coordinator: {}, over the rows it is sent",
                            measure.human_display()
                        )
                    });
                }
                plan
            }
            LogicalPlan::Filter(_) | LogicalPlan::Join(_) => self.thin_inputs(plan)?,
            other => other,
        };
        let mut distribute = |plan| self.distribute(plan).map(Transformed::yes);
        let plan = plan.map_children(&mut distribute)?.data;
        plan.map_subqueries(|subquery| subquery.map_children(&mut distribute))
            .data()?
            .recompute_schema()
    }

    /// For a filter or a join that stays on the coordinator, has the workers send fewer rows.
    fn thin_inputs(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        match plan {
            LogicalPlan::Filter(mut filter) => {
                let Some(relation) = Relation::of(&filter.input, self.functions) else {
                    return Ok(LogicalPlan::Filter(filter));
                };
                let travels = |test: &&Expr| {
                    relation.bind(test, filter.input.schema(), self.functions).is_some()
                };
                let early = split_conjunction(&filter.predicate).into_iter().filter(travels);
                if let Some(early) =
                    early.filter(|test| !test.is_volatile()).cloned().reduce(Expr::and)
                {
                    filter.input =
                        Arc::new(LogicalPlanBuilder::from(filter.input).filter(early)?.build()?);
                }
                Ok(LogicalPlan::Filter(filter))
            }
            LogicalPlan::Join(mut join) => {
                let only_asks = matches!(
                    join.join_type,
                    JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark
                );
                let columns = join.right.schema().columns();
                if only_asks
                    && !columns.is_empty()
                    && Relation::of(&join.right, self.functions).is_some()
                {
                    let columns = columns.into_iter().map(Expr::Column);
                    let distinct =
                        LogicalPlanBuilder::from(join.right).aggregate(columns, [] as [Expr; 0]);
                    join.right = Arc::new(distinct?.build()?);
                }
                Ok(LogicalPlan::Join(join))
            }
            other => Ok(other),
        }
    }

    /// A scan that sends the relation's rows, which stands in for `plan`.
    fn rows(&mut self, relation: &Relation, plan: &LogicalPlan) -> Result<LogicalPlan> {
        let projection = relation.projection(&relation.outputs)?;
        let types = plan.schema().fields().iter().map(|field| field.data_type().clone()).collect();
        let method = match projection.select.source.is_per_key() {
            true => "The workers send the resulting rows",
            false => "Plain scan: the workers send the matching rows",
        };
        let (plan_to_run, methods) = (Plan::Rows(projection), vec![method.into()]);
        let scan = self.scan(Work {
            relation,
            plan: plan_to_run,
            types,
            replaces: plan,
            methods,
            distinct_measures: 0,
        })?;
        let rows = source("rows", ScanStream(scan))?.build()?;
        renamed(rows, (0..relation.outputs.len()).map(column), plan.schema())
    }

    fn scan(&mut self, work: Work) -> Result<Arc<Scan>> {
        let (query, table) = (&mut *self.query, work.relation.table.clone());
        let mut description = Vec::new();
        if query.notes.is_some() {
            description
                .extend(work.replaces.display_indent().to_string().lines().map(String::from));
            if work.plan.select().source.is_per_key() {
                description.push("Each key's rows meet inside its shard, on codes".into());
            }
            if !work.plan.select().source.lookup_tables().is_empty() {
                description.push(
                    "Each worker holds the other side of the join, and looks codes up in it".into(),
                );
            }
            description.extend(work.methods);
        }
        let fragment =
            Fragment { table: table.id.0, timezone: query.timezone.clone(), plan: work.plan };
        let request = ScanRequest {
            version: query.snapshot.version.0,
            fragment: fragment
                .to_bytes()
                .map_err(|error| DataFusionError::External(Box::new(error)))?,
            shards: shards::to_scan(work.relation),
            query_id: query.id.clone(),
            segments: own_segments(&table, &query.snapshot)?,
        };
        let (workers, schema) = (query.engine.workers.clone(), Arc::new(schema_of(work.types)));
        let (distinct_measures, reports) = (work.distinct_measures, Default::default());
        let scan = Arc::new(Scan {
            workers,
            table,
            request,
            schema,
            description,
            distinct_measures,
            reports,
        });
        query.scans.push(scan.clone());
        Ok(scan)
    }

    fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(notes) = &mut self.query.notes {
            notes.push(line());
        }
    }
}

/// A plan that reads `stream`.
fn source(name: &str, stream: impl PartitionStream + 'static) -> Result<LogicalPlanBuilder> {
    let table = StreamingTable::try_new(stream.schema().clone(), vec![Arc::new(stream)])?;
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)
}

/// The segments of `table`, unless it is the one that workers find in `snapshot` by themselves.
fn own_segments(table: &Arc<Table>, snapshot: &Snapshot) -> Result<Option<Bytes>> {
    if snapshot.table(table.id).is_some_and(|stored| Arc::ptr_eq(stored, table)) {
        return Ok(None);
    }
    let segments = postcard::to_stdvec(&table.segments().collect::<Vec<_>>());
    Ok(Some(segments.map_err(|error| DataFusionError::External(Box::new(error)))?.into()))
}

/// `columns` of `input` under the names in `schema`, so that the plan above need not change.
fn renamed(
    input: LogicalPlan,
    columns: impl IntoIterator<Item = Expr>,
    schema: &DFSchema,
) -> Result<LogicalPlan> {
    let columns = columns.into_iter().zip(schema.iter());
    let columns =
        columns.map(|(expr, (table, field))| expr.alias_qualified(table.cloned(), field.name()));
    Projection::try_new(columns.collect(), Arc::new(input)).map(LogicalPlan::Projection)
}
