//! A standing grouping as a source of rows for DataFusion.

use std::{fmt, sync::Arc};

use arrow::{
    array::{RecordBatch, RecordBatchOptions},
    datatypes::SchemaRef,
};
use datafusion::{
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_plan::{stream::RecordBatchStreamAdapter, streaming::PartitionStream},
};
use futures::stream;
use headcount_plan::{conform, schema_of};
use itertools::Itertools;

use super::{At, Sets, Standing, merged::Merged, offload};

/// About what it costs to give out one group's numbers.
const ROW_BYTES: usize = 64;

/// How a query's groups and measures come from those of a standing grouping.
pub(in crate::query) struct Rollup {
    pub takes: Vec<Take>,
}

pub(in crate::query) struct Take {
    pub measure: usize,
    pub sets: Sets,
}

#[derive(Clone)]
pub(in crate::query) struct Reading {
    pub standing: Arc<Standing>,
    pub at: At,
    pub rollup: Arc<Rollup>,
    /// The query's groups, then its merged measures.
    pub schema: SchemaRef,
}

impl Reading {
    async fn batch(self) -> Result<RecordBatch> {
        let snapshot = self.at.lock().clone();
        let (merged, _) = self.standing.at(&snapshot, &|_, _| ()).await?;
        let only_numbers = self.schema.fields().iter().all(|it| !it.data_type().is_nested());
        let bytes =
            if only_numbers { merged.groups.count() * ROW_BYTES } else { merged.memory_bytes() };
        offload(bytes, move || conform(&self.rollup.apply(&merged)?, &self.schema)).await
    }
}

impl Rollup {
    fn apply(&self, merged: &Merged) -> Result<RecordBatch> {
        let all = (0..merged.groups.count()).collect_vec();
        let lists = all.chunks(1).collect_vec();
        let mut columns = merged.groups.arrays(all.iter().copied())?;
        for take in &self.takes {
            columns.push(merged.measures[take.measure].combine(&lists, take.sets)?);
        }
        let schema = schema_of(columns.iter().map(|column| column.data_type().clone()));
        let options = RecordBatchOptions::new().with_row_count(Some(lists.len()));
        Ok(RecordBatch::try_new_with_options(Arc::new(schema), columns, &options)?)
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
