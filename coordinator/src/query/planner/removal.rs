//! What the workers can test by themselves when rows are removed.

use datafusion::{
    common::internal_datafusion_err,
    error::Result,
    logical_expr::{Expr, LogicalPlan},
};
use headcount_scan::Projection;

use super::{Planner, relation::Relation, shards};

impl Planner<'_, '_> {
    /// Whether a worker can evaluate `test` over the rows of `scan`.
    pub fn travels(&self, test: &Expr, scan: &LogicalPlan) -> bool {
        let relation = Relation::of(scan, self.functions);
        relation.is_some_and(|it| it.bind(test, scan.schema(), self.functions).is_some())
    }

    /// An optimized plan that filters one table, for the kernel, with the shards that can match.
    /// `None` if it was found to match nothing.
    pub fn filtered_rows(&self, plan: &LogicalPlan) -> Result<Option<(Projection, Vec<u32>)>> {
        if let LogicalPlan::EmptyRelation(_) = plan {
            return Ok(None);
        }
        let relation = Relation::of(plan, self.functions);
        let relation = relation.ok_or_else(|| internal_datafusion_err!("no filter: {plan}"))?;
        Ok(Some((relation.projection(&relation.outputs)?, shards::to_scan(&relation))))
    }
}
