//! How nodes describe themselves, and who among them leads.

use std::{net::SocketAddr, sync::LazyLock};

use headcount_catalog::Store;
pub use headcount_proto::internal::{Member, member::Role};
use headcount_transport::Transport;

use crate::MembershipError;

static PROCESS: LazyLock<u64> = LazyLock::new(rand::random);

/// A node of this process that listens on `address`. Its ID is its address.
pub fn describe(
    role: Role,
    store: &Store,
    transport: &Transport,
    address: SocketAddr,
    advertise: Option<String>,
) -> Member {
    let url = match advertise {
        Some(url) if url.contains("://") => url,
        Some(address) => transport.url(address),
        None => transport.url(address),
    };
    Member {
        id: url.split_once("://").map_or(url.as_str(), |(_, address)| address).into(),
        role: role.into(),
        url,
        release: env!("CARGO_PKG_VERSION").into(),
        store_id: store.id().to_string(),
        store_location: store.location().into(),
        pid: std::process::id(),
        process: *PROCESS,
        draining: false,
        oldest_version: None,
    }
}

/// Refuses an address such as 0.0.0.0, which on another machine would mean that machine.
pub(crate) fn require_reachable(member: &Member) -> Result<(), MembershipError> {
    let address = member.url.split_once("://").and_then(|(_, it)| it.parse::<SocketAddr>().ok());
    match address {
        Some(address) if address.ip().is_unspecified() => {
            Err(MembershipError::NoAddress(member.url.clone()))
        }
        _ => Ok(()),
    }
}

pub fn is_same_node(left: &Member, right: &Member) -> bool {
    (left.process, &left.url) == (right.process, &right.url)
}

/// Why `coordinator` cannot work with `worker`, if it cannot.
pub fn mismatch(coordinator: &Member, worker: &Member) -> Option<String> {
    let Member { id, release, store_location, .. } = worker;
    if *release != coordinator.release {
        let ours = &coordinator.release;
        Some(format!("worker {id} runs release {release}, and the coordinator {ours}"))
    } else if worker.store_id != coordinator.store_id {
        let ours = &coordinator.store_location;
        Some(format!(
            "worker {id} uses other storage ({store_location}) than the coordinator ({ours})"
        ))
    } else {
        None
    }
}

/// The cluster, as one coordinator last saw it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    /// Those of this store, longest-serving first.
    pub coordinators: Vec<Member>,
    /// All of them, even those that will be refused.
    pub workers: Vec<Member>,
    /// Why this may be out of date.
    pub problem: Option<String>,
}

impl Roster {
    pub(crate) fn of(me: &Member, members: Vec<Member>) -> Self {
        let (mut coordinators, workers): (Vec<_>, _) =
            members.into_iter().partition(|member| member.role() == Role::Coordinator);
        coordinators.retain(|coordinator| coordinator.store_id == me.store_id);
        Self { coordinators, workers, problem: None }
    }

    /// The coordinator that writes go through.
    pub fn leader(&self) -> Option<&Member> {
        let leader = self.coordinators.iter().find(|coordinator| !coordinator.draining);
        leader.filter(|_| self.problem.is_none())
    }
}
