//! `headcount coordinator` and `headcount worker`.

use std::{io, net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use headcount_transport::Tls;
use headcount_worker::server::Discovery;
use sysinfo::System;

use super::{CacheArgs, Node, NodeArgs, TuningArgs, parse_address};
use crate::{folder::Folder, interrupt::drain_on_signal};

/// How a node finds the others, and they it.
#[derive(clap::Args)]
struct ClusterArgs {
    /// The members of etcd, with commas between
    #[arg(long, env = "HEADCOUNT_ETCD", value_name = "URLS", value_delimiter = ',')]
    etcd: Vec<String>,
    /// The PEM authority of an https:// etcd [default: --tls-ca, with this node's certificate]
    #[arg(long, env = "HEADCOUNT_ETCD_CA", value_name = "FILE")]
    etcd_ca: Option<PathBuf>,
    /// A PEM client certificate for etcd
    #[arg(long, env = "HEADCOUNT_ETCD_CERT", value_name = "FILE", requires = "etcd_key")]
    etcd_cert: Option<PathBuf>,
    /// That certificate's PEM key
    #[arg(long, env = "HEADCOUNT_ETCD_KEY", value_name = "FILE", requires = "etcd_cert")]
    etcd_key: Option<PathBuf>,
    /// The address at which other nodes reach this one [default: --listen, or the host's name]
    #[arg(long, env = "HEADCOUNT_ADVERTISE", value_name = "ADDR")]
    advertise: Option<String>,
}

impl ClusterArgs {
    fn configure(&self, mut node: Node) -> Result<Node> {
        let identity = self.etcd_cert.as_deref().zip(self.etcd_key.as_deref());
        node.transport.etcd_tls = Tls::load(identity, self.etcd_ca.as_deref())?;
        let advertise = match &self.advertise {
            Some(url) if url.contains("://") => Some(url.clone()),
            Some(address) => Some(node.transport.url(address)),
            None if node.listen.ip().is_unspecified() => {
                let host =
                    System::host_name().context("this host has no name; give --advertise")?;
                Some(node.transport.url(format!("{host}:{}", node.listen.port())))
            }
            None => None,
        };
        Ok(Node { advertise, ..node })
    }
}

#[derive(clap::Args)]
pub struct CoordinatorArgs {
    #[command(flatten)]
    tuning: TuningArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    node: NodeArgs,
}

pub async fn coordinator(args: CoordinatorArgs) -> Result<()> {
    args.node.logging.start()?;
    args.node.access.check_for_cluster()?;
    let (drain, _signals) = drain_on_signal()?;
    let node = args.cluster.configure(args.node.open(args.tuning.listen, true, None).await?)?;
    let lock = match Folder::of(&args.node.data)? {
        Some(folder) if args.cluster.etcd.is_empty() => Some(folder.lock_for_server(&drain).await?),
        // Coordinators that share etcd may share a folder. The first publishes its address.
        Some(folder) => folder.try_lock()?,
        None => None,
    };

    let (transport, advertised) = (node.transport.clone(), node.advertise.clone());
    let server = node.start_coordinator(args.cluster.etcd, args.tuning.tuning()).await?;
    let url = advertised.unwrap_or_else(|| transport.url(server.address()));
    if let Some(lock) = &lock {
        lock.publish(&url, None)?;
    }
    tracing::info!("coordinator listening at {url}");
    Ok(server.run_until(drain.cancelled()).await?)
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    /// The address to listen on [default: a free port on loopback]
    #[arg(long, env = "HEADCOUNT_LISTEN", value_name = "ADDR", value_parser = parse_address)]
    #[arg(default_value = "127.0.0.1:0", hide_default_value = true)]
    listen: SocketAddr,
    /// The lone coordinator, where there is no etcd
    #[arg(long, env = "HEADCOUNT_JOIN", value_name = "URL")]
    #[arg(conflicts_with = "etcd", required_unless_present = "etcd")]
    join: Option<String>,
    /// A name that lasts across restarts, so that the worker gets its shards back
    #[arg(long, env = "HEADCOUNT_ID")]
    id: Option<String>,
    /// Exit as soon as stdin closes, which is how `serve`'s death reaches its workers
    #[arg(long, hide = true)]
    supervised: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    cache: CacheArgs,
    #[command(flatten)]
    node: NodeArgs,
}

pub async fn worker(args: WorkerArgs) -> Result<()> {
    if args.supervised {
        std::thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(0);
        });
    }
    args.node.logging.start()?;
    args.node.access.check_for_cluster()?;
    let (drain, _signals) = drain_on_signal()?;
    let name = args.id.clone().unwrap_or_else(|| format!("port-{}", args.listen.port()));
    // With etcd the nodes may start in any order, so whichever is first creates the store.
    let node = args.node.open(args.listen, args.join.is_none(), args.cache.options(&name)).await?;
    let node = args.cluster.configure(node)?;
    let discovery = args.join.map_or(Discovery::Etcd(args.cluster.etcd), Discovery::Join);
    let server = node.start_worker(args.id, discovery).await?;
    if !args.supervised {
        tracing::info!("worker listening on {}", server.address());
    }
    Ok(server.run_until(drain.cancelled()).await?)
}
