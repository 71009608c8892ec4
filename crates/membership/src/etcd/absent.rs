//! Stands for etcd in a build without it. No value of it can exist.

use headcount_catalog::Version;
use headcount_transport::Transport;

use crate::{Member, Membership, MembershipError};

pub(crate) enum Etcd {}

impl Etcd {
    pub async fn connect(_: &[String], _: &Member, _: &Transport) -> Result<Self, MembershipError> {
        Err(MembershipError::BuiltWithoutEtcd)
    }

    pub async fn run(&self, _: &Membership) -> MembershipError {
        match *self {}
    }

    pub async fn leave(&self) {}

    pub async fn announced(&self) -> Option<Version> {
        match *self {}
    }

    pub async fn announce(&self, _: Version) -> Result<(), MembershipError> {
        match *self {}
    }
}
