//! Subscriptions: queries whose watchers are told of each change. `docs/live.md` describes them.

mod answer;
mod subscription;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use arrow::array::RecordBatch;
use datafusion::sql::sqlparser::ast::Statement;
use futures::{StreamExt, stream::BoxStream};
use headcount_catalog::Version;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::Status;

use self::{answer::Answer, subscription::Subscription};
use crate::{
    coordinator::Coordinator,
    query::{self, QueryError, offload},
};

/// What a watcher is charged for its stream.
const WATCHER_BYTES: usize = 32 << 10;
/// How often a coordinator that makes no commits itself asks for the newest version.
const POLL_EVERY: Duration = Duration::from_millis(10);
const CHECK_LEAD_EVERY: Duration = Duration::from_millis(250);

/// A query's whole answer at a version, or how it differs from that of the last event.
#[derive(Clone)]
pub(crate) struct Event {
    pub version: Version,
    pub is_snapshot: bool,
    /// The columns that identify a row.
    pub key: Vec<usize>,
    pub upserts: RecordBatch,
    /// Each upsert's place in the new answer.
    pub positions: Vec<u32>,
    /// Rows of the last answer. They are applied before the upserts.
    pub deletes: RecordBatch,
}

pub(crate) struct Live {
    /// By the statement as it prints, so spacing and the case of keywords make no difference.
    subscriptions: Mutex<HashMap<String, Weak<Subscription>>>,
    poller: Mutex<Weak<AbortOnDropHandle<()>>>,
    /// Bounds the subscriptions that run their whole query at one time.
    runs: Semaphore,
    /// Ends the streams that would never end by themselves.
    pub stopping: CancellationToken,
}

impl Live {
    pub fn new(max_runs: usize) -> Self {
        Self {
            subscriptions: Mutex::default(),
            poller: Mutex::default(),
            runs: Semaphore::new(max_runs.clamp(1, Semaphore::MAX_PERMITS)),
            stopping: CancellationToken::new(),
        }
    }

    /// `work`, unless the coordinator stops first.
    pub async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> Result<T, Status> {
        let outcome = self.stopping.run_until_cancelled(work).await;
        outcome.ok_or_else(|| Status::unavailable("the coordinator is stopping"))
    }
}

impl Coordinator {
    /// A snapshot that holds every acknowledged write and is not before `min_version`, then changes.
    /// Each is worked out when it is asked for, so a slow reader gets several commits in one.
    pub async fn watch(
        self: &Arc<Self>,
        sql: &str,
        min_version: Version,
    ) -> Result<BoxStream<'static, Result<Event, Status>>, Status> {
        let statement = query::parse(sql)?;
        if !matches!(statement, Statement::Query(_)) {
            return Err(Status::invalid_argument("only a SELECT can be watched"));
        }
        let mut first = self.current().await?.0.version;
        if first < min_version {
            first = self.log.newest().await?.version;
        }
        if first < min_version {
            let (seen, stored) = (min_version.0, first.0);
            return Err(Status::failed_precondition(format!(
                "the watcher has seen version {seen}, but this store ends at version {stored}"
            )));
        }
        let memory = self.engine.standing_memory();
        memory.try_grow(WATCHER_BYTES).map_err(QueryError::from)?;
        let (coordinator, subscription) = (self.clone(), self.subscribe(statement));
        let events = async_stream::try_stream! {
            let (_memory, mut news) = (memory, subscription.news());
            let mut told: Option<Arc<Answer>> = None;
            loop {
                let next = news.next(first, told.as_ref());
                let (version, answer) = coordinator.live.unless_stopping(next).await??;
                let (old, new) = (told.replace(answer.clone()), answer.clone());
                let event = offload(answer.bytes(), move || new.event(old.as_deref(), version));
                if let Some(event) = event.await.map_err(QueryError::from)? {
                    yield event;
                }
            }
        };
        Ok(events.boxed())
    }

    fn subscribe(self: &Arc<Self>, statement: Statement) -> Arc<Subscription> {
        let text = statement.to_string();
        let mut subscriptions = self.live.subscriptions.lock();
        let running = subscriptions.get(&text).and_then(Weak::upgrade);
        running.filter(|it| !it.has_failed()).unwrap_or_else(|| {
            subscriptions.retain(|_, it| it.strong_count() > 0);
            let started = Arc::new(Subscription::start(self.clone(), statement, self.poller()));
            subscriptions.insert(text, Arc::downgrade(&started));
            started
        })
    }

    /// A task that keeps the log's head moving, for as long as somebody holds it.
    fn poller(self: &Arc<Self>) -> Arc<AbortOnDropHandle<()>> {
        let mut poller = self.live.poller.lock();
        poller.upgrade().unwrap_or_else(|| {
            let task = Arc::new(AbortOnDropHandle::new(tokio::spawn(self.clone().poll_log())));
            *poller = Arc::downgrade(&task);
            task
        })
    }

    async fn poll_log(self: Arc<Self>) {
        loop {
            let began = Instant::now();
            let polled = !self.is_leader() && self.current().await.is_ok();
            let pause = if polled { POLL_EVERY.max(began.elapsed()) } else { CHECK_LEAD_EVERY };
            tokio::time::sleep(pause).await;
        }
    }
}
