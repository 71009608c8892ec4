//! Membership in etcd. Everything there can be lost, and is then written again.
//!
//! - `PREFIX/members/PROCESS-URL` holds a [`Member`], under its lease. The oldest coordinator leads.
//! - `PREFIX/versions/STORE` holds the announced version.

mod endpoints;

use std::time::Duration;

use etcd_client::{
    Client, Compare, CompareOp, GetOptions, KeyValue, PutOptions, SortOrder, SortTarget, Txn,
    TxnOp, TxnOpResponse,
};
use headcount_catalog::Version;
use headcount_transport::{Transport, TransportError};
use parking_lot::Mutex;
use prost::Message;
use tokio::time::{Instant, sleep};

use self::endpoints::Endpoints;
use crate::{Member, Membership, MembershipError, Role, Roster, member::require_reachable};

const LEASE_SECONDS: i64 = 5;
/// Polling has none of a watch's ways to fall behind, and a roster is a few kilobytes.
const POLL_EVERY: Duration = Duration::from_millis(500);
/// Outlasts an election among etcd's members.
const PATIENCE: Duration = Duration::from_secs(5);
/// etcd keeps every announcement until told otherwise, and stops when it is full.
const HISTORY: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Etcd {
    endpoints: Endpoints,
    members_prefix: String,
    member_key: String,
    version_key: String,
    /// This node's lease, while etcd is known to answer.
    lease: Mutex<Option<i64>>,
}

/// What lasts from one poll to the next.
#[derive(Default)]
struct Session {
    lease: Option<i64>,
    /// A revision of etcd, and when it was the newest.
    history: Option<(i64, Instant)>,
}

impl Etcd {
    /// A path on the first URL keeps this cluster apart from others in the same etcd.
    pub async fn connect(
        urls: &[String],
        me: &Member,
        transport: &Transport,
    ) -> Result<Self, MembershipError> {
        require_reachable(me)?;
        let parse = |url: &String| {
            let parsed = url::Url::parse(url).ok().filter(|url| url.origin().is_tuple());
            parsed.ok_or_else(|| TransportError::Address(url.clone()))
        };
        let urls = urls.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        let prefix = format!("/headcount{}", urls[0].path().trim_end_matches('/'));
        let origins = urls.iter().map(|url| url.origin().ascii_serialization()).collect();
        Ok(Self {
            endpoints: Endpoints::new(origins, transport).await?,
            members_prefix: format!("{prefix}/members/"),
            member_key: format!("{prefix}/members/{:016x}-{}", me.process, me.url),
            version_key: format!("{prefix}/versions/{}", me.store_id),
            lease: Mutex::new(None),
        })
    }

    pub async fn run(&self, membership: &Membership) -> MembershipError {
        let mut me = membership.me.subscribe();
        let mut session = Session::default();
        loop {
            match self.poll(membership, &mut session).await {
                Ok(roster) => {
                    *self.lease.lock() = session.lease;
                    membership.publish(roster);
                }
                Err(error @ MembershipError::StoreIsBehind { .. }) => return error,
                Err(error) => {
                    *self.lease.lock() = None;
                    membership.doubt(&error);
                }
            }
            tokio::select! {
                () = sleep(POLL_EVERY) => {}
                _ = me.changed() => {}
            }
        }
    }

    pub async fn leave(&self) {
        let Some(lease) = self.lease.lock().take() else { return };
        // If this fails, the lease runs out.
        let _ = self.endpoints.call(|mut etcd| async move { etcd.lease_revoke(lease).await }).await;
    }

    /// `None` unless etcd can vouch for its number.
    ///
    /// An etcd that has lost its data has lost this node's entry too, and the entry comes back
    /// only after the number has been set from storage.
    pub async fn announced(&self) -> Option<Version> {
        let lease = (*self.lease.lock())?;
        let txn = Txn::new()
            .when([Compare::lease(self.member_key.as_str(), CompareOp::Equal, lease)])
            .and_then([TxnOp::get(self.version_key.as_str(), None)]);
        let reply = self.endpoints.call(|mut etcd| async move { etcd.txn(txn).await }).await;
        if reply.is_err() {
            // Spares the next queries the same wait, until a poll succeeds.
            *self.lease.lock() = None;
        }
        match reply.ok()?.op_responses().first()? {
            TxnOpResponse::Get(found) => version_in(found.kvs()),
            _ => None,
        }
    }

