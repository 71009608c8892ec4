//! Streams of small writes, which commit in groups.

mod group;

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    compute::{cast, kernels::length::length, sum},
    datatypes::{DataType, Int64Type},
};
use datafusion::sql::sqlparser::ast::Ident;
use headcount_catalog::{CatalogError, Conflict, Edit, Version};
use headcount_metrics::METRICS;
use headcount_proto::v1::AppendResponse;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tonic::Status;

use self::group::Group;
use super::{CommitError, definition::Target, encode::Encoding};
use crate::{coordinator::Coordinator, query::find_table};

/// Of one message, and of one group, as [`weight`] counts.
const MAX_BYTES: usize = 32 << 20;
const CELL_BYTES: usize = 8;
/// What a message costs beside its rows.
const MESSAGE_BYTES: usize = 4 << 10;
const MAX_PRODUCER_BYTES: usize = 256;
/// Every commit costs each shard a segment and each subscription a scan, so the more rows a group
/// had, the longer the next one gathers. A row that comes alone does not wait.
const GATHER_PER_ROW: Duration = Duration::from_micros(10);
const MAX_GATHER: Duration = Duration::from_millis(40);

pub(crate) type Acknowledgement = oneshot::Receiver<Result<AppendResponse, Status>>;

pub(super) struct Appends {
    /// By lower-case table name. A task is at work on each that is here.
    queues: Mutex<HashMap<String, VecDeque<Waiting>>>,
    /// In bytes. Producers that find none left are not read from, which slows them down.
    memory: Arc<Semaphore>,
    memory_bytes: usize,
}

impl Appends {
    pub fn new(memory_bytes: u64) -> Self {
        let memory_bytes = (memory_bytes as usize).clamp(1, 2 * MAX_BYTES);
        let memory = Arc::new(Semaphore::new(memory_bytes));
        Self { queues: Mutex::default(), memory, memory_bytes }
    }

    /// The next group, or `None` once the queue is gone.
    fn take(&self, table: &str) -> Option<Vec<Waiting>> {
        let mut queues = self.queues.lock();
        let queue = queues.get_mut(table)?;
        if queue.is_empty() {
            queues.remove(table);
            return None;
        }
        let mut bytes = 0;
        let fitting = queue.iter().take_while(|waiting| {
            bytes += waiting.memory.num_permits();
            bytes <= MAX_BYTES
        });
        let count = fitting.count().max(1);
        Some(queue.drain(..count).collect())
    }
}

/// One call's messages.
struct Stream {
    producer: Option<String>,
    /// The first of them that failed. No later one may be applied.
    failed_at: AtomicU64,
}

#[derive(Clone)]
struct Message {
    stream: Arc<Stream>,
    /// Its place in the stream, from 1.
    number: u64,
    sequence: u64,
    rows: RecordBatch,
}

struct Waiting {
    message: Message,
    reply: oneshot::Sender<Result<AppendResponse, Status>>,
    memory: OwnedSemaphorePermit,
}

pub(crate) struct Appender {
    coordinator: Arc<Coordinator>,
    table: String,
    stream: Arc<Stream>,
    sent: u64,
    /// The table's, when the stream began.
    pub columns: Vec<String>,
}

impl Appender {
    pub async fn start(
        coordinator: Arc<Coordinator>,
        table: &str,
        producer: Option<String>,
    ) -> Result<Self, Status> {
        if producer.as_ref().is_some_and(|it| !(1..=MAX_PRODUCER_BYTES).contains(&it.len())) {
            let message = format!("a producer's ID must be 1 to {MAX_PRODUCER_BYTES} bytes long");
            return Err(Status::invalid_argument(message));
        }
        let found = find_table(&coordinator.current().await?.0, &Ident::new(table))?;
        let given = found.visible_columns().filter(|it| found.calculation(it).is_none());
        let columns = given.map(|column| column.name.clone()).collect();
        let stream = Arc::new(Stream { producer, failed_at: u64::MAX.into() });
        Ok(Self { coordinator, table: found.name.to_lowercase(), stream, sent: 0, columns })
    }

