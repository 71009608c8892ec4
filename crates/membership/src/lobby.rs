//! Membership without etcd: workers keep telling one coordinator that they are there.

use std::time::{Duration, Instant};

use headcount_proto::internal::lobby_client::LobbyClient;
use headcount_transport::Transport;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use crate::{Member, Membership, MembershipError, Roster, is_same_node, member::require_reachable};

const REPEAT_EVERY: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// A coordinator that is only stopping or restarting is not worth a warning.
const WARN_AFTER_FAILURES: u64 = 20;
const FORGET_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Lobby {
    /// Each with the time it was last heard from.
    workers: Mutex<Vec<(Member, Instant)>>,
}

impl Lobby {
    pub fn welcome(&self, membership: &Membership, worker: Member) {
        let mut workers = self.workers.lock();
        match workers.iter_mut().find(|(known, _)| is_same_node(known, &worker)) {
            Some((_, heard)) => *heard = Instant::now(),
            None => workers.push((worker, Instant::now())),
        }
        publish(membership, &workers);
    }

    pub async fn run(&self, membership: &Membership) -> MembershipError {
        loop {
            sleep(REPEAT_EVERY).await;
            let mut workers = self.workers.lock();
            workers.retain(|(_, heard)| heard.elapsed() < FORGET_AFTER);
            publish(membership, &workers);
        }
    }
}

fn publish(membership: &Membership, workers: &[(Member, Instant)]) {
    let me = membership.me();
    let members = workers.iter().map(|(worker, _)| worker.clone()).chain([me.clone()]);
    membership.publish(Roster::of(&me, members.collect()));
}

/// Keeps `worker` on the list of the coordinator at `url`, until that one turns it away.
pub async fn join(url: &str, worker: Member, transport: &Transport) -> MembershipError {
    let channel = require_reachable(&worker).and_then(|()| Ok(transport.channel(url)?));
    let mut lobby = match channel {
        Ok(channel) => LobbyClient::new(channel),
        Err(error) => return error,
    };
    let (mut has_joined, mut failures) = (false, 0_u64);
    loop {
        let reply = timeout(FORGET_AFTER, lobby.join(worker.clone())).await;
        let Err(status) = reply.unwrap_or_else(|_| Err(Status::unavailable("it does not answer")))
        else {
            (has_joined, failures) = (true, 0);
            sleep(REPEAT_EVERY).await;
            continue;
        };
        let refused = match status.code() {
            Code::FailedPrecondition | Code::Unimplemented => true,
            // Later on, this is a token in the middle of being rotated.
            Code::Unauthenticated | Code::PermissionDenied => !has_joined,
            _ => false,
        };
        if refused {
            return MembershipError::Refused(format!("{url} refused: {}", status.message()));
        }
        failures += 1;
        if failures == WARN_AFTER_FAILURES {
            tracing::warn!("cannot join {url}, and will keep trying: {}", status.message());
        }
        sleep(RETRY_AFTER).await;
    }
}
