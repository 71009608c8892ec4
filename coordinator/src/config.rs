//! What a coordinator is started with.

use std::{sync::Arc, time::Duration};

use headcount_catalog::Log;
use headcount_transport::Transport;
use tonic::service::Routes;

pub struct Config {
    pub log: Arc<Log>,
    pub transport: Transport,
    /// Where other coordinators reach this one, if not where it listens.
    pub advertise: Option<String>,
    /// With none, this is the only coordinator and workers join it.
    pub etcd: Vec<String>,
    pub memory_bytes: u64,
    pub tuning: Tuning,
    /// Given the gRPC services, returns all that the port serves.
    pub gateways: fn(Routes) -> Routes,
}

#[derive(Clone, Debug)]
pub struct Tuning {
    /// How many statements run at once. They share the workers' threads.
    pub max_queries: usize,
    /// How many more may wait. The rest are refused.
    pub max_queued: usize,
    /// How often the leader looks for something to compact. Garbage is collected a thirtieth as
    /// often.
    pub upkeep: Duration,
    /// Slower statements are logged as warnings.
    pub slow_query: Duration,
    /// How long running calls get to finish when the coordinator stops.
    pub drain: Duration,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            max_queries: 32,
            max_queued: 64,
            upkeep: Duration::from_secs(1),
            slow_query: Duration::from_secs(5),
            // Under the 30 s that Kubernetes allows by default.
            drain: Duration::from_secs(25),
        }
    }
}
