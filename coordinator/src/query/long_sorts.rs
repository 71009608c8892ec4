//! DataFusion keeps the top rows of an `ORDER BY … LIMIT` in a heap, which cannot go to disk.

use std::sync::Arc;

use datafusion::{
    common::tree_node::{Transformed, TransformedResult, TreeNode},
    error::Result,
    physical_plan::{ExecutionPlan, limit::GlobalLimitExec, sorts::sort::SortExec},
};

const MOST_IN_HEAP: usize = 1 << 16;

/// Where a limit and its offset want many rows, sorts them all, in passes if need be.
pub(super) fn let_spill(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let whole = |node: Arc<dyn ExecutionPlan>| {
        let sort = node.downcast_ref::<SortExec>().filter(|it| it.fetch() > Some(MOST_IN_HEAP));
        let Some(sort) = sort else { return Ok(Transformed::no(node)) };
        let all = SortExec::new(sort.expr().clone(), sort.input().clone());
        Ok(Transformed::yes(Arc::new(GlobalLimitExec::new(Arc::new(all), 0, sort.fetch())) as _))
    };
    plan.transform_up(whole).data()
}
