//! The write path. `docs/cluster.md` says why it is safe.

mod append;
mod claim;
mod definition;
mod encode;
mod leader;
mod load;
mod parts;
mod staged;

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
    time::Instant,
};

use headcount_catalog::{CatalogError, Edit, Snapshot, TableId};
use headcount_metrics::METRICS;
use parking_lot::Mutex;
use tokio::sync::{RwLock, Semaphore};
use tonic::Status;

pub(crate) use self::{
    append::{Acknowledgement, Appender},
    definition::{Definition, Intent, MAX_COLUMNS, check_name, conflict, new_column},
    encode::decode_edits,
    leader::{Leader, Origin, Route},
    load::{Input, Inputs, Load, Token},
};
use crate::{cluster::Link, coordinator::Coordinator};

/// What lets writes make progress side by side. Only the log's checks make them safe.
pub(crate) struct Writes {
    /// Whoever adds to a table's dictionaries holds its turn.
    turns: Locks<TableId, tokio::sync::Mutex<()>>,
    /// Jobs that replace a table's segments run one at a time.
    rewrites: Locks<TableId, tokio::sync::Mutex<()>>,
    claims: Locks<TableId, claim::Claimants>,
    /// By lower-case table name. Loads share it, and `ALTER` has it alone.
    names: Locks<String, RwLock<()>>,
    /// The rows that loads keep so that they can send a part again, in KiB.
    memory: Arc<Semaphore>,
    memory_bytes: u64,
    appends: append::Appends,
    /// The connection that writes were last forwarded on, and its URL.
    leader: Mutex<Option<(String, Link)>>,
}

impl Writes {
    pub fn new(memory_bytes: u64) -> Self {
        let kibibytes = (memory_bytes >> 10).clamp(1, u32::MAX.into());
        Self {
            turns: Locks(Mutex::default()),
            rewrites: Locks(Mutex::default()),
            claims: Locks(Mutex::default()),
            names: Locks(Mutex::default()),
            memory: Arc::new(Semaphore::new(kibibytes as usize)),
            memory_bytes: kibibytes << 10,
            appends: append::Appends::new(memory_bytes / 4),
            leader: Mutex::default(),
        }
    }

    pub fn turn(&self, table: TableId) -> Arc<tokio::sync::Mutex<()>> {
        self.turns.of(table)
    }

    pub fn name_lock(&self, table: &str) -> Arc<RwLock<()>> {
        self.names.of(table.chars().flat_map(char::to_lowercase).collect())
    }
}

/// A lock for each key, for as long as somebody uses it.
struct Locks<K, L>(Mutex<HashMap<K, Weak<L>>>);

impl<K: Hash + Eq, L: Default> Locks<K, L> {
    fn of(&self, key: K) -> Arc<L> {
        let mut locks = self.0.lock();
        locks.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = Arc::default();
            locks.insert(key, Arc::downgrade(&lock));
            lock
        })
    }
}

/// Why a commit did not happen: the log's reasons stay apart, since some are worth another try.
pub(crate) enum CommitError {
    Log(CatalogError),
    Refused(Status),
}

impl From<CatalogError> for CommitError {
    fn from(error: CatalogError) -> Self {
        Self::Log(error)
    }
}

impl From<Status> for CommitError {
    fn from(status: Status) -> Self {
        Self::Refused(status)
    }
}

impl From<CommitError> for Status {
    fn from(error: CommitError) -> Self {
        match error {
            CommitError::Log(error) => error.into(),
            CommitError::Refused(status) => status,
        }
    }
}

/// A commit that only prepares for rows changes nothing that a client sees, whether or not it
/// landed.
fn before_the_rows(error: CommitError) -> Status {
    match error {
        CommitError::Log(CatalogError::OutcomeUnknown { cause }) => Status::unavailable(cause),
        other => other.into(),
    }
}

impl Coordinator {
    /// Commits what `decide` makes of the newest version, ready to be acknowledged.
    pub async fn commit<T>(
        &self,
        mut decide: impl FnMut(&Snapshot) -> Result<(Vec<Edit>, T), Status>,
    ) -> Result<(Arc<Snapshot>, T), CommitError> {
        let began = Instant::now();
        let decide = |snapshot: &Snapshot| {
            let (edits, result) = decide(snapshot)?;
            self.check_views_survive(snapshot, &edits)?;
            Ok::<_, CommitError>((edits, result))
        };
        let (snapshot, result) = self.log.commit_with(decide).await?;
        // Even with no edits: the answer may rest on a version whose writer died before this step.
        let announced = self.membership.announce(snapshot.version).await;
        announced.map_err(|error| CatalogError::OutcomeUnknown { cause: error.to_string() })?;
        METRICS.commit_seconds.observe(began.elapsed().as_secs_f64());
        Ok((snapshot, result))
    }
}
