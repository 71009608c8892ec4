//! Groupings that are kept merged, so that an answer costs only the rows that are new.
//! Subscriptions and materialized views are both made of them.

mod cells;
mod key;
mod merged;
mod planned;
mod reading;
mod rollup;
mod state;
mod stored;

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch, RecordBatchOptions},
    datatypes::SchemaRef,
};
use bytes::Bytes;
use datafusion::{
    error::{DataFusionError, Result},
    execution::memory_pool::{GreedyMemoryPool, MemoryConsumer, MemoryPool, MemoryReservation},
    logical_expr::Expr,
};
use headcount_catalog::{Log, Snapshot, TableId};
use headcount_plan::schema_of;
use headcount_scan::MeasureKind;
use parking_lot::Mutex;

pub use self::planned::{Planned, Progress};
pub(super) use self::{
    cells::Sets,
    planned::Reads,
    reading::Reading,
    rollup::{Rollup, Take},
    state::{OnProgress, Standing},
};
use super::views::Choice;
use crate::cluster::Workers;

/// Below this many bytes, work is not worth moving off the async threads.
const LIGHT_BYTES: usize = 256 << 10;

/// An aggregate over one table. Its expressions name each column by its ID.
#[derive(Clone, Debug)]
pub(super) struct Grouping {
    pub table: TableId,
    pub timezone: String,
    pub filter: Vec<Expr>,
    pub groups: Vec<Expr>,
    pub measures: Vec<Measure>,
}

/// Its partial results merge whichever rows they come from, so it is never a `DistinctCount`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Measure {
    pub kind: MeasureKind,
    pub args: Vec<Expr>,
    pub filter: Vec<Expr>,
}

/// A grouping as the workers run it.
pub(super) struct Shape {
    pub grouping: Grouping,
    pub fragment: Bytes,
    /// The groups, then the measures.
    pub schema: SchemaRef,
}

/// What all standing groupings share.
pub(super) struct Services {
    pub log: Arc<Log>,
    pub workers: Arc<Workers>,
    /// Apart from the queries' memory, which they would otherwise take for good.
    memory: Arc<dyn MemoryPool>,
}

impl Services {
    pub fn new(log: Arc<Log>, workers: Arc<Workers>, memory_bytes: u64) -> Arc<Self> {
        let memory = Arc::new(GreedyMemoryPool::new(memory_bytes as usize));
        Arc::new(Self { log, workers, memory })
    }

    pub fn reservation(&self) -> MemoryReservation {
        MemoryConsumer::new("views and subscriptions").register(&self.memory)
    }
}

/// The version that a plan's standing groupings are read at, which a subscription moves on.
pub(super) type At = Arc<Mutex<Arc<Snapshot>>>;

/// Where a query's aggregates come from, if not from scans.
#[derive(Default)]
pub(super) enum Sources {
    #[default]
    Scans,
    /// Groupings of its own.
    Own(Own),
    /// Materialized views, where one serves.
    Views(Choice),
}

pub(super) struct Own {
    pub at: At,
    /// Those of an earlier plan of the same query, which are taken over where they still fit.
    pub earlier: Vec<Arc<Standing>>,
    pub made: Vec<Arc<Standing>>,
    /// Whether other queries will roll up from them.
    pub is_view: bool,
}

fn batch_of(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let schema = schema_of(columns.iter().map(|column| column.data_type().clone()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(schema), columns, &options)?)
}

/// Runs `work`, which goes over about so many bytes, on a thread that suits it.
pub async fn offload<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes < LIGHT_BYTES {
        return work();
    }
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}
