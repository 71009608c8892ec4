//! `headcount serve`: a coordinator in this process, and workers in processes of their own.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, FromArgMatches};
use headcount_transport::{Tls, Transport};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::{CacheArgs, NodeArgs, TuningArgs, resources::LEAST_MEMORY, supervisor::Workers};
use crate::{
    folder::{Folder, Lock},
    interrupt::drain_on_signal,
};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// Worker processes, which share the threads and memory [default: one for every 16 cores]
    #[arg(long, env = "HEADCOUNT_WORKERS", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    #[command(flatten)]
    tuning: TuningArgs,
    #[command(flatten)]
    cache: CacheArgs,
    #[command(flatten)]
    node: NodeArgs,
}

impl ServeArgs {
    /// A cluster for this command alone, which no `HEADCOUNT_*` variable changes.
    pub fn private(folder: &Path, workers: u16, token: &str) -> Result<Self> {
        let command = Self::augment_args(clap::Command::new("serve").no_binary_name(true));
        let flags = ["--listen", "127.0.0.1:0", "--token", token, "--log", "warn"];
        let matches = command.mut_args(|flag| flag.env(None)).try_get_matches_from(flags)?;
        let mut args = Self::from_arg_matches(&matches)?;
        args.workers = Some(workers);
        args.node.data = folder.to_str().context("the folder's name is not UTF-8")?.to_owned();
        Ok(args)
    }
}

pub async fn run(args: ServeArgs) -> Result<()> {
    args.node.logging.start()?;
    let (drain, _signals) = drain_on_signal()?;
    let cluster = LocalCluster::start(args, &drain).await?;
    cluster.run_until(drain.cancelled()).await
}

/// A coordinator whose workers have all joined.
pub struct LocalCluster {
    /// Where processes on this machine reach it.
    pub url: String,
    coordinator: headcount_coordinator::Server,
    _tasks: JoinSet<()>,
    workers: Workers,
    _lock: Option<Lock>,
}

impl LocalCluster {
    pub async fn start(args: ServeArgs, give_up: &CancellationToken) -> Result<Self> {
        let machine = args.node.resources();
        let count = args.workers.map_or(machine.default_workers(), usize::from);
        let share = machine.for_worker(count);
        ensure!(
            share.memory_bytes >= LEAST_MEMORY,
            "--memory-limit is too small to share among {count} workers"
        );
        let mut node = args.node.open(args.tuning.listen, true, None).await?;
        let lock = match Folder::of(&args.node.data)? {
            Some(folder) => Some(folder.lock_for_server(give_up).await?),
            None => None,
        };
        let transport = node.transport.clone();
        let location = node.log.store().location().to_owned();
        node.resources = machine.for_coordinator();
        let coordinator = node.start_coordinator(Vec::new(), args.tuning.tuning()).await?;

        let mut tasks = JoinSet::new();
        let url = if transport.tls.has_identity() {
            // The certificate names the host, not loopback, so local processes get their own door.
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let plaintext = Transport { tls: Tls::default(), ..transport.clone() };
            let (url, routes) = (plaintext.url(listener.local_addr()?), coordinator.routes());
            tasks.spawn(async move {
                if let Err(error) = plaintext.serve(listener, routes, std::future::pending()).await
                {
                    tracing::error!("{error}");
                }
            });
            url
        } else {
            transport.url(from_this_machine(coordinator.address()))
        };

        let mut workers = Workers::spawn(count, &url, &location, share, &args.node, &args.cache)?;
        tokio::select! {
            () = coordinator.ready(count) => {}
            () = give_up.cancelled() => {}
            error = workers.failure_to_start() => return Err(error),
        }
        workers.keep_running();
        if let Some(lock) = &lock {
            lock.publish(&url, None).context("cannot publish the server's address")?;
        }
        let public = transport.url(coordinator.address());
        tracing::info!(workers = count, "serving {location} at {public}");
        let console = transport.url(from_this_machine(coordinator.address()));
        tracing::info!("the console is at {console}/");
        Ok(Self { url, coordinator, _tasks: tasks, workers, _lock: lock })
    }

    /// The workers outlast the coordinator, which needs them to finish its running calls.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let outcome = self.coordinator.run_until(stop).await;
        self.workers.stop().await;
        Ok(outcome?)
    }
}

fn from_this_machine(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}
