//! The expressions of calculated columns, as workers evaluate them while they encode rows.

use std::sync::Arc;

use arrow::datatypes::DataType;
use bytes::Bytes;
use datafusion::{
    common::tree_node::TreeNode,
    error::DataFusionError,
    logical_expr::{Expr, LogicalPlan, Volatility},
};
use headcount_catalog::{Snapshot, Table};
use headcount_plan::Fragment;
use headcount_scan::Plan;
use headcount_segment::ColumnId;
use itertools::Itertools;

use super::{Engine, QueryError, parse, planner::Planner, quoted};

pub struct Calculated {
    /// Its rows are the results.
    pub fragment: Bytes,
    pub types: Vec<DataType>,
    /// The columns that the expressions name.
    pub inputs: Vec<ColumnId>,
}

impl Engine {
    /// Refuses an expression that depends on anything but its own row.
    pub async fn calculate(
        &self,
        snapshot: Arc<Snapshot>,
        table: &Table,
        expressions: &[&str],
    ) -> Result<Calculated, QueryError> {
        let select = format!("SELECT {} FROM {}", expressions.join(", "), quoted(&table.name));
        let (mut query, plan, _) = self.prepare(snapshot, parse(&select)?).await?;
        let refused = || {
            QueryError::Invalid(
                "a calculated column must follow from its own row alone: no subquery, aggregate, \
                 set function, now() or random()"
                    .into(),
            )
        };
        let LogicalPlan::Projection(projection) = &plan else { return Err(refused()) };
        let (scan, planner) = (&*projection.input, Planner::new(&mut query));
        for expr in &projection.expr {
            let varies = expr.exists(|part| {
                Ok(matches!(part, Expr::ScalarFunction(call)
                    if call.func.signature().volatility != Volatility::Immutable))
            })?;
            if varies || !matches!(scan, LogicalPlan::TableScan(_)) || !planner.travels(expr, scan)
            {
                return Err(refused());
            }
        }
        let named = projection.expr.iter().flat_map(Expr::column_refs);
        let inputs = named.filter_map(|it| Some(table.column_named(&it.name)?.id)).sorted().dedup();

        let optimized = query.state.optimize(&plan)?;
        let types = optimized.schema().fields().iter().map(|it| it.data_type().clone()).collect();
        let (rows, _) = Planner::new(&mut query).filtered_rows(&optimized)?.ok_or_else(refused)?;
        let fragment =
            Fragment { table: table.id.0, timezone: query.timezone, plan: Plan::Rows(rows) };
        let fragment =
            fragment.to_bytes().map_err(|error| DataFusionError::External(error.into()))?;
        Ok(Calculated { fragment, types, inputs: inputs.collect() })
    }
}
