//! A coordinator and a worker inside a command's own process.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use headcount_catalog::{Log, Store, Version};
use headcount_client::{Server, Token, Transport};
use headcount_coordinator::Tuning;
use headcount_worker::server::Discovery;
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    folder::Lock,
    server::{Node, Resources},
};

const QUIET_STOP: Duration = Duration::from_secs(2);

pub struct Embedded {
    server: Server,
    coordinator: headcount_coordinator::Server,
    stop_worker: oneshot::Sender<()>,
    worker: JoinHandle<()>,
    log: Arc<Log>,
    opened_at: Version,
    lock: Option<Lock>,
}

impl Embedded {
    pub async fn start(store: Store, lock: Option<Lock>, resources: Resources) -> Result<Self> {
        // Any user of the machine can connect to loopback, but only the owner can read the token.
        let secret = uuid::Uuid::new_v4().to_string();
        let token = Some(Arc::new(Token::fixed(&secret)?));
        let transport = Transport { token, ..Transport::default() };
        let log = Log::open(store).await?;
        let node = |resources| Node {
            log: log.clone(),
            listen: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
            advertise: None,
            transport: transport.clone(),
            resources,
        };

        let coordinator = node(resources.for_coordinator());
        // Another command's load may be long, and it cannot move to a new server halfway.
        let tuning = Tuning { drain: Duration::MAX, ..Tuning::default() };
        let coordinator = coordinator.start_coordinator(Vec::new(), tuning).await?;
        let url = transport.url(coordinator.address());
        let worker = node(resources.for_worker(1));
        let worker = worker.start_worker(None, Discovery::Join(url.clone())).await?;
        let (stop_worker, stopped) = oneshot::channel();
        let mut worker = tokio::spawn(async move {
            if let Err(error) = worker.run_until(async { drop(stopped.await) }).await {
                crate::report(&error.into());
            }
        });
        tokio::select! {
            () = coordinator.ready(1) => {}
            _ = &mut worker => anyhow::bail!("the worker inside this command did not start"),
        }

        if let Some(lock) = &lock {
            lock.publish(&url, Some(secret))?;
        }
        let (server, opened_at) = (Server::new(&url, &transport)?, log.head().version);
        Ok(Self { server, coordinator, stop_worker, worker, log, opened_at, lock })
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The command's own outcome is settled by now, so trouble here is only a warning.
    pub async fn stop(self) {
        let head = self.log.head();
        if head.version != self.opened_at
            || self.lock.is_some() && !head.erasures.pending.is_empty()
        {
            self.coordinator.tidy().await;
        }
        if let Some(lock) = &self.lock {
            lock.withdraw();
        }
        let notice = tokio::spawn(async {
            tokio::time::sleep(QUIET_STOP).await;
            eprintln!("Waiting for other commands that are using this one's server");
        });
        if let Err(error) = self.coordinator.run_until(async {}).await {
            eprintln!("warning: {error}");
        }
        notice.abort();
        drop(self.stop_worker);
        self.worker.abort();
    }
}
