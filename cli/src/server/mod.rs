//! The commands that keep running: `serve`, `coordinator` and `worker`.

mod access;
mod allocator;
mod gateways;
mod logging;
mod node;
mod resources;
pub mod roles;
pub mod serve;
mod supervisor;

use std::{
    env,
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroUsize,
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use headcount_catalog::{CacheOptions, Log};
use headcount_coordinator::Tuning;

use self::{access::Access, logging::Logging, resources::parse_size};
pub use self::{
    node::{MissingStore, Node, open_store},
    resources::{Resources, parse_memory},
};
use crate::DEFAULT_DATA;

/// The flags of every server.
#[derive(clap::Args, Clone)]
struct NodeArgs {
    /// A folder or s3://BUCKET/PREFIX
    #[arg(long, env = "HEADCOUNT_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: String,
    /// Such as 4GB [default: three quarters of what the cgroup or machine allows]
    #[arg(long, env = "HEADCOUNT_MEMORY_LIMIT", value_name = "SIZE", value_parser = parse_memory)]
    memory_limit: Option<u64>,
    /// Threads that scan and load [default: one a core]
    #[arg(long, env = "HEADCOUNT_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    logging: Logging,
}

impl NodeArgs {
    fn resources(&self) -> Resources {
        Resources::new(self.memory_limit, self.threads)
    }

    /// Checks the settings before it touches the store.
    async fn open(
        &self,
        listen: SocketAddr,
        create: bool,
        cache: Option<CacheOptions>,
    ) -> Result<Node> {
        let transport = self.access.transport(listen)?;
        let (store, created) = open_store(&self.data, create, cache).await?;
        if created {
            tracing::info!("created a store at {}", store.location());
        }
        let (log, resources) = (Log::open(store).await?, self.resources());
        Ok(Node { log, listen, advertise: None, transport, resources })
    }
}

/// The flags of a coordinator, whether alone or in `serve`.
#[derive(clap::Args)]
struct TuningArgs {
    /// The address to listen on
    #[arg(long, env = "HEADCOUNT_LISTEN", value_name = "ADDR", value_parser = parse_address)]
    #[arg(default_value = "127.0.0.1:7433")]
    listen: SocketAddr,
    /// Queries that may run at once
    #[arg(long, env = "HEADCOUNT_MAX_QUERIES", value_name = "N")]
    #[arg(default_value_t = Tuning::default().max_queries)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    max_queries: usize,
    /// Queries that may wait; more are refused
    #[arg(long, env = "HEADCOUNT_MAX_QUEUED", value_name = "N")]
    #[arg(default_value_t = Tuning::default().max_queued)]
    max_queued: usize,
    /// The time between looks for something to compact
    #[arg(long, env = "HEADCOUNT_UPKEEP_INTERVAL", value_name = "SECONDS")]
    #[arg(value_parser = parse_seconds, default_value_t = Tuning::default().upkeep.as_secs_f64())]
    upkeep_interval: f64,
    /// Log statements that take longer than this
    #[arg(long, env = "HEADCOUNT_SLOW_QUERY", value_name = "SECONDS", value_parser = parse_seconds)]
    #[arg(default_value_t = Tuning::default().slow_query.as_secs_f64())]
    slow_query: f64,
}

impl TuningArgs {
    fn tuning(&self) -> Tuning {
        Tuning {
            max_queries: self.max_queries,
            max_queued: self.max_queued,
            upkeep: Duration::from_secs_f64(self.upkeep_interval),
            slow_query: Duration::from_secs_f64(self.slow_query),
            ..Tuning::default()
        }
    }
}

/// The flags of a worker's disk cache.
#[derive(clap::Args, Clone)]
struct CacheArgs {
    /// Where to keep copies of what is read from S3 [default: ~/.cache/headcount/WORKER]
    #[arg(long, env = "HEADCOUNT_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The most to keep in --cache-dir, or 0 for nothing
    #[arg(long, env = "HEADCOUNT_CACHE_SIZE", value_name = "SIZE", value_parser = parse_size)]
    #[arg(default_value = "10GB")]
    cache_size: u64,
}

impl CacheArgs {
    fn options(&self, worker: &str) -> Option<CacheOptions> {
        let users_caches = || {
            let chosen = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
            chosen.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")))
        };
        let default = || Some(users_caches()?.join("headcount").join(worker.replace('/', "_")));
        let folder = self.cache_dir.clone().or_else(default)?;
        (self.cache_size > 0).then_some(CacheOptions { folder, max_bytes: self.cache_size })
    }
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or_else(|| "write it as HOST:PORT, such as 127.0.0.1:7433".to_owned())
}

fn parse_seconds(text: &str) -> Result<f64, String> {
    let seconds = text.parse().ok().filter(|seconds| (1e-6..1e9).contains(seconds));
    seconds.ok_or_else(|| "give a positive number of seconds".to_owned())
}
