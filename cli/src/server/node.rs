//! Starting either role, wherever it runs.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use headcount_catalog::{CacheOptions, CatalogError, Log, Store, StoreOptions};
use headcount_coordinator::Tuning;
use headcount_metrics::METRICS;
use headcount_transport::Transport;
use headcount_worker::{Limits, server::Discovery};
use tokio::net::TcpListener;

use super::Resources;

/// What both roles need.
pub struct Node {
    pub log: Arc<Log>,
    pub listen: SocketAddr,
    pub advertise: Option<String>,
    pub transport: Transport,
    pub resources: Resources,
}

impl Node {
    pub async fn start_coordinator(
        self,
        etcd: Vec<String>,
        tuning: Tuning,
    ) -> Result<headcount_coordinator::Server> {
        let Self { log, listen, advertise, transport, resources } = self;
        describe_in_metrics("coordinator", resources);
        let memory_bytes = resources.memory_bytes;
        let config = headcount_coordinator::Config {
            log,
            advertise,
            transport,
            etcd,
            memory_bytes,
            tuning,
            gateways: super::gateways::beside,
        };
        Ok(headcount_coordinator::start(bind(listen).await?, config).await?)
    }

    pub async fn start_worker(
        self,
        id: Option<String>,
        discovery: Discovery,
    ) -> Result<headcount_worker::server::Server> {
        let Self { log, listen, advertise, transport, resources } = self;
        describe_in_metrics("worker", resources);
        super::allocator::keep_within(resources.memory_bytes);
        let limits = Limits { memory_bytes: resources.memory_bytes, threads: resources.threads };
        let config =
            headcount_worker::server::Config { log, advertise, transport, id, discovery, limits };
        Ok(headcount_worker::server::start(bind(listen).await?, config).await?)
    }
}

fn describe_in_metrics(role: &'static str, resources: Resources) {
    METRICS.role.get_or_create(&[("role", role)]).set(1);
    METRICS.memory_limit_bytes.inc_by(resources.memory_bytes as i64);
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

#[derive(Debug, thiserror::Error)]
#[error("{0}; `headcount load` or `headcount serve` creates it")]
pub struct MissingStore(CatalogError);

/// Opens a store, and says whether it had to be created.
pub async fn open_store(
    data: &str,
    create: bool,
    cache: Option<CacheOptions>,
) -> Result<(Store, bool)> {
    let open = |create| Store::open(data, StoreOptions { create, cache: cache.clone() });
    match open(false).await {
        Err(CatalogError::NoStore { .. }) if create => Ok((open(true).await?, true)),
        Err(missing @ CatalogError::NoStore { .. }) => Err(MissingStore(missing).into()),
        opened => Ok((opened?, false)),
    }
}
