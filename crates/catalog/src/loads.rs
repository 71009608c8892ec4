//! What a table remembers of the loads that filled it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::Version;

/// How long a repeat of a token is recognised, at least.
pub const TOKEN_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loads {
    pub files: Vec<Arc<LoadedFile>>,
    /// Oldest first.
    pub receipts: Vec<Arc<Receipt>>,
    /// How clients have read the table's files. The server only keeps it.
    pub reading: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadedFile {
    pub name: String,
    pub digest: String,
    pub rows: u64,
    /// The range of the time column, in microseconds since 1970.
    pub first_time: Option<i64>,
    pub last_time: Option<i64>,
}

/// The result of a write that came with a token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub token: String,
    /// Identifies the write's input.
    pub digest: String,
    pub rows: u64,
    pub version: Version,
    /// Seconds since 1970.
    pub time: u64,
}

impl Loads {
    pub fn receipt(&self, token: &str) -> Option<&Arc<Receipt>> {
        self.receipts.iter().rfind(|receipt| receipt.token == token)
    }

    /// Adds `receipt`, and forgets those that had expired by its time.
    pub(crate) fn keep(&mut self, receipt: Arc<Receipt>) {
        let oldest = receipt.time.saturating_sub(TOKEN_LIFETIME.as_secs());
        let expired = self.receipts.iter().take_while(|kept| kept.time < oldest).count();
        self.receipts.drain(..expired);
        self.receipts.push(receipt);
    }
}
