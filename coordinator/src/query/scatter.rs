//! Sends a fragment to the workers, and takes each shard's answer exactly once.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_stream::try_stream;
use datafusion::{
    error::DataFusionError,
    execution::{
        SendableRecordBatchStream, TaskContext,
        memory_pool::{MemoryConsumer, MemoryReservation},
    },
    physical_plan::{stream::RecordBatchStreamAdapter, streaming::PartitionStream},
};
use futures::{Stream, StreamExt, TryStreamExt, stream::SelectAll};
use headcount_catalog::Table;
use headcount_plan::conform;
use headcount_proto::{
    internal::{Covered, ScanRequest, scan_response::Part},
    ipc::PageReader,
};
use parking_lot::Mutex;
use tonic::{Code, Status};

use crate::cluster::{WorkerHandle, WorkerId, Workers};

const MAX_WORKERS_LOST: usize = 8;

/// One fragment over some shards of one version of a table.
#[derive(Clone)]
pub(super) struct Scan {
    pub workers: Arc<Workers>,
    pub table: Arc<Table>,
    pub request: ScanRequest,
    pub schema: SchemaRef,
    /// For `EXPLAIN`.
    pub description: Vec<String>,
    pub distinct_measures: usize,
    pub reports: Arc<Mutex<Vec<Report>>>,
}

/// What one worker did for a scan.
pub(super) struct Report {
    pub worker: WorkerId,
    pub covered: Covered,
    pub time: Duration,
    pub bytes: u64,
}

/// Batches from one call, and the shards that they are from.
struct Reply {
    batches: Vec<RecordBatch>,
    covered: Covered,
    /// For one shard's rows: how many of them this call has given before.
    offset: usize,
}

struct Failure {
    worker: WorkerId,
    shards: Vec<u32>,
    status: Status,
}

impl Scan {
    fn gather(
        self: Arc<Self>,
        context: Arc<TaskContext>,
    ) -> impl Stream<Item = Result<RecordBatch, Status>> {
        try_stream! {
            let mut unanswered: BTreeSet<u32> = self.request.shards.iter().copied().collect();
            // A shard gives its rows in a fixed order, so a second worker goes on where the first stopped.
            let mut rows_taken: HashMap<u32, usize> = HashMap::new();
            let (mut calls, mut lost) = (SelectAll::new(), Vec::new());
            let mut waiting = (!unanswered.is_empty()).then(|| (self.request.shards.clone(), None));
            loop {
                if let Some((shards, cause)) = waiting.take() {
                    let shares = self.workers.assign(&self.table, &shards, &lost).await;
                    for (worker, shards) in shares.map_err(|none_left| cause.unwrap_or(none_left))? {
                        let memory = MemoryConsumer::new("partial results").register(context.memory_pool());
                        let (id, named) = (worker.id.clone(), shards.clone());
                        let failure = move |status| Failure { worker: id.clone(), shards: named.clone(), status };
                        calls.push(self.clone().call(worker, shards, memory).map_err(failure).boxed());
                    }
                }
                match calls.next().await {
                    None => break,
                    Some(Ok(Reply { batches, covered, .. })) if covered.complete => {
                        if !covered.shards.iter().all(|shard| unanswered.remove(shard)) {
                            Err(Status::internal("two workers answered for one shard"))?;
                        }
                        for batch in batches {
                            yield batch;
                        }
                    }
                    Some(Ok(Reply { batches, covered, mut offset })) => {
                        for batch in batches {
                            let taken = rows_taken.entry(covered.shards[0]).or_default();
                            let known = taken.saturating_sub(offset).min(batch.num_rows());
                            offset += batch.num_rows();
                            *taken = offset.max(*taken);
                            yield batch.slice(known, batch.num_rows() - known);
                        }
                    }
                    Some(Err(Failure { worker, shards, status })) => {
                        if status.code() != Code::Unavailable || lost.len() == MAX_WORKERS_LOST {
                            Err(status.clone())?;
                        }
                        tracing::warn!(query_id = self.request.query_id, "scanning again: {}", status.message());
                        lost.push(worker);
                        waiting = Some((shards, Some(status)));
                    }
                }
            }
            if !unanswered.is_empty() {
                Err(Status::unavailable(format!("no worker answered for shards {unanswered:?}")))?;
            }
        }
    }

    /// Partial results are held until their shards are complete, so a retry adds nothing twice.
    fn call(
        self: Arc<Self>,
        worker: WorkerHandle,
        shards: Vec<u32>,
        memory: MemoryReservation,
    ) -> impl Stream<Item = Result<Reply, Status>> {
        try_stream! {
            let began = Instant::now();
            let mut replies = worker.client().scan(ScanRequest { shards, ..self.request.clone() }).await?.into_inner();
            let (mut pages, mut batches, mut bytes) = (PageReader::default(), Vec::new(), 0);
            let mut rows_given: HashMap<u32, usize> = HashMap::new();
            loop {
                let hung_up = || Status::unavailable(format!("worker {} hung up", worker.id));
                let covered = match replies.message().await?.and_then(|reply| reply.part).ok_or_else(hung_up)? {
                    Part::Covered(covered) => covered,
                    Part::Arrow(page) => {
                        memory.try_grow(page.len()).map_err(super::QueryError::from)?;
                        bytes += page.len() as u64;
                        batches.extend(pages.read(page).map_err(|error| Status::internal(error.to_string()))?);
                        continue;
                    }
                };
                let shard = covered.shards.first().ok_or_else(|| Status::internal("a reply names no shard"))?;
                let given = rows_given.entry(*shard).or_default();
                let offset = *given;
                *given += batches.iter().map(RecordBatch::num_rows).sum::<usize>();
                let complete = covered.complete;
                if complete {
                    let report = Report { worker: worker.id.clone(), covered: covered.clone(), time: began.elapsed(), bytes };
                    self.reports.lock().push(report);
                }
                memory.free();
                yield Reply { batches: std::mem::take(&mut batches), covered, offset };
                if complete {
                    break;
                }
            }
        }
    }
}

/// A scan as a source of rows for DataFusion.
pub(super) struct ScanStream(pub Arc<Scan>);

impl fmt::Debug for ScanStream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a scan of {}", self.0.table.name)
    }
}

impl PartitionStream for ScanStream {
    fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = self.0.schema.clone();
        let batches = self.0.clone().gather(context).map(move |batch| {
            conform(&batch.map_err(|status| DataFusionError::External(Box::new(status)))?, &schema)
        });
        Box::pin(RecordBatchStreamAdapter::new(self.0.schema.clone(), batches))
    }
}
