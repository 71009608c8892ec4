//! What a table remembers of the loads that filled it.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::Version;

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
    /// When it was issued and when it may be forgotten, in seconds since 1970.
    pub issued: u64,
    pub expires: u64,
}

impl Loads {
    pub fn receipt(&self, token: &str) -> Option<&Arc<Receipt>> {
        self.receipts.iter().rfind(|receipt| receipt.token == token)
    }

    /// Adds `receipt`, and forgets those that had expired by its time.
    pub(crate) fn keep(&mut self, receipt: Arc<Receipt>) {
        self.receipts.retain(|kept| kept.expires >= receipt.issued);
        self.receipts.push(receipt);
    }
}