    /// Only ever raises the number, so a late or repeated call does no harm.
    pub async fn announce(&self, version: Version) -> Result<(), MembershipError> {
        let key = self.version_key.as_str();
        let digits = format!("{:020}", version.0);
        let put = || TxnOp::put(key, digits.as_str(), None);
        let raise = Txn::new()
            .when([Compare::value(key, CompareOp::Less, digits.as_str())])
            .and_then([put()]);
        let txn = Txn::new()
            .when([Compare::create_revision(key, CompareOp::Equal, 0)])
            .and_then([put()])
            .or_else([TxnOp::txn(raise)]);
        let txn = &txn;
        let call = |mut etcd: Client| async move { etcd.txn(txn.clone()).await };
        self.endpoints.insist(PATIENCE, call).await.map(drop)
    }

    /// Renews this node's lease and entry, or makes new ones, and reads everybody's.
    async fn poll(
        &self,
        membership: &Membership,
        session: &mut Session,
    ) -> Result<Roster, MembershipError> {
        let me = membership.me();
        if let Some(lease) = session.lease {
            let renew = |mut etcd: Client| async move {
                match etcd.lease_keep_alive(lease).await {
                    Err(etcd_client::Error::LeaseKeepAliveError(_)) => Ok(None),
                    renewed => renewed.map(|_| Some(lease)),
                }
            };
            session.lease = self.endpoints.insist(PATIENCE, renew).await?;
        }
        let (mut listed, mut revision) = self.members().await?;
        let entry = listed.iter().find(|entry| entry.key() == self.member_key.as_bytes());
        let entry = entry.filter(|entry| Some(entry.lease()) == session.lease);
        if entry.is_none_or(|entry| entry.value() != me.encode_to_vec()) {
            let lease = match entry {
                Some(entry) => entry.lease(),
                None => self.begin(membership).await?,
            };
            let (key, value) = (self.member_key.as_str(), me.encode_to_vec());
            let options = Some(PutOptions::new().with_lease(lease));
            self.endpoints
                .call(|mut etcd| async move { etcd.put(key, value, options).await })
                .await?;
            session.lease = Some(lease);
            (listed, revision) = self.members().await?;
        }
        let members = listed.iter().filter_map(|entry| Member::decode(entry.value()).ok());
        let roster = Roster::of(&me, members.collect());
        if roster.leader() == Some(&me) {
            self.forget_history(session, revision).await;
        }
        Ok(roster)
    }

    /// A new lease. A coordinator then brings the announced version up to what is stored.
    async fn begin(&self, membership: &Membership) -> Result<i64, MembershipError> {
        let grant = |mut etcd: Client| async move { etcd.lease_grant(LEASE_SECONDS, None).await };
        let lease = self.endpoints.insist(PATIENCE, grant).await?.id();
        if membership.me().role() == Role::Coordinator {
            let key = self.version_key.as_str();
            let get = |mut etcd: Client| async move { etcd.get(key, None).await };
            let announced = version_in(self.endpoints.insist(PATIENCE, get).await?.kvs());
            let stored = membership.log.newest().await?.version;
            if let Some(announced) = announced.filter(|announced| *announced > stored) {
                let location = membership.log.store().location().into();
                let (announced, stored) = (announced.0, stored.0);
                return Err(MembershipError::StoreIsBehind { location, announced, stored });
            }
            self.announce(stored).await?;
        }
        Ok(lease)
    }

    /// Every member's entry, oldest first, and etcd's revision.
    async fn members(&self) -> Result<(Vec<KeyValue>, i64), MembershipError> {
        let list = |mut etcd: Client| async move {
            let all =
                GetOptions::new().with_prefix().with_sort(SortTarget::Create, SortOrder::Ascend);
            etcd.get(self.members_prefix.as_str(), Some(all)).await
        };
        let mut reply = self.endpoints.insist(PATIENCE, list).await?;
        Ok((reply.take_kvs(), reply.header().map_or(0, |header| header.revision())))
    }

    async fn forget_history(&self, session: &mut Session, revision: i64) {
        let (old, since) = *session.history.get_or_insert((revision, Instant::now()));
        if since.elapsed() > HISTORY {
            session.history = None;
            // It fails if etcd has compacted further by itself, which is as good.
            let _ =
                self.endpoints.call(|mut etcd| async move { etcd.compact(old, None).await }).await;
        }
    }
}

fn version_in(found: &[KeyValue]) -> Option<Version> {
    found.first()?.value_str().ok()?.parse().ok().map(Version)
}
