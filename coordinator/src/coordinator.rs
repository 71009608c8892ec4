//! What every interface of a coordinator shares.

use std::sync::{Arc, atomic::AtomicU64};

use headcount_catalog::{Log, Snapshot};
use headcount_membership::Membership;
use headcount_transport::Transport;
use tonic::Status;

use crate::{
    Config, Tuning,
    admission::Admission,
    cluster::Workers,
    jobs::Jobs,
    leases::{Lease, Leases},
    live::Live,
    query::Engine,
    system::Queries,
    write::Writes,
};

/// The rest of the memory limit is for snapshots, connections and the program itself.
const QUERY_MEMORY_PERCENT: u64 = 50;
const LOAD_MEMORY_PERCENT: u64 = 30;

pub(crate) struct Coordinator {
    pub log: Arc<Log>,
    pub membership: Membership,
    pub transport: Transport,
    pub tuning: Tuning,
    pub workers: Arc<Workers>,
    pub engine: Engine,
    pub admission: Admission,
    /// Apart, so that writes which wait for each other keep no query out.
    pub write_admission: Admission,
    pub leases: Leases,
    pub jobs: Jobs,
    pub queries: Queries,
    pub live: Live,
    pub writes: Writes,
    /// Each is held by the one task that is collecting garbage, or finishing erasures.
    pub collecting: tokio::sync::Mutex<()>,
    pub purging: tokio::sync::Mutex<()>,
    /// The last erasure whose values it has dropped from memory.
    pub erased: AtomicU64,
}

impl Coordinator {
    pub fn new(config: Config, membership: Membership) -> Self {
        let Config { log, transport, memory_bytes, tuning, .. } = config;
        let share = |percent| memory_bytes / 100 * percent;
        let workers = Arc::<Workers>::default();
        Self {
            engine: Engine::new(log.clone(), workers.clone(), share(QUERY_MEMORY_PERCENT)),
            admission: Admission::new(tuning.max_queries, tuning.max_queued),
            write_admission: Admission::new(tuning.max_queries, tuning.max_queued),
            leases: Leases::default(),
            jobs: Jobs::default(),
            queries: Queries::default(),
            live: Live::new(tuning.max_queries),
            writes: Writes::new(share(LOAD_MEMORY_PERCENT)),
            collecting: Default::default(),
            purging: Default::default(),
            erased: AtomicU64::default(),
            log,
            membership,
            transport,
            tuning,
            workers,
        }
    }

    /// A version with every acknowledged write, which stays readable while the lease is held.
    pub async fn current(&self) -> Result<(Arc<Snapshot>, Lease), Status> {
        let _meanwhile = self.leases.hold_head(&self.log);
        let snapshot = self.membership.current().await?;
        let lease = self.leases.hold(snapshot.version);
        Ok((snapshot, lease))
    }
}
