//! The workers that this coordinator can use, and which shards each of them serves.

mod attend;
mod handover;
mod link;
mod placement;

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use headcount_catalog::{Table, TableId};
use headcount_membership::Member;
use headcount_proto::{MAX_MESSAGE_BYTES, internal::worker_client::WorkerClient};
use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};
use tonic::Status;

pub use self::link::Link;
pub(crate) use self::{attend::Attendance, handover::hand_over};

/// Long enough for a worker to be restarted.
const WAIT_FOR_A_WORKER: Duration = Duration::from_secs(10);
/// A call can fail a moment before its worker is seen to be gone.
const WAIT_FOR_NEWS: Duration = Duration::from_millis(250);
const CACHED_PLACEMENTS: usize = 4096;

/// One spell of a worker's service: a worker that is lost and comes back has a new one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId {
    name: Arc<str>,
    spell: u64,
}

impl fmt::Display for WorkerId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(formatter)
    }
}

#[derive(Clone)]
pub struct WorkerHandle {
    pub id: WorkerId,
    link: Link,
    part_bytes: u64,
    /// How many Encode calls it is running for this coordinator.
    encodes: Arc<AtomicUsize>,
}

impl WorkerHandle {
    /// Its calls fail with `UNAVAILABLE` within seconds of the worker dying or stalling.
    pub fn client(&self) -> WorkerClient<Link> {
        WorkerClient::new(self.link.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

/// A set of workers, and its placement of each table.
#[derive(Default)]
struct Crew {
    /// In order of ID.
    workers: Vec<WorkerHandle>,
    placements: Mutex<HashMap<TableId, Arc<[usize]>>>,
    /// The names of each table's owners, when it was last placed by an earlier crew.
    earlier: HashMap<TableId, Arc<[Arc<str>]>>,
}

impl Crew {
    /// A crew that leaves shards where this one has them, as far as it can.
    fn followed_by(&self, workers: impl IntoIterator<Item = WorkerHandle>) -> Arc<Self> {
        let mut workers: Vec<_> = workers.into_iter().collect();
        workers.sort_by(|left, right| left.id.cmp(&right.id));
        let is_few = self.earlier.len() <= CACHED_PLACEMENTS;
        let mut earlier = if is_few { self.earlier.clone() } else { HashMap::new() };
        for (table, owners) in &*self.placements.lock() {
            earlier.insert(
                *table,
                owners.iter().map(|it| self.workers[*it].id.name.clone()).collect(),
            );
        }
        Arc::new(Self { workers, placements: Mutex::default(), earlier })
    }

    fn has(&self, id: &WorkerId) -> bool {
        self.workers.iter().any(|worker| worker.id == *id)
    }

    fn without(self: &Arc<Self>, avoid: &[WorkerId]) -> Arc<Self> {
        if !avoid.iter().any(|id| self.has(id)) {
            return self.clone();
        }
        self.followed_by(self.workers.iter().filter(|worker| !avoid.contains(&worker.id)).cloned())
    }

    /// Each shard's index in `workers`, which must not be empty.
    fn owners(&self, table: &Table) -> Arc<[usize]> {
        let mut placements = self.placements.lock();
        if placements.len() > CACHED_PLACEMENTS {
            placements.clear();
        }
        let place = || {
            let names: Vec<_> = self.workers.iter().map(|worker| &*worker.id.name).collect();
            let before = self.earlier.get(&table.id).into_iter().flat_map(|names| names.iter());
            let before: Vec<_> = before.map(AsRef::as_ref).collect();
            placement::owners(table.id.0, table.shard_count(), &names, &before).into()
        };
        placements.entry(table.id).or_insert_with(place).clone()
    }

    fn assign(&self, table: &Table, shards: &[u32]) -> Vec<(WorkerHandle, Vec<u32>)> {
        let owners = self.owners(table);
        let mut shares = vec![Vec::new(); self.workers.len()];
        shards.iter().for_each(|shard| shares[owners[*shard as usize]].push(*shard));
        let shares = self.workers.iter().zip(shares).filter(|(_, share)| !share.is_empty());
        shares.map(|(worker, share)| (worker.clone(), share)).collect()
    }
}

/// What this coordinator knows of a worker that it has heard of.
#[derive(Clone)]
enum Standing {
    Connecting,
    Unreachable(String),
    Refused(String),
    Willing(WorkerHandle),
    Draining(WorkerHandle),
    Left,
}

#[derive(Default)]
pub struct Workers {
    /// Those that are given work.
    serving: watch::Sender<Arc<Crew>>,
    known: watch::Sender<Vec<(Member, Standing)>>,
    /// Until the first query no cache is warm, so a new worker has nobody to catch up with.
    has_served: AtomicBool,
}

/// A worker chosen to encode a part, which counts as busier until this is dropped.
pub(crate) struct Encoder {
    pub worker: WorkerHandle,
}

impl Drop for Encoder {
    fn drop(&mut self) {
        self.worker.encodes.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Workers {
    /// Shares `shards` out among the live workers that are not in `avoid`.
    pub async fn assign(
        &self,
        table: &Table,
        shards: &[u32],
        avoid: &[WorkerId],
    ) -> Result<Vec<(WorkerHandle, Vec<u32>)>, Status> {
        self.has_served.store(true, Ordering::Relaxed);
        Ok(self.crew(avoid).await?.assign(table, shards))
    }

    /// As [`Self::assign`], for work that is not a query.
    pub(crate) async fn share_out(
        &self,
        table: &Table,
        shards: &[u32],
    ) -> Result<Vec<(WorkerHandle, Vec<u32>)>, Status> {
        Ok(self.crew(&[]).await?.assign(table, shards))
    }

    /// The worker with the fewest parts to encode. A quiet cluster keeps to the same one, whose
    /// dictionaries are at hand.
    pub(crate) async fn encoder(&self, avoid: &[WorkerId]) -> Result<Encoder, Status> {
        let crew = self.crew(avoid).await?;
        let idlest =
            crew.workers.iter().min_by_key(|worker| worker.encodes.load(Ordering::Relaxed));
        let worker = idlest.expect("a crew that is handed out has a worker").clone();
        worker.encodes.fetch_add(1, Ordering::Relaxed);
        Ok(Encoder { worker })
    }

    /// How many workers there are, and the most bytes that all of them take in one part.
    pub(crate) async fn capacity(&self) -> Result<(usize, u64), Status> {
        let crew = self.crew(&[]).await?;
        let part_bytes = crew.workers.iter().map(|worker| worker.part_bytes).min();
        Ok((crew.workers.len(), part_bytes.unwrap_or_default()))
    }

    pub(crate) fn count(&self) -> usize {
        self.serving.borrow().workers.len()
    }

    /// Returns once the number of workers in service is one that `wanted` accepts.
    pub(crate) async fn wait_for(&self, wanted: impl Fn(usize) -> bool) {
        let _ = self.serving.subscribe().wait_for(|crew| wanted(crew.workers.len())).await;
    }

    /// Every worker that answers, whether or not it is in service.
    pub(crate) fn reachable(&self) -> Vec<WorkerHandle> {
        let handle = |(_, standing): &(Member, Standing)| match standing {
            Standing::Willing(worker) | Standing::Draining(worker) => Some(worker.clone()),
            _ => None,
        };
        self.known.borrow().iter().filter_map(handle).collect()
    }

    /// Each known worker, with its state as `status` shows it.
    pub(crate) fn states(&self) -> Vec<(Member, String)> {
        let serving = self.serving.borrow().clone();
        let state = |standing: &Standing| match standing {
            Standing::Connecting => "connecting".into(),
            Standing::Unreachable(why) => format!("unreachable: {why}"),
            Standing::Refused(why) => format!("refused: {why}"),
            Standing::Willing(worker) if serving.has(&worker.id) => "ready".into(),
            Standing::Willing(_) => "warming".into(),
            Standing::Draining(_) | Standing::Left => "draining".into(),
        };
        let known = self.known.borrow();
        known.iter().map(|(member, standing)| (member.clone(), state(standing))).collect()
    }

    /// Never empty.
    async fn crew(&self, avoid: &[WorkerId]) -> Result<Arc<Crew>, Status> {
        let mut serving = self.serving.subscribe();
        loop {
            let all = serving.borrow_and_update().clone();
            let crew = all.without(avoid);
            if !crew.workers.is_empty() {
                return Ok(crew);
            }
            let (patience, problem) = match all.workers.is_empty() {
                true => (WAIT_FOR_A_WORKER, "no worker is running"),
                false => (WAIT_FOR_NEWS, "every worker has failed"),
            };
            timeout(patience, serving.changed())
                .await
                .map_err(|_| Status::unavailable(problem))?
                .ok();
        }
    }
}
