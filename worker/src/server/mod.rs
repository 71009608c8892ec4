//! Running a worker as a server: listening, joining a cluster, and draining.

mod attendance;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use headcount_catalog::Log;
use headcount_membership::{Membership, MembershipError, Role, describe, join};
use headcount_proto::{
    MAX_MESSAGE_BYTES,
    internal::{attendance_server::AttendanceServer, worker_server::WorkerServer},
};
use headcount_transport::Transport;
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};

use self::attendance::Attendance;
use crate::{Limits, Worker, part_bytes};

pub type StartError = MembershipError;

/// Together under the 30 s that Kubernetes allows by default.
const HAND_OVER_FOR_AT_MOST: Duration = Duration::from_secs(22);
const FINISH_CALLS_FOR_AT_MOST: Duration = Duration::from_secs(6);

/// How coordinators come to hear of a worker.
pub enum Discovery {
    /// It tells the one at this URL.
    Join(String),
    Etcd(Vec<String>),
}

pub struct Config {
    pub log: Arc<Log>,
    pub transport: Transport,
    /// Where coordinators reach this worker, if not where it listens.
    pub advertise: Option<String>,
    /// Decides its shards. The default is its address.
    pub id: Option<String>,
    pub discovery: Discovery,
    pub limits: Limits,
}

/// Dropping it stops the worker at once.
pub struct Server {
    address: SocketAddr,
    attendance: Arc<Attendance>,
    etcd: Option<Arc<Membership>>,
    closing: CancellationToken,
    listener: JoinSet<Result<(), StartError>>,
    /// Ends only if the worker is turned away.
    background: JoinSet<StartError>,
}

/// Starts a worker, which serves from then on.
pub async fn start(listener: TcpListener, config: Config) -> Result<Server, StartError> {
    let Config { log, transport, advertise, id, discovery, limits } = config;
    let address = listener.local_addr()?;
    let mut me = describe(Role::Worker, log.store(), &transport, address, advertise);
    me.id = id.unwrap_or(me.id);

    let part_bytes = part_bytes(limits.memory_bytes);
    let worker = Arc::new(Worker::new(log.clone(), limits));
    let attendance = Arc::new(Attendance::new(worker.clone(), log.clone(), me.clone(), part_bytes));
    let health = HealthReporter::new();
    health.set_service_status("", ServingStatus::NotServing).await;
    let routes =
        Routes::new(WorkerServer::from_arc(worker).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(AttendanceServer::from_arc(attendance.clone()))
            .add_service(HealthServer::new(HealthService::from_health_reporter(health.clone())));

    let mut background = JoinSet::new();
    let etcd = match discovery {
        Discovery::Join(url) => {
            let transport = transport.clone();
            background.spawn(async move { join(&url, me, &transport).await });
            None
        }
        Discovery::Etcd(urls) => {
            let membership = Arc::new(Membership::new(log, me, &urls, &transport).await?);
            let listed = membership.clone();
            background.spawn(async move { listed.run().await });
            Some(membership)
        }
    };
    let reported = attendance.clone();
    background.spawn(async move { reported.report_health(health).await });

    let closing = CancellationToken::new();
    let (mut serving, stop) = (JoinSet::new(), closing.clone().cancelled_owned());
    serving.spawn(async move { Ok(transport.serve(listener, routes, stop).await?) });
    Ok(Server { address, attendance, etcd, closing, listener: serving, background })
}

impl Server {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// After `stop`, goes on serving until other workers have warmed up and taken its shards.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<(), StartError> {
        let result = tokio::select! {
            () = stop => Ok(()),
            Some(ended) = self.background.join_next() => Err(ended.expect("membership panicked")),
            Some(ended) = self.listener.join_next() => ended.expect("the server panicked"),
        };
        let _ = timeout(HAND_OVER_FOR_AT_MOST, self.attendance.drain()).await;
        self.background.shutdown().await;
        if let Some(etcd) = &self.etcd {
            etcd.leave().await;
        }
        self.closing.cancel();
        let _ = timeout(FINISH_CALLS_FOR_AT_MOST, self.listener.join_all()).await;
        result
    }
}
