//! Checking each listed worker in, and listening to its heartbeat.
//!
//! The roster only says whom to call. A worker is used for as long as it answers this
//! coordinator, so trouble in etcd takes no worker away.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use headcount_catalog::Store;
use headcount_membership::{Member, Membership, is_same_node, mismatch};
use headcount_proto::internal::{AttendRequest, Beat, attendance_client::AttendanceClient};
use headcount_transport::Transport;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status, Streaming};

use super::{Link, Standing, WorkerHandle, WorkerId, Workers};

/// A worker beats several times in this long.
const STALLED_AFTER: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(200);
const RECONSIDER_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct Attendance<'a> {
    pub workers: &'a Workers,
    pub membership: &'a Membership,
    pub store: &'a Store,
    pub transport: &'a Transport,
}

impl Workers {
    /// Why `worker` is not wanted here, if that has been found.
    pub(crate) fn refusal(&self, worker: &Member) -> Option<String> {
        self.known.borrow().iter().find_map(|(known, standing)| match standing {
            Standing::Refused(why) if is_same_node(known, worker) => Some(why.clone()),
            _ => None,
        })
    }

    /// Returns the standing that it had.
    fn stand(&self, worker: &Member, standing: Option<Standing>) -> Option<Standing> {
        let mut before = None;
        self.known.send_modify(|known| {
            let place = known.iter().position(|(known, _)| is_same_node(known, worker));
            before = place.map(|place| known.swap_remove(place).1);
            known.extend(standing.map(|standing| (worker.clone(), standing)));
        });
        before
    }
}

impl Attendance<'_> {
    pub async fn run(&self) {
        let mut roster = self.membership.roster();
        let mut attending = FuturesUnordered::new();
        loop {
            let listed = roster.borrow_and_update().workers.clone();
            for worker in listed {
                if !self.workers.known.borrow().iter().any(|(it, _)| is_same_node(it, &worker)) {
                    self.workers.stand(&worker, Some(Standing::Connecting));
                    attending.push(self.attend(worker));
                }
            }
            tokio::select! {
                _ = roster.changed() => {}
                Some(()) = attending.next() => {}
            }
        }
    }

    /// Returns once the worker neither answers nor is listed.
    async fn attend(&self, worker: Member) {
        let roster = self.membership.roster();
        loop {
            let ended = self.spell(&worker).await;
            let why = ended.message().to_owned();
            let (standing, pause) = match ended.code() {
                Code::FailedPrecondition => (Standing::Refused(why), RECONSIDER_AFTER),
                _ => (Standing::Unreachable(why), RETRY_AFTER),
            };
            let before = self.workers.stand(&worker, Some(standing));
            match (ended.code(), before) {
                (Code::Ok, _) => {
                    tracing::info!("worker {} has drained", worker.id);
                    // Its entry may outlast it by a few seconds.
                    self.workers.stand(&worker, Some(Standing::Left));
                    let listed = |all: &[Member]| all.iter().any(|it| is_same_node(it, &worker));
                    let _ = roster.clone().wait_for(|roster| !listed(&roster.workers)).await;
                }
                (_, Some(Standing::Refused(_) | Standing::Unreachable(_))) => {}
                _ => tracing::warn!("not using worker {}: {}", worker.id, ended.message()),
            }
            if !roster.borrow().workers.iter().any(|listed| is_same_node(listed, &worker)) {
                self.workers.stand(&worker, None);
                return;
            }
            sleep(pause).await;
        }
    }

    /// One spell of service, and why it ended: `OK` if the worker drained.
    async fn spell(&self, worker: &Member) -> Status {
        static SPELLS: AtomicU64 = AtomicU64::new(0);
        let channel = match self.transport.channel(&worker.url) {
            Ok(channel) => channel,
            Err(error) => return Status::failed_precondition(error.to_string()),
        };
        let lost = CancellationToken::new();
        let link = Link::new(format!("worker {}", worker.id), channel, lost.clone());
        let serve = async {
            let mut beats = self.check_in(worker, link.clone()).await?;
            let mut beat = next_beat(&mut beats).await?;
            let spell = SPELLS.fetch_add(1, Ordering::Relaxed);
            let id = WorkerId { name: worker.id.as_str().into(), spell };
            let (part_bytes, encodes) = (beat.part_bytes, Arc::default());
            let handle = WorkerHandle { id: id.clone(), link, part_bytes, encodes };
            if !beat.draining {
                tracing::info!("worker {id} is at {}", worker.url);
                self.workers.stand(worker, Some(Standing::Willing(handle.clone())));
            }
            while !beat.draining {
                beat = next_beat(&mut beats).await?;
            }
            self.workers.stand(worker, Some(Standing::Draining(handle)));
            let mut serving = self.workers.serving.subscribe();
            while serving.borrow_and_update().has(&id) {
                tokio::select! {
                    _ = serving.changed() => {}
                    beat = next_beat(&mut beats) => drop(beat?),
                }
            }
            Ok::<_, Status>(Status::ok(""))
        };
        // After a drain the link stays up, for the calls that are still running.
        serve.await.unwrap_or_else(|failure| {
            lost.cancel();
            failure
        })
    }

    async fn check_in(&self, worker: &Member, link: Link) -> Result<Streaming<Beat>, Status> {
        let me = self.membership.me();
        if let Some(why) = mismatch(&me, worker) {
            return Err(Status::failed_precondition(why));
        }
        let attend = async |probe| {
            let request = AttendRequest { process: worker.process, probe };
            let reply =
                timeout(STALLED_AFTER, AttendanceClient::new(link.clone()).attend(request)).await;
            Ok::<_, Status>(reply.map_err(|_| stalled())??.into_inner())
        };
        // This comes first so that a dead worker costs no writes.
        let beats = attend(None).await?;
        if worker.process == me.process {
            return Ok(beats);
        }
        // A copy of a store has the same ID, but what a worker wrote there would be lost.
        match timeout(STALLED_AFTER, self.store.put_probe()).await {
            Ok(Ok(probe)) => {
                let beats = attend(Some(probe.clone())).await;
                let _ = timeout(STALLED_AFTER, self.store.delete_probe(&probe)).await;
                beats
            }
            // A store that is full or read-only can still answer queries.
            _ if worker.store_location == me.store_location => Ok(beats),
            _ => Err(Status::unavailable("cannot check that it uses the same storage")),
        }
    }
}

async fn next_beat(beats: &mut Streaming<Beat>) -> Result<Beat, Status> {
    let beat = timeout(STALLED_AFTER, beats.message()).await.map_err(|_| stalled())??;
    beat.ok_or_else(|| Status::unavailable("it has stopped"))
}

fn stalled() -> Status {
    Status::unavailable(format!("it has not answered for {} s", STALLED_AFTER.as_secs()))
}
