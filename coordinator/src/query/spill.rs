//! Running a plan within the coordinator's memory, with long sorts going to disk.

use std::{fmt, sync::Arc};

use datafusion::{
    common::{
        resources_err,
        tree_node::{Transformed, TransformedResult, TreeNode},
    },
    error::Result,
    execution::{
        SendableRecordBatchStream, SessionState, TaskContext,
        memory_pool::{GreedyMemoryPool, MemoryLimit, MemoryPool, MemoryReservation},
    },
    logical_expr::LogicalPlan,
    physical_plan::{ExecutionPlan, execute_stream, limit::GlobalLimitExec, sorts::sort::SortExec},
};

const MOST_IN_HEAP: usize = 1 << 16;

/// `plan` has been optimized.
pub(super) async fn execute(
    plan: &LogicalPlan,
    state: &SessionState,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let physical = state.query_planner().create_physical_plan(plan, state).await?;
    execute_stream(physical.transform_up(sort_whole).data()?, context)
}

/// DataFusion keeps the top rows of an `ORDER BY … LIMIT` in a heap, which cannot go to disk. So
/// where a limit and its offset want many rows, they are all sorted.
fn sort_whole(node: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let sort = node.downcast_ref::<SortExec>().filter(|it| it.fetch() > Some(MOST_IN_HEAP));
    let Some(sort) = sort else { return Ok(Transformed::no(node)) };
    let all = SortExec::new(sort.expr().clone(), sort.input().clone());
    Ok(Transformed::yes(Arc::new(GlobalLimitExec::new(Arc::new(all), 0, sort.fetch()))))
}

/// An operator that can go to disk must leave as much free as it could write out. It needs that room
/// to merge what it writes, and the workers' next rows need some to come in.
#[derive(Debug)]
pub(super) struct SpillingPool {
    bytes: usize,
    pool: GreedyMemoryPool,
}

impl SpillingPool {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, pool: GreedyMemoryPool::new(bytes) }
    }
}

impl MemoryPool for SpillingPool {
    fn name(&self) -> &str {
        "queries"
    }

    fn grow(&self, reservation: &MemoryReservation, more: usize) {
        self.pool.grow(reservation, more);
    }

    fn shrink(&self, reservation: &MemoryReservation, less: usize) {
        self.pool.shrink(reservation, less);
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> Result<()> {
        let free = self.bytes.saturating_sub(self.reserved() + more);
        if reservation.consumer().can_spill() && reservation.size() > free {
            return resources_err!("{} must go to disk", reservation.consumer().name());
        }
        self.pool.try_grow(reservation, more)
    }

    fn reserved(&self) -> usize {
        self.pool.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.pool.memory_limit()
    }
}

impl fmt::Display for SpillingPool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.pool.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use datafusion::execution::memory_pool::MemoryConsumer;

    use super::*;

    #[test]
    fn a_sort_leaves_room_for_its_merge() {
        let pool: Arc<dyn MemoryPool> = Arc::new(SpillingPool::new(100));
        let sort = MemoryConsumer::new("sort").with_can_spill(true).register(&pool);
        while sort.try_grow(10).is_ok() {}
        assert_eq!(sort.size(), 50);

        let merge = MemoryConsumer::new("merge").register(&pool);
        assert!(merge.try_grow(50).is_ok());
        assert!(merge.try_grow(1).is_err());
    }

    #[test]
    fn a_sort_with_nothing_to_write_out_gets_all_there_is() {
        let pool: Arc<dyn MemoryPool> = Arc::new(SpillingPool::new(100));
        let sort = MemoryConsumer::new("sort").with_can_spill(true).register(&pool);
        assert!(sort.try_grow(100).is_ok());
    }
}