    /// Queues the next message, or refuses it for the reason given. Returns once there is room.
    pub async fn add(
        &mut self,
        sequence: u64,
        rows: Result<RecordBatch, String>,
    ) -> Result<Acknowledgement, Status> {
        self.sent += 1;
        let refuse = |why| Status::invalid_argument(format!("message {}: {why}", self.sent));
        let rows = rows.map_err(refuse)?;
        let bytes = rows.columns().iter().map(weight).fold(0, usize::saturating_add);
        if bytes > MAX_BYTES {
            return Err(refuse(format!("its rows are over the limit of {} MiB", MAX_BYTES >> 20)));
        }
        let appends = &self.coordinator.writes.appends;
        let bytes = (bytes + MESSAGE_BYTES).min(appends.memory_bytes) as u32;
        let memory = appends.memory.clone().acquire_many_owned(bytes).await;
        let memory = memory.map_err(|error| Status::internal(error.to_string()))?;
        let message = Message { stream: self.stream.clone(), number: self.sent, sequence, rows };
        let (reply, acknowledgement) = oneshot::channel();
        let mut queues = appends.queues.lock();
        let queue = queues.entry(self.table.clone()).or_insert_with(|| {
            tokio::spawn(commit_queue(self.coordinator.clone(), self.table.clone()));
            VecDeque::new()
        });
        queue.push_back(Waiting { message, reply, memory });
        Ok(acknowledgement)
    }
}

/// About what a column takes once every value is written out.
fn weight(column: &ArrayRef) -> usize {
    let cells = column.len().saturating_mul(CELL_BYTES);
    if cells > MAX_BYTES {
        return cells;
    }
    let lengths = length(column).and_then(|lengths| cast(&lengths, &DataType::Int64));
    cells + lengths.ok().and_then(|it| sum(it.as_primitive::<Int64Type>())).unwrap_or(0) as usize
}

/// Ends when the table's queue is empty.
async fn commit_queue(coordinator: Arc<Coordinator>, table: String) {
    let appends = &coordinator.writes.appends;
    while let Some(waiting) = appends.take(&table) {
        let messages: Arc<[_]> = waiting.iter().map(|it| it.message.clone()).collect();
        let rows: usize = messages.iter().map(|message| message.rows.num_rows()).sum();
        let is_crowded = appends.memory.available_permits() < appends.memory_bytes / 2;
        let outcome = commit_group(&coordinator, &table, messages).await;
        for (index, Waiting { message, reply, .. }) in waiting.into_iter().enumerate() {
            let outcome =
                outcome.as_ref().map_err(Status::clone).and_then(|(version, verdicts)| {
                    let (sequence, rows) = (message.sequence, message.rows.num_rows() as u64);
                    let repeated = verdicts[index].clone()?;
                    Ok(AppendResponse { sequence, rows, version: version.0, repeated })
                });
            if outcome.is_err() {
                message.stream.failed_at.fetch_min(message.number, Relaxed);
            }
            drop(reply.send(outcome));
        }
        let gather = MAX_GATHER.min(GATHER_PER_ROW * rows as u32);
        if !is_crowded && gather >= Duration::from_millis(1) {
            tokio::time::sleep(gather).await;
        }
    }
}

/// The version that holds the messages, and for each whether it was a repeat.
async fn commit_group(
    coordinator: &Arc<Coordinator>,
    name: &str,
    messages: Arc<[Message]>,
) -> Result<(Version, Vec<Result<bool, Status>>), Status> {
    let _loading = coordinator.writes.name_lock(name).read_owned().await;
    let (snapshot, _lease) = coordinator.current().await?;
    let id = find_table(&snapshot, &Ident::new(name))?.id;
    let turns = coordinator.writes.turns.of(id);
    let _turn = turns.lock().await;
    loop {
        let table = coordinator.log.head().table(id).cloned();
        let table = table.ok_or(CatalogError::Conflict(Conflict::TableGone))?;
        let messages = messages.clone();
        let group = tokio::task::spawn_blocking(move || Group::of(&table, &messages)).await;
        let group = group.map_err(|error| Status::internal(error.to_string()))??;
        let mut edits = group.producers;
        if let Some(rows) = group.rows {
            let target = Target { table: id, columns: group.columns };
            let encoding =
                Encoding { coordinator: coordinator.clone(), target, in_turn: true, streams: true };
            edits.extend(Edit::data(id, &encoding.run(&[rows]).await?));
        }
        match coordinator.commit(|_| Ok((edits.clone(), ()))).await {
            // Another coordinator also takes itself for the leader, and its commit came first.
            Err(CommitError::Log(CatalogError::Conflict(
                Conflict::DictionaryMoved | Conflict::Retired | Conflict::TokenUsed(_),
            ))) => {}
            committed => {
                let version = committed?.0.version;
                METRICS.rows_loaded.inc_by(group.row_count);
                return Ok((version, group.verdicts));
            }
        }
    }
}
