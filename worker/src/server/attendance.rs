//! What coordinators ask of a worker beside its work: its heartbeat, and warming up.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use headcount_catalog::{Log, TableId, Version};
use headcount_membership::Member;
use headcount_proto::internal::{
    AttendRequest, Beat, WarmRequest, WarmResponse, attendance_server,
};
use tokio::{sync::watch, time::timeout};
use tonic::{Request, Response, Status};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::Worker;

const BEAT_EVERY: Duration = Duration::from_millis(500);

pub(super) struct Attendance {
    worker: Arc<Worker>,
    log: Arc<Log>,
    me: Member,
    part_bytes: u64,
    /// Whether it is draining. Each coordinator that is listening holds a receiver.
    draining: watch::Sender<bool>,
}

impl Attendance {
    pub fn new(worker: Arc<Worker>, log: Arc<Log>, me: Member, part_bytes: u64) -> Self {
        Self { worker, log, me, part_bytes, draining: watch::Sender::new(false) }
    }

    /// Returns once no coordinator gives this worker new work.
    pub async fn drain(&self) {
        self.draining.send_replace(true);
        self.draining.closed().await;
    }

    /// Ready means that a coordinator has accepted this worker, and that it is not leaving.
    pub async fn report_health(&self, health: HealthReporter) -> super::StartError {
        loop {
            let is_ready = self.draining.receiver_count() > 0 && !*self.draining.borrow();
            let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
            health.set_service_status("", status).await;
            tokio::time::sleep(BEAT_EVERY / 5).await;
        }
    }
}

#[tonic::async_trait]
impl attendance_server::Attendance for Attendance {
    type AttendStream = BoxStream<'static, Result<Beat, Status>>;

    async fn attend(
        &self,
        request: Request<AttendRequest>,
    ) -> Result<Response<Self::AttendStream>, Status> {
        let AttendRequest { process, probe } = request.into_inner();
        let Member { id, store_location, .. } = &self.me;
        if process != self.me.process {
            return Err(Status::unavailable("another process has its address now"));
        }
        if let Some(probe) = probe
            && !self.log.store().has_probe(&probe).await?
        {
            let why =
                format!("worker {id} uses a copy ({store_location}) of the coordinator's storage");
            tracing::warn!("refused: {why}");
            return Err(Status::failed_precondition(why));
        }
        let (mut draining, part_bytes) = (self.draining.subscribe(), self.part_bytes);
        let beats = async_stream::stream! {
            loop {
                let beat = Beat { draining: *draining.borrow_and_update(), part_bytes };
                yield Ok(beat);
                if let Ok(Err(_stopped)) = timeout(BEAT_EVERY, draining.changed()).await {
                    break;
                }
            }
        };
        Ok(Response::new(beats.boxed()))
    }

    async fn warm(&self, request: Request<WarmRequest>) -> Result<Response<WarmResponse>, Status> {
        let WarmRequest { version, table, mut shards } = request.into_inner();
        if let Some(table) = self.log.at(Version(version)).await?.table(TableId(table)) {
            shards.retain(|shard| *shard < table.shard_count());
            self.worker.warm(table, &shards).await;
        }
        Ok(Response::new(WarmResponse {}))
    }
}
