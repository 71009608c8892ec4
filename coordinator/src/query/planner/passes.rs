//! Counts of values that have no codes. Where those outgrow the coordinator's memory, the scan is
//! run again for one hash part of them at a time, and the parts' counts are added up.

use std::{fmt, sync::Arc};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_stream::try_stream;
use datafusion::{
    error::{DataFusionError, Result},
    execution::{SendableRecordBatchStream, SessionState, TaskContext, memory_pool::MemoryLimit},
    functions_aggregate::expr_fn::sum,
    logical_expr::{Expr, LogicalPlan, lit},
    physical_plan::{stream::RecordBatchStreamAdapter, streaming::PartitionStream},
};
use futures::{Stream, StreamExt, TryStreamExt};
use headcount_plan::{
    Fragment, column, column_index, conform,
    functions::{Functions, PART},
    merge, schema_of, to_formula,
};
use headcount_proto::internal::ScanRequest;
use headcount_scan::{Plan, Source};
use headcount_segment::{Physical, Storage};
use tonic::{Code, Status};

use super::{measures::Measures, partials::merged, relation::Relation, source};
use crate::query::{
    scatter::{Scan, ScanStream},
    spill,
};

/// About what a distinct value takes on the coordinator, as it arrives and while it is merged.
const INTEGER_BYTES: u64 = 48;
const OTHER_BYTES: u64 = 192;
const MOST_PASSES: u64 = 256;

/// An aggregate's groups and merged measures.
#[derive(Clone)]
pub(super) struct Passes {
    /// The same in one pass, which is tried first, as there may be far fewer values than rows.
    pub whole: LogicalPlan,
    pub scan: Arc<Scan>,
    pub count: i64,
    pub measures: Arc<Measures>,
    pub functions: Functions,
    pub state: Arc<SessionState>,
    pub schema: SchemaRef,
}

/// How many passes would do if every row had values of its own.
pub(super) fn most_needed(
    relation: &Relation,
    measures: &Measures,
    state: &SessionState,
) -> Result<i64> {
    let has_codes = |value: &Expr| match (&relation.source, column_index(value)) {
        (Source::Table(columns), Some(input @ 1..)) => {
            let column = relation.table.column(columns[input - 1]);
            column.is_some_and(|it| it.storage != Some(Storage::Plain))
        }
        _ => false,
    };
    let counted = measures.all().iter().filter(|it| it.counted).map(|it| it.args[0].clone());
    let uncoded: Vec<_> = counted.filter(|value| !has_codes(value)).collect();
    let (MemoryLimit::Finite(limit), false) =
        (state.runtime_env().memory_pool.memory_limit(), uncoded.is_empty())
    else {
        return Ok(1);
    };
    let types = relation.types(&uncoded)?;
    let bytes =
        types.iter().map(|it| if Physical::is_integer(it) { INTEGER_BYTES } else { OTHER_BYTES });
    let bytes = relation.table.rows() * bytes.sum::<u64>();
    Ok(bytes.div_ceil(limit.max(1) as u64).min(MOST_PASSES) as i64)
}

impl Passes {
    fn groups(&self) -> usize {
        self.schema.fields().len() - self.measures.all().len()
    }

    fn batches(self, context: Arc<TaskContext>) -> impl Stream<Item = Result<RecordBatch>> {
        try_stream! {
            let mut batches = spill::execute(&self.whole, &self.state, context.clone()).await?;
            match batches.try_next().await {
                Err(error) if is_out_of_memory(&error) => {
                    drop(batches);
                    batches = spill::execute(&self.added_up()?, &self.state, context).await?;
                }
                first => {
                    for batch in first?.into_iter() {
                        yield batch;
                    }
                }
            }
            while let Some(batch) = batches.try_next().await? {
                yield batch;
            }
        }
    }

    fn added_up(&self) -> Result<LogicalPlan> {
        let measures = self.measures.all().iter().zip(self.groups()..);
        let totals = measures.map(|(measure, place)| match measure.counted {
            true => sum(column(place)),
            false => merge(measure.kind, column(place), &self.functions),
        });
        merged(source("passes", OneByOne(self.clone()))?, self.groups(), totals)
    }

    /// The measures that are not counted sets get all their rows in the first pass.
    fn pass(&self, part: i64) -> Result<LogicalPlan> {
        let external = |error| DataFusionError::External(Box::new(error));
        let mut fragment = Fragment::from_bytes(&self.scan.request.fragment).map_err(external)?;
        if let Plan::Partials(plan) = &mut fragment.plan {
            for (planned, measure) in plan.measures.iter_mut().zip(self.measures.all()) {
                let own = match &measure.args[..] {
                    [value] if measure.counted => {
                        self.functions.call(PART, vec![value.clone(), lit(self.count)])
                    }
                    _ => lit(0_i64),
                };
                planned.filter.push(to_formula(&own.eq(lit(part)))?);
            }
        }
        let fragment = fragment.to_bytes().map_err(external)?;
        let request = ScanRequest { fragment, ..self.scan.request.clone() };
        let scan = ScanStream(Arc::new(Scan { request, ..Scan::clone(&self.scan) }));
        let merges = self.measures.merges(|it| column(self.groups() + it), &self.functions);
        merged(source("pass", scan)?, self.groups(), merges)
    }
}

fn is_out_of_memory(error: &DataFusionError) -> bool {
    match error.find_root() {
        DataFusionError::External(cause) => {
            cause.downcast_ref::<Status>().is_some_and(|it| it.code() == Code::ResourceExhausted)
        }
        other => matches!(other, DataFusionError::ResourcesExhausted(_)),
    }
}

/// The schema of `plan`, with the names that `column` gives.
pub(super) fn by_place(plan: &LogicalPlan) -> SchemaRef {
    Arc::new(schema_of(plan.schema().fields().iter().map(|field| field.data_type().clone())))
}

fn with_schema(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> SendableRecordBatchStream {
    let named = schema.clone();
    Box::pin(RecordBatchStreamAdapter::new(schema, batches.map(move |it| conform(&it?, &named))))
}

impl fmt::Debug for Passes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "one pass over {}, or else {}", self.scan.table.name, self.count)
    }
}

impl PartitionStream for Passes {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        with_schema(self.schema.clone(), self.clone().batches(context))
    }
}

/// Each pass's results in turn. DataFusion would run the inputs of a union side by side.
#[derive(Debug)]
struct OneByOne(Passes);

impl PartitionStream for OneByOne {
    fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let passes = self.0.clone();
        let batches = try_stream! {
            for part in 0..passes.count {
                let mut batches = spill::execute(&passes.pass(part)?, &passes.state, context.clone()).await?;
                while let Some(batch) = batches.try_next().await? {
                    yield batch;
                }
            }
        };
        with_schema(self.0.schema.clone(), batches)
    }
}
