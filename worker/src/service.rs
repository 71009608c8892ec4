//! The worker's state and its gRPC service.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use futures::{StreamExt, stream::BoxStream};
use headcount_cache::Cache;
use headcount_catalog::{Log, Table, TableId, Version};
use headcount_plan::{
    Sessions,
    functions::{Algebra, Functions},
};
use headcount_proto::internal::{
    CompactRequest, CompactResponse, CorrectRequest, CorrectResponse, Empty, EncodeRequest,
    EncodeResponse, ForgetRequest, ScanRequest, ScanResponse, worker_server,
};
use tonic::{Request, Response, Status, Streaming};

use crate::{
    compact,
    cores::Cores,
    correct,
    encode::{self, Indexes, Intake},
    error::{Result, WorkerError},
    memory::{Pool, cache_bytes, part_bytes},
    scan,
};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory_bytes: u64,
    pub threads: usize,
}

pub struct Worker(Arc<Shared>);

/// What all of a worker's requests share.
pub(crate) struct Shared {
    pub log: Arc<Log>,
    pub cache: Cache,
    pub cores: Arc<Cores>,
    pub memory: Pool,
    pub intake: Intake,
    pub indexes: Indexes,
    pub sessions: Sessions,
    /// The last erasure whose values it has dropped from its caches.
    pub erased: AtomicU64,
    /// The floor at which it last dropped replaced objects from its cache.
    floor: AtomicU64,
    cache_bytes: u64,
}

impl Shared {
    pub async fn table(self: &Arc<Self>, table: u64, version: u64) -> Result<Arc<Table>> {
        let snapshot = self.log.at(Version(version)).await?;
        self.catch_up_on_erasures(&snapshot).await?;
        if self.floor.fetch_max(snapshot.floor.0, Relaxed) < snapshot.floor.0 {
            let (this, snapshot) = (self.clone(), snapshot.clone());
            tokio::task::spawn_blocking(move || this.cache.forget_replaced(&snapshot));
        }
        snapshot.table(TableId(table)).cloned().ok_or(WorkerError::TableGone)
    }
}

impl Worker {
    /// Must be called within a multi-threaded Tokio runtime.
    pub fn new(log: Arc<Log>, Limits { memory_bytes, threads }: Limits) -> Self {
        let cache_bytes = cache_bytes(memory_bytes);
        Self(Arc::new(Shared {
            cache: Cache::new(log.store().clone(), cache_bytes),
            log,
            cores: Cores::new(threads),
            indexes: Indexes::default(),
            memory: Pool::new(memory_bytes),
            intake: Intake::new(part_bytes(memory_bytes)),
            sessions: Sessions::new(Functions::new(Algebra::default()), Arc::default()),
            erased: AtomicU64::default(),
            floor: AtomicU64::default(),
            cache_bytes,
        }))
    }

    /// Reads the keys of `shards` into the cache, and their other columns while those fit easily.
    pub async fn warm(&self, table: &Table, shards: &[u32]) {
        let (shared, table, shards) = (self.0.clone(), table.clone(), shards.to_vec());
        let warming = tokio::task::spawn_blocking(move || {
            let shards = shards.iter().filter_map(|&shard| table.shards.get(shard as usize));
            let segments: Vec<_> =
                shards.flat_map(|shard| shard.iter().map(AsRef::as_ref)).collect();
            let bytes: u64 = segments.iter().map(|segment| segment.layout.stored_bytes()).sum();
            for segments in segments.chunks(64) {
                shared.cache.key_sets(segments)?;
                for column in &table.columns {
                    if column.id == table.key || bytes < shared.cache_bytes / 2 {
                        shared.cache.columns(segments, column.id)?;
                    }
                }
            }
            Ok(())
        });
        if let Err(error) = warming.await.map_err(WorkerError::from).flatten() {
            tracing::warn!(%error, "could not warm the cache");
        }
    }
}

#[tonic::async_trait]
impl worker_server::Worker for Worker {
    type ScanStream = BoxStream<'static, Result<ScanResponse, Status>>;
    type EncodeStream = BoxStream<'static, Result<EncodeResponse, Status>>;

    async fn scan(
        &self,
        request: Request<ScanRequest>,
    ) -> Result<Response<Self::ScanStream>, Status> {
        let replies = scan::scan(self.0.clone(), request.into_inner());
        Ok(Response::new(replies.map(|reply| Ok(reply?)).boxed()))
    }

    async fn encode(
        &self,
        request: Request<Streaming<EncodeRequest>>,
    ) -> Result<Response<Self::EncodeStream>, Status> {
        let replies = encode::encode(self.0.clone(), request.into_inner());
        Ok(Response::new(replies.map(|reply| Ok(reply?)).boxed()))
    }

    async fn correct(
        &self,
        request: Request<CorrectRequest>,
    ) -> Result<Response<CorrectResponse>, Status> {
        Ok(Response::new(correct::correct(self.0.clone(), request.into_inner()).await?))
    }

    async fn forget(&self, request: Request<ForgetRequest>) -> Result<Response<Empty>, Status> {
        let snapshot = self.0.log.at(Version(request.get_ref().version)).await?;
        self.0.forget_all_but(&snapshot).await?;
        Ok(Response::new(Empty {}))
    }

    async fn compact(
        &self,
        request: Request<CompactRequest>,
    ) -> Result<Response<CompactResponse>, Status> {
        Ok(Response::new(compact::compact(self.0.clone(), request.into_inner()).await?))
    }
}
