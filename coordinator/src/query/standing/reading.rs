//! A standing grouping as a source of rows for DataFusion.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use datafusion::{
    error::{DataFusionError, Result},
    execution::{SendableRecordBatchStream, TaskContext},
    physical_plan::{stream::RecordBatchStreamAdapter, streaming::PartitionStream},
};
use futures::stream;
use headcount_plan::{Session, conform};

use super::{At, Rollup, Standing, offload};

/// About what it costs to give out one group's numbers.
const ROW_BYTES: usize = 64;

#[derive(Clone)]
pub(in crate::query) struct Reading {
    pub standing: Arc<Standing>,
    pub at: At,
    pub rollup: Arc<Rollup>,
    pub session: Arc<Session>,
    /// The query's groups, then its merged measures.
    pub schema: SchemaRef,
    pub prepared: Arc<OnceLock<RecordBatch>>,
}

impl Reading {
    /// Reads now what its plan will be given. The work outlives a query that is cancelled, which
    /// would otherwise take with it the groups that others share.
    pub async fn prepare(&self) -> Result<()> {
        let batch = tokio::spawn(self.clone().batch()).await;
        let batch = batch.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))??;
        self.prepared.get_or_init(|| batch);
        Ok(())
    }

    async fn batch(self) -> Result<RecordBatch> {
        if let Some(batch) = self.prepared.get() {
            return Ok(batch.clone());
        }
        let snapshot = self.at.lock().clone();
        let (merged, _) = self.standing.at(&snapshot, &|_, _| ()).await?;
        let only_numbers = self.schema.fields().iter().all(|it| !it.data_type().is_nested());
        let bytes = match only_numbers && self.rollup.keeps_groups_apart {
            true => merged.groups.count() * ROW_BYTES,
            false => merged.memory_bytes(),
        };
        let read = move || {
            conform(
                &self.rollup.apply(&merged, self.session.state.execution_props())?,
                &self.schema,
            )
        };
        offload(bytes, read).await
    }
}

impl fmt::Debug for Reading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("merged groups")
    }
}

impl PartitionStream for Reading {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::once(self.clone().batch());
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
