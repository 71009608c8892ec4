//! Finding the coordinator that a write should go through.

use std::time::Duration;

use headcount_membership::{Member, is_same_node};
use headcount_proto::{
    MAX_MESSAGE_BYTES,
    internal::{LeadsRequest, peer_client::PeerClient},
    v1::headcount_client::HeadcountClient,
};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Status, metadata::MetadataValue};

use crate::{cluster::Link, coordinator::Coordinator};

/// Outlasts a dead leader's lease.
const WAIT_FOR_A_LEADER: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_millis(100);
const FORWARDED: &str = "headcount-forwarded";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Client,
    /// It took this one for the leader. Being wrong about that is safe, and going in circles is not.
    Coordinator,
}

impl Origin {
    pub fn of<T>(request: &Request<T>) -> Self {
        if request.metadata().contains_key(FORWARDED) { Self::Coordinator } else { Self::Client }
    }
}

pub(crate) enum Route {
    Here,
    Leader(Box<Leader>),
}

pub(crate) struct Leader {
    pub client: HeadcountClient<Link>,
}

impl Leader {
    pub fn request<T>(message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert(FORWARDED, MetadataValue::from_static("1"));
        request
    }

    /// `UNAVAILABLE` would tell the client that nothing changed, and the leader may have died
    /// between its commit and its reply.
    pub fn failure(status: Status) -> Status {
        if Link::broke(&status) {
            let cause = status.message().into();
            return headcount_catalog::CatalogError::OutcomeUnknown { cause }.into();
        }
        status
    }
}

impl Coordinator {
    pub fn is_leader(&self) -> bool {
        let me = self.membership.me();
        self.membership.roster().borrow().leader().is_some_and(|it| is_same_node(it, &me))
    }

    /// Waits out an election. A write cannot be sent twice, so the leader must confirm that it leads first.
    pub async fn route(&self, origin: Origin) -> Result<Route, Status> {
        let deadline = Instant::now() + WAIT_FOR_A_LEADER;
        while origin == Origin::Client && !self.is_leader() {
            let roster = self.membership.roster().borrow().clone();
            let problem = match roster.leader() {
                Some(leader) => match self.reach(leader).await {
                    Ok(leader) => return Ok(Route::Leader(Box::new(leader))),
                    Err(status) => status.message().into(),
                },
                None => roster.problem.unwrap_or_else(|| "no coordinator leads".into()),
            };
            if Instant::now() > deadline {
                return Err(Status::unavailable(format!("cannot write: {problem}")));
            }
            sleep(RETRY_AFTER).await;
        }
        Ok(Route::Here)
    }

    /// The other coordinators.
    pub fn peers(&self) -> Vec<Member> {
        let (me, mut all) =
            (self.membership.me(), self.membership.roster().borrow().coordinators.clone());
        all.retain(|other| !is_same_node(other, &me));
        all
    }

    /// A connection to another coordinator, whether or not it leads.
    pub fn dial(&self, peer: &Member) -> Result<Leader, Status> {
        let channel = self.transport.channel(&peer.url);
        let channel = channel.map_err(|error| Status::unavailable(error.to_string()))?;
        let link = Link::new(peer.id.clone(), channel, CancellationToken::new());
        Ok(Leader { client: HeadcountClient::new(link) })
    }

    pub async fn reach(&self, leader: &Member) -> Result<Leader, Status> {
        let name = format!("the leader, {},", leader.id);
        let known = self.writes.leader.lock().clone().filter(|(url, _)| *url == leader.url);
        let link = match known {
            Some((_, link)) => link,
            None => {
                let channel = self.transport.channel(&leader.url);
                let channel = channel.map_err(|error| Status::unavailable(error.to_string()))?;
                Link::new(name.clone(), channel, CancellationToken::new())
            }
        };
        *self.writes.leader.lock() = Some((leader.url.clone(), link.clone()));
        let mut peer = PeerClient::new(link.clone());
        let ping = timeout(PING_TIMEOUT, peer.leads(LeadsRequest {})).await;
        ping.map_err(|_| Status::unavailable(format!("{name} does not answer")))??;
        Ok(Leader {
            client: HeadcountClient::new(link).max_decoding_message_size(MAX_MESSAGE_BYTES),
        })
    }
}
