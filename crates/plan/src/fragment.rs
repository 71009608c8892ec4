//! The part of a query that workers run.

use bytes::Bytes;
use headcount_scan::Plan;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fragment {
    pub table: u64,
    /// What a time with no offset means in this query.
    pub timezone: String,
    pub plan: Plan,
}

impl Fragment {
    pub fn to_bytes(&self) -> Result<Bytes, postcard::Error> {
        postcard::to_stdvec(self).map(Bytes::from)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, postcard::Error> {
        postcard::from_bytes(bytes)
    }
}
