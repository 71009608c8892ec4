//! Cutting a load into parts, and keeping every worker busy with one.
//!
//! A part is gathered whole before a worker sees it, so a slow client ties up no worker.

use bytes::Bytes;
use headcount_catalog::DataEdit;
use headcount_proto::v1::LoadRows;
use tokio::{sync::OwnedSemaphorePermit, task::JoinSet};
use tonic::Status;

use super::encode::Encoding;

const MAX_PART_ROWS: u64 = 4 << 20;
/// A smaller part runs on past a boundary, or many small files would make many small segments.
const MIN_ROWS_AT_A_BOUNDARY: u64 = 250_000;
/// Parts shrink so that every worker can have one, but not below this.
const MIN_PART_BYTES: u64 = 32 << 20;
/// A write up to this size is encoded in the table's turn, and commits in one step.
const SMALL_ROWS: u64 = 32 << 10;
const SMALL_BYTES: u64 = 4 << 20;

#[derive(Default)]
struct Part {
    messages: Vec<Bytes>,
    rows: u64,
    bytes: u64,
    memory: Vec<OwnedSemaphorePermit>,
}

pub(super) struct Parts {
    encoding: Encoding,
    gathering: Part,
    sent: usize,
    running: JoinSet<Result<Vec<DataEdit>, Status>>,
    edits: Vec<DataEdit>,
}

pub(super) enum Encoded {
    /// The segments of all the parts, whose values are committed.
    Bulk(Vec<DataEdit>),
    /// Rows that nobody has encoded yet.
    Small(Vec<Bytes>),
}

impl Parts {
    pub fn new(encoding: Encoding) -> Self {
        let (gathering, running) = Default::default();
        Self { encoding, gathering, sent: 0, running, edits: Vec::new() }
    }

    /// Returns once there is room for more, which is what slows a fast client down.
    pub async fn add(&mut self, rows: LoadRows) -> Result<(), Status> {
        let coordinator = self.encoding.coordinator.clone();
        let (workers, worker_bytes) = coordinator.workers.capacity().await?;
        let budget = coordinator.writes.memory_bytes;
        let share = (budget / (workers as u64 + 1)).max(MIN_PART_BYTES.min(budget / 2));
        let (count, bytes) = (u64::from(rows.row_count), rows.arrow.len() as u64);
        if self.gathering.rows + count > MAX_PART_ROWS
            || self.gathering.bytes + bytes > share.min(worker_bytes)
        {
            self.send().await?;
        }
        let memory = self.reserve(bytes.min(budget)).await?;
        self.gathering.memory.push(memory);
        self.gathering.messages.push(rows.arrow);
        self.gathering.rows += count;
        self.gathering.bytes += bytes;
        if rows.boundary && self.gathering.rows >= MIN_ROWS_AT_A_BOUNDARY {
            self.send().await?;
        }
        Ok(())
    }

    /// Whether a worker has been given any rows.
    pub fn has_begun(&self) -> bool {
        self.sent > 0
    }

    /// Takes in the result of one running part. With none running, it never returns.
    pub async fn collect_one(&mut self) -> Result<(), Status> {
        let Some(joined) = self.running.join_next().await else {
            return std::future::pending().await;
        };
        self.edits.extend(joined.map_err(|error| Status::internal(error.to_string()))??);
        Ok(())
    }

    pub async fn finish(&mut self) -> Result<Encoded, Status> {
        let Part { rows, bytes, .. } = self.gathering;
        if self.sent == 0 && rows <= SMALL_ROWS && bytes <= SMALL_BYTES {
            return Ok(Encoded::Small(std::mem::take(&mut self.gathering.messages)));
        }
        self.send().await?;
        while !self.running.is_empty() {
            self.collect_one().await?;
        }
        Ok(Encoded::Bulk(std::mem::take(&mut self.edits)))
    }

    async fn reserve(&mut self, bytes: u64) -> Result<OwnedSemaphorePermit, Status> {
        let memory = self.encoding.coordinator.writes.memory.clone();
        let kibibytes = bytes.div_ceil(1024) as u32;
        loop {
            if let Ok(permit) = memory.clone().try_acquire_many_owned(kibibytes) {
                return Ok(permit);
            }
            if self.running.is_empty() {
                break;
            }
            self.collect_one().await?;
        }
        // Loads that each waited while holding half a part would wait for each other for ever.
        self.send().await?;
        let permit = memory.acquire_many_owned(kibibytes).await;
        permit.map_err(|error| Status::internal(error.to_string()))
    }

    pub async fn send(&mut self) -> Result<(), Status> {
        if self.gathering.messages.is_empty() {
            return Ok(());
        }
        // A lone worker gets two, as some steps of a part keep only one of its threads busy.
        while self.running.len() >= self.encoding.coordinator.workers.count().max(2) {
            self.collect_one().await?;
        }
        let (part, encoding) = (std::mem::take(&mut self.gathering), self.encoding.clone());
        self.sent += 1;
        self.running.spawn(async move {
            let _memory = part.memory;
            encoding.run(&part.messages).await
        });
        Ok(())
    }
}
