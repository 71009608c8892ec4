//! Running a coordinator: its listeners and its background work.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use headcount_membership::{Membership, MembershipError, Role, describe};
use headcount_metrics::METRICS;
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{
    Config,
    cluster::{Attendance, hand_over},
    coordinator::Coordinator,
    service, upkeep,
};

pub type StartError = MembershipError;

const PUBLISH_LEASES_EVERY: Duration = Duration::from_secs(1);

/// Dropping it stops the coordinator at once.
pub struct Server {
    coordinator: Arc<Coordinator>,
    address: SocketAddr,
    routes: Routes,
    draining: CancellationToken,
    listener: JoinSet<Result<(), StartError>>,
    /// Ends only if the coordinator cannot go on.
    background: JoinSet<StartError>,
}

/// Starts a coordinator, which answers from then on.
pub async fn start(listener: TcpListener, config: Config) -> Result<Server, StartError> {
    let address = listener.local_addr()?;
    let (log, transport) = (config.log.clone(), config.transport.clone());
    // The log may have been opened while the last coordinator was still writing.
    log.newest().await?;
    if log.store().folder().is_none() {
        log.store().check_creates_are_exclusive().await?;
    }
    let me =
        describe(Role::Coordinator, log.store(), &transport, address, config.advertise.clone());
    let membership = Membership::new(log, me, &config.etcd, &transport).await?;
    let gateways = config.gateways;
    let coordinator = Arc::new(Coordinator::new(config, membership));
    coordinator.engine.attach(Arc::downgrade(&coordinator));

    let health = HealthReporter::new();
    health.set_service_status("", ServingStatus::NotServing).await;
    let mut server = Server {
        routes: gateways(service::routes(&coordinator, health.clone())),
        coordinator: coordinator.clone(),
        address,
        draining: CancellationToken::new(),
        listener: JoinSet::new(),
        background: JoinSet::new(),
    };
    let (routes, stop) = (server.routes(), server.draining.clone().cancelled_owned());
    server.listener.spawn(async move { Ok(transport.serve(listener, routes, stop).await?) });
    server.background.spawn(async move { background(&coordinator, health).await });
    Ok(server)
}

impl Server {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its services, for serving at a second address.
    pub fn routes(&self) -> Routes {
        self.routes.clone()
    }

    /// Returns once that many workers are in service.
    pub async fn ready(&self, workers: usize) {
        self.coordinator.workers.wait_for(|count| count >= workers).await;
    }

    /// Does now the upkeep that a short-lived coordinator would never get round to.
    pub async fn tidy(&self) {
        upkeep::tidy(&self.coordinator).await;
    }

    /// After `stop`, hands over the lead and lets running calls finish.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<(), StartError> {
        let result = tokio::select! {
            () = stop => Ok(()),
            Some(ended) = self.background.join_next() => Err(ended.expect("upkeep panicked")),
            Some(ended) = self.listener.join_next() => ended.expect("the server panicked"),
        };
        // It stays listed meanwhile, so that the next leader respects its leases.
        self.coordinator.membership.update(|me| me.draining = true);
        self.draining.cancel();
        self.coordinator.live.stopping.cancel();
        let _ = timeout(self.coordinator.tuning.drain, self.listener.join_all()).await;
        self.background.shutdown().await;
        self.coordinator.membership.leave().await;
        result
    }
}

async fn background(coordinator: &Coordinator, health: HealthReporter) -> StartError {
    let Coordinator { log, membership, workers, transport, .. } = coordinator;
    let attendance = Attendance { workers, membership, store: log.store(), transport };
    let report_health = async {
        loop {
            workers.wait_for(|count| count > 0).await;
            health.set_service_status("", ServingStatus::Serving).await;
            workers.wait_for(|count| count == 0).await;
            health.set_service_status("", ServingStatus::NotServing).await;
        }
    };
    let publish_leases = async {
        loop {
            tokio::time::sleep(PUBLISH_LEASES_EVERY).await;
            let oldest = coordinator.leases.oldest().map(|version| version.0);
            membership.update(|me| me.oldest_version = oldest);
            METRICS.store_version.set(log.head().version.0 as i64);
        }
    };
    let forever = async {
        // Its future is large, and an unoptimised build copies it about on the stack.
        let upkeep = Box::pin(upkeep::run(coordinator));
        tokio::join!(
            attendance.run(),
            hand_over(workers, log),
            upkeep,
            report_health,
            publish_leases
        );
    };
    tokio::select! {
        error = membership.run() => error,
        () = forever => unreachable!("its parts never end"),
    }
}
