//! The task that keeps one query's answer current, for all its watchers.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use datafusion::sql::sqlparser::ast::Statement;
use headcount_catalog::{Edit, Snapshot, Version};
use tokio::{
    sync::watch,
    time::{sleep, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use super::answer::Answer;
use crate::{
    coordinator::Coordinator,
    query::{Planned, Progress, QueryError, offload},
};

/// What a subscription is charged for its plan.
const PLAN_BYTES: usize = 256 << 10;
/// A query that must be run whole rests for this long between runs, and for so many times the run.
const MIN_REST: Duration = Duration::from_millis(100);
const REST_PER_RUN: u32 = 3;
/// How often a query that reads the time is run.
const CLOCK_TICK: Duration = Duration::from_secs(1);
/// For so long it waits for workers or storage to come back. Then its watchers may try elsewhere.
const PATIENCE: Duration = Duration::from_secs(20);
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// An answer, and the newest version at which it is known to hold.
type Current = (Version, Arc<Answer>);
type Latest = Option<Result<Current, Status>>;

/// Dropping it stops the work.
pub(super) struct Subscription {
    latest: watch::Receiver<Latest>,
    _tasks: (AbortOnDropHandle<()>, Arc<AbortOnDropHandle<()>>),
}

pub(super) struct News(watch::Receiver<Latest>);

impl Subscription {
    pub fn start(
        coordinator: Arc<Coordinator>,
        statement: Statement,
        poller: Arc<AbortOnDropHandle<()>>,
    ) -> Self {
        let (sender, latest) = watch::channel(None);
        let follower =
            Follower { coordinator, statement, plan: None, ran: Instant::now(), current: None };
        let task = tokio::spawn(async move {
            let Err(failure) = follower.follow(&sender).await;
            sender.send_replace(Some(Err(failure)));
        });
        Self { latest, _tasks: (AbortOnDropHandle::new(task), poller) }
    }

    pub fn has_failed(&self) -> bool {
        self.latest.has_changed().is_err() || matches!(*self.latest.borrow(), Some(Err(_)))
    }

    pub fn news(&self) -> News {
        News(self.latest.clone())
    }
}

impl News {
    /// The newest answer, once it is not `told` and holds at version `first` or later.
    pub async fn next(
        &mut self,
        first: Version,
        told: Option<&Arc<Answer>>,
    ) -> Result<Current, Status> {
        let is_news = |latest: &Latest| match latest {
            Some(Ok((version, answer))) => {
                *version >= first && told.is_none_or(|told| !Arc::ptr_eq(told, answer))
            }
            other => other.is_some(),
        };
        let latest = self.0.wait_for(is_news).await.ok().and_then(|latest| latest.clone());
        latest.unwrap_or_else(|| Err(Status::internal("the subscription failed")))
    }
}

struct Follower {
    coordinator: Arc<Coordinator>,
    statement: Statement,
    /// At the version of `current`. A failure takes it away.
    plan: Option<Planned>,
    /// When the plan was made.
    ran: Instant,
    current: Option<Current>,
}

impl Follower {
    async fn follow(
        mut self,
        latest: &watch::Sender<Latest>,
    ) -> Result<std::convert::Infallible, Status> {
        let coordinator = self.coordinator.clone();
        let memory = coordinator.engine.standing_memory();
        memory.try_grow(PLAN_BYTES).map_err(QueryError::from)?;
        let mut heads = coordinator.log.watch();
        let (mut _lease, mut failing_since) = (None, None);
        loop {
            // The last lease keeps the rows that came since readable, until they are folded in.
            let lease = coordinator.leases.hold_head(&coordinator.log);
            let snapshot = heads.borrow_and_update().clone();
            let rest = match self.refresh(&snapshot).await {
                Ok(rest) => rest,
                Err(status) if self.current.is_none() => return Err(status),
                Err(status) => {
                    let may_pass = matches!(status.code(), Code::Unavailable | Code::Aborted);
                    if !may_pass
                        || failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
                    {
                        let message = format!("the watch has ended: {}", status.message());
                        return Err(Status::new(status.code(), message));
                    }
                    sleep(RETRY_AFTER).await;
                    continue;
                }
            };
            (_lease, failing_since) = (Some(lease), None);
            latest.send_replace(self.current.clone().map(Ok));
            if let Some(rest) = rest {
                sleep(rest).await;
            }
            let ticks = self.plan.as_ref().is_some_and(Planned::follows_clock);
            tokio::select! {
                _ = heads.changed() => {}
                () = sleep_until((self.ran + CLOCK_TICK).into()), if ticks => {}
            }
        }
    }

    /// Brings the answer to `snapshot`, and says how long to rest if that was costly.
    async fn refresh(&mut self, snapshot: &Arc<Snapshot>) -> Result<Option<Duration>, Status> {
        let coordinator = self.coordinator.clone();
        let mut earlier = self.plan.take();
        let progress = match &mut earlier {
            Some(plan) if plan.follows_clock() && self.ran.elapsed() >= CLOCK_TICK => {
                Progress::Stale
            }
            Some(plan) if self.only_added_up_to(snapshot.version).await => {
                plan.advance(snapshot).await?
            }
            _ => Progress::Stale,
        };
        let (plan, rest) = match earlier {
            Some(plan) if progress != Progress::Stale => {
                if progress == Progress::Folded {
                    self.run(&plan).await?;
                }
                (plan, None)
            }
            earlier => {
                let _permit = coordinator.live.runs.acquire().await;
                let (statement, is_first) = (self.statement.clone(), self.current.is_none());
                self.ran = Instant::now();
                let plan = coordinator.engine.plan_standing(snapshot.clone(), statement, earlier);
                let plan = plan.await?;
                self.run(&plan).await?;
                (plan, (!is_first).then(|| MIN_REST.max(self.ran.elapsed() * REST_PER_RUN)))
            }
        };
        self.plan = Some(plan);
        self.current.iter_mut().for_each(|(version, _)| *version = snapshot.version);
        Ok(rest)
    }

    async fn only_added_up_to(&self, version: Version) -> bool {
        let Some((known, _)) = self.current else { return false };
        let commits = self.coordinator.log.commits(known, version).await;
        commits.is_ok_and(|commits| commits.iter().flat_map(|it| &it.edits).all(Edit::only_adds))
    }

    async fn run(&mut self, plan: &Planned) -> Result<(), QueryError> {
        let memory = self.coordinator.engine.standing_memory();
        let batch = plan.run(&memory).await?;
        let (previous, key) = (self.current.clone().map(|(_, answer)| answer), plan.key.clone());
        let bytes = memory.size();
        let compare = move || Answer::after(previous.as_deref(), batch, key, memory);
        if let Some(answer) = offload(bytes, compare).await? {
            self.current = Some((Version::default(), Arc::new(answer)));
        }
        Ok(())
    }
}
