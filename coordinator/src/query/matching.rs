//! Queries over some of a table's segments, and conditions that pick rows to remove.

use std::{collections::BTreeSet, sync::Arc};

use arrow::array::RecordBatch;
use datafusion::{
    common::{
        Column, exec_datafusion_err, internal_datafusion_err,
        tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    },
    datasource::provider_as_source,
    error::{DataFusionError, Result},
    execution::SendableRecordBatchStream,
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit, utils::split_conjunction},
    sql::sqlparser::ast::Statement,
};
use futures::TryStreamExt;
use headcount_catalog::{Snapshot, Table};
use headcount_plan::Fragment;
use headcount_proto::{MAX_ROWS_BYTES, internal::Removal, ipc};
use headcount_scan::Plan;

use super::{Engine, Query, QueryError, planner::Planner, subqueries, tables::StoredTable};

/// A condition on one table's rows. Its `now()` and its subqueries are those of the version that
/// it was made at, whichever segments it is later applied to.
pub struct Condition<'e> {
    query: Query<'e>,
    scan: LogicalPlan,
    /// Conditions that must all hold: those that workers can test, and the rest.
    easy: Vec<Expr>,
    hard: Vec<Expr>,
}

impl Engine {
    /// Runs a `SELECT` from one table as if that held only `part`. Subqueries see all of it.
    pub async fn run_on(
        &self,
        snapshot: Arc<Snapshot>,
        select: Statement,
        part: Arc<Table>,
    ) -> Result<SendableRecordBatchStream, QueryError> {
        let (mut query, plan, _) = self.prepare(snapshot, select).await?;
        let plan = query.distribute(reading(plan, &part)?).await?;
        Ok(query.execute(&plan).await?)
    }

    /// The `WHERE` clause of a `SELECT` from one table.
    pub async fn condition(
        &self,
        snapshot: Arc<Snapshot>,
        select: Statement,
    ) -> Result<Condition<'_>, QueryError> {
        let (mut query, plan, _) = self.prepare(snapshot, select).await?;
        let plan = subqueries::evaluate(&mut query, plan).await?;
        let Some(LogicalPlan::Filter(filter)) = plan.inputs().pop() else {
            return Err(internal_datafusion_err!("no filter: {plan}").into());
        };
        let (scan, planner) = (LogicalPlan::clone(&filter.input), Planner::new(&mut query));
        let tests = split_conjunction(&filter.predicate).into_iter().cloned();
        let (easy, hard) = tests.partition(|test| planner.travels(test, &scan));
        Ok(Condition { query, scan, easy, hard })
    }
}

impl Condition<'_> {
    /// What to ask of workers about `part`, whose codes `snapshot` has, and of which shards.
    /// `None` if none of its rows can match.
    pub async fn removal(
        &mut self,
        snapshot: &Arc<Snapshot>,
        part: &Arc<Table>,
    ) -> Result<Option<(Removal, Vec<u32>)>, QueryError> {
        self.query.snapshot = snapshot.clone();
        let scan = reading(self.scan.clone(), part)?;
        let mut columns = self.columns_of_hard_tests()?;
        let mut members = None;
        if !self.hard.is_empty() {
            let passing = self.passing(scan.clone(), &columns).await?;
            let Some(first) = passing.first() else { return Ok(None) };
            if !columns.is_empty() {
                let encoded = ipc::encode(first.schema_ref(), &passing);
                members = Some(encoded.map_err(DataFusionError::from)?);
            }
        }
        columns.extend(columns.is_empty().then(|| lit(true)));
        let plan = filtered(scan, self.easy.iter())?.project(columns)?.build()?;
        let plan = self.query.state.optimize(&plan)?;
        let Some((rows, shards)) = Planner::new(&mut self.query).filtered_rows(&plan)? else {
            return Ok(None);
        };
        let timezone = self.query.timezone.clone();
        let fragment = Fragment { table: part.id.0, timezone, plan: Plan::Rows(rows) }.to_bytes();
        let fragment = fragment.map_err(|error| DataFusionError::External(Box::new(error)))?;
        Ok(Some((Removal { fragment, members, wants_removed: false }, shards)))
    }

    /// Whether a row passes the hard tests depends on these columns alone.
    fn columns_of_hard_tests(&self) -> Result<Vec<Expr>> {
        let mut columns = BTreeSet::<Column>::new();
        columns.extend(self.hard.iter().flat_map(Expr::column_refs).cloned());
        let tests = filtered(self.scan.clone(), self.hard.iter())?.build()?;
        tests.apply_with_subqueries(|node| {
            node.apply_expressions(|expr| {
                expr.apply(|expr| {
                    if let Expr::OuterReferenceColumn(_, column) = expr {
                        columns.insert(column.clone());
                    }
                    Ok(TreeNodeRecursion::Continue)
                })
            })
        })?;
        columns.retain(|column| self.scan.schema().has_column(column));
        Ok(columns.into_iter().map(Expr::Column).collect())
    }

    /// The distinct values of `columns` that pass the hard tests, in batches that are not empty.
    async fn passing(&mut self, scan: LogicalPlan, columns: &[Expr]) -> Result<Vec<RecordBatch>> {
        let candidates = match columns {
            [] => LogicalPlanBuilder::empty(true).project([lit(true)])?,
            _ => filtered(scan, self.easy.iter().filter(|test| !test.is_volatile()))?
                .aggregate(columns.iter().cloned(), [] as [Expr; 0])?,
        };
        let plan = filtered(candidates.build()?, self.hard.iter())?.build()?;
        let plan = self.query.distribute(plan).await?;
        let (mut batches, mut passing, mut bytes) = (self.query.execute(&plan).await?, vec![], 0);
        while let Some(batch) = batches.try_next().await? {
            for column in batch.columns() {
                bytes += column.to_data().get_slice_memory_size()?;
            }
            if bytes > MAX_MEMBER_BYTES {
                return Err(exec_datafusion_err!(
                    "the subquery matches over {} MiB of distinct values: do it in several steps",
                    MAX_MEMBER_BYTES >> 20
                ));
            }
            passing.extend((batch.num_rows() > 0).then_some(batch));
        }
        Ok(passing)
    }
}

/// They share a message with the condition and a list of segments.
const MAX_MEMBER_BYTES: usize = MAX_ROWS_BYTES / 4 * 3;

fn filtered<'e>(
    input: LogicalPlan,
    tests: impl Iterator<Item = &'e Expr>,
) -> Result<LogicalPlanBuilder> {
    let input = LogicalPlanBuilder::new(input);
    match tests.cloned().reduce(Expr::and) {
        Some(condition) => input.filter(condition),
        None => Ok(input),
    }
}

/// `plan` with `part` in place of the table that it reads outside its subqueries.
fn reading(plan: LogicalPlan, part: &Arc<Table>) -> Result<LogicalPlan> {
    let replace = |node| match node {
        LogicalPlan::TableScan(scan) => {
            let source = provider_as_source(Arc::new(StoredTable::part(part)));
            LogicalPlanBuilder::scan(scan.table_name, source, None)?.build().map(Transformed::yes)
        }
        other => Ok(Transformed::no(other)),
    };
    plan.transform_up(replace).data()
}
