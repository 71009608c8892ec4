//! Who is alive, who leads, and which version has been announced.
//!
//! None of it is needed for safety, which rests on the log alone.

#[cfg_attr(not(feature = "etcd"), path = "etcd/absent.rs")]
mod etcd;
mod lobby;
mod member;

use std::sync::Arc;

use headcount_catalog::{CatalogError, Log, Snapshot, Version};
use headcount_transport::{Transport, TransportError};
use tokio::sync::watch;

use crate::{etcd::Etcd, lobby::Lobby};
pub use crate::{
    lobby::join,
    member::{Member, Role, Roster, describe, is_same_node, mismatch},
};

#[derive(Debug, thiserror::Error)]
pub enum MembershipError {
    #[error(
        "this binary was built without etcd: use the release archive, or install protoc and \
         build with `--features etcd`"
    )]
    BuiltWithoutEtcd,
    #[error("etcd at {endpoint} is unavailable: {cause}")]
    Etcd { endpoint: String, cause: String },
    #[error(
        "etcd knows version {announced} of this store, but {location} ends at version {stored}: \
         it is a copy or a backup, so give it a prefix of its own, as in --etcd \
         http://HOST:2379/restored"
    )]
    StoreIsBehind { location: String, announced: u64, stored: u64 },
    #[error("others cannot reach this node at {0}: say where they can with --advertise")]
    NoAddress(String),
    #[error("{0}")]
    Refused(String),
    #[error("cannot listen: {0}")]
    Listen(#[from] std::io::Error),
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
}

/// One node's place in its cluster.
pub struct Membership {
    log: Arc<Log>,
    me: watch::Sender<Member>,
    roster: watch::Sender<Roster>,
    registry: Registry,
}

enum Registry {
    /// This is the only coordinator, and workers join it.
    Lobby(Lobby),
    Etcd(Etcd),
}

impl Membership {
    /// With no `etcd` URLs, a cluster that `me` leads alone.
    pub async fn new(
        log: Arc<Log>,
        me: Member,
        etcd: &[String],
        transport: &Transport,
    ) -> Result<Self, MembershipError> {
        let (registry, roster) = if etcd.is_empty() {
            (Registry::Lobby(Lobby::default()), Roster::of(&me, vec![me.clone()]))
        } else {
            (Registry::Etcd(Etcd::connect(etcd, &me, transport).await?), Roster::default())
        };
        Ok(Self { log, me: watch::Sender::new(me), roster: watch::Sender::new(roster), registry })
    }

    /// Keeps this node listed and the roster fresh, through any outage.
    pub async fn run(&self) -> MembershipError {
        match &self.registry {
            Registry::Lobby(lobby) => lobby.run(self).await,
            Registry::Etcd(etcd) => etcd.run(self).await,
        }
    }

    /// Takes this node off the list at once, once [`Self::run`] has been dropped.
    pub async fn leave(&self) {
        if let Registry::Etcd(etcd) = &self.registry {
            etcd.leave().await;
        }
    }

    pub fn me(&self) -> Member {
        self.me.borrow().clone()
    }

    /// Changes what the others are told of this node.
    pub fn update(&self, change: impl FnOnce(&mut Member)) {
        self.me.send_if_modified(|me| {
            let before = me.clone();
            change(me);
            *me != before
        });
    }

    pub fn roster(&self) -> watch::Receiver<Roster> {
        self.roster.subscribe()
    }

    /// Lists a worker that has asked to join.
    pub fn welcome(&self, worker: Member) -> Result<(), MembershipError> {
        let Registry::Lobby(lobby) = &self.registry else {
            let reason = "this coordinator finds its workers in etcd: use --etcd, not --join";
            return Err(MembershipError::Refused(reason.into()));
        };
        lobby.welcome(self, worker);
        Ok(())
    }

    /// A version that holds every write acknowledged before this call, by any coordinator.
    pub async fn current(&self) -> Result<Arc<Snapshot>, CatalogError> {
        let Registry::Etcd(etcd) = &self.registry else { return Ok(self.log.head()) };
        match etcd.announced().await {
            Some(version) => self.log.at(version).await,
            // Slower, and never behind: nothing is announced before it is stored.
            None => self.log.newest().await,
        }
    }

    /// Makes [`Self::current`] give at least `version` on every coordinator.
    pub async fn announce(&self, version: Version) -> Result<(), MembershipError> {
        match &self.registry {
            Registry::Lobby(_) => Ok(()),
            Registry::Etcd(etcd) => etcd.announce(version).await.inspect_err(|it| self.doubt(it)),
        }
    }

    /// Until etcd answers again, this node does not lead and knows of no leader.
    fn doubt(&self, error: &MembershipError) {
        self.roster.send_modify(|roster| {
            if roster.problem.replace(error.to_string()).is_none() {
                tracing::warn!("{error}");
            }
        });
    }

    fn publish(&self, roster: Roster) {
        self.roster.send_if_modified(|known| std::mem::replace(known, roster) != *known);
    }
}
