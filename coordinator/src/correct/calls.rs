//! Sharing segments or chunks out among the workers, a bounded amount in each call.

use std::sync::Arc;

use futures::future::join_all;
use headcount_catalog::{Segment, Table, Version};
use headcount_proto::internal::{CorrectRequest, correct_request::Task};
use itertools::Itertools;
use serde::{Serialize, de::DeserializeOwned};
use tonic::{Code, Status};

use crate::{cluster::WorkerHandle, coordinator::Coordinator};

const MAX_WORKERS_LOST: usize = 4;
/// A worker holds a call's output in memory, twice if it keeps the removed rows too.
const PART_BYTES_PER_STORED_BYTE: u64 = 4;
/// Bounds the request itself, which lists every column of every segment.
const MAX_WEIGHT: usize = 100_000;

pub(super) struct Piece<T> {
    pub shard: u32,
    pub stored_bytes: u64,
    /// Its size in a request, in column layouts.
    pub weight: usize,
    pub item: T,
}

impl From<Arc<Segment>> for Piece<Arc<Segment>> {
    fn from(segment: Arc<Segment>) -> Self {
        let (stored_bytes, weight) = (segment.layout.stored_bytes(), segment.layout.columns.len());
        Self { shard: segment.shard, stored_bytes, weight, item: segment }
    }
}

pub(super) struct Calls<'a> {
    pub coordinator: &'a Coordinator,
    pub table: &'a Table,
    pub version: Version,
    pub task: Task,
}

impl Calls<'_> {
    /// The results for all the pieces. A worker that dies leaves only objects that nothing names,
    /// so another does its share again.
    pub async fn run<T: Serialize + Send + Sync, R: DeserializeOwned + Send>(
        &self,
        mut pieces: Vec<Piece<T>>,
    ) -> Result<Vec<R>, Status> {
        let workers = &self.coordinator.workers;
        let (mut results, mut lost, mut last_failure) = (Vec::new(), Vec::new(), None);
        while !pieces.is_empty() {
            let max_bytes = workers.capacity().await?.1 / PART_BYTES_PER_STORED_BYTE;
            let shards = pieces.iter().map(|piece| piece.shard).unique().collect_vec();
            let shares = workers.assign(self.table, &shards, &lost).await;
            let mut running = Vec::new();
            for (worker, shards) in shares.map_err(|none| last_failure.take().unwrap_or(none))? {
                let own = pieces.extract_if(.., |it| shards.contains(&it.shard)).collect_vec();
                running
                    .push(async move { (self.share(&worker, &own, max_bytes).await, worker, own) });
            }
            for (outcome, worker, own) in join_all(running).await {
                match outcome {
                    Ok(done) => results.extend(done),
                    Err(it) if it.code() == Code::Unavailable && lost.len() < MAX_WORKERS_LOST => {
                        lost.push(worker.id);
                        pieces.extend(own);
                        last_failure = Some(Status::unavailable(it.message()));
                    }
                    Err(status) => return Err(Status::new(status.code(), status.message())),
                }
            }
        }
        Ok(results)
    }

    async fn share<T: Serialize + Sync, R: DeserializeOwned + Send>(
        &self,
        worker: &WorkerHandle,
        mut pieces: &[Piece<T>],
        max_bytes: u64,
    ) -> Result<Vec<R>, Status> {
        let internal = |error: postcard::Error| Status::internal(error.to_string());
        let mut results = Vec::new();
        while !pieces.is_empty() {
            let (call, rest) = pieces.split_at(affordable(pieces, max_bytes));
            let items = call.iter().map(|piece| &piece.item).collect_vec();
            let request = CorrectRequest {
                table: self.table.id.0,
                version: self.version.0,
                pieces: postcard::to_stdvec(&items).map_err(internal)?.into(),
                task: Some(self.task.clone()),
            };
            let reply = worker.client().correct(request).await?.into_inner();
            results.extend(postcard::from_bytes::<Vec<R>>(&reply.results).map_err(internal)?);
            pieces = rest;
        }
        Ok(results)
    }
}

/// How many of the first `pieces` go in one call: at least one.
fn affordable<T>(pieces: &[Piece<T>], max_bytes: u64) -> usize {
    let (mut bytes, mut weight) = (0, 0);
    let fits = |piece: &&Piece<T>| {
        (bytes, weight) = (bytes + piece.stored_bytes, weight + piece.weight);
        bytes <= max_bytes && weight <= MAX_WEIGHT
    };
    pieces.iter().take_while(fits).count().max(1)
}
