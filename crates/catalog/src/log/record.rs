//! The log's objects: their names, and their checksummed bytes.

use bytes::Bytes;
use object_store::path::Path;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{CatalogError, Edit, Store, Version};

/// What leads from one version to the next.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// Tells a writer whether the version that exists is its own.
    pub(super) nonce: u128,
    pub edits: Vec<Edit>,
}

/// A folder of objects that are named by version.
#[derive(Clone, Copy)]
pub(super) enum Series {
    /// Each holds a [`Commit`].
    Versions,
    /// Each holds a [`crate::Snapshot`].
    Checkpoints,
    /// Each is empty. Versions below the highest may have been deleted, and created again.
    Floors,
}

impl Series {
    pub const ALL: [Self; 3] = [Self::Versions, Self::Checkpoints, Self::Floors];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Versions => "versions",
            Self::Checkpoints => "checkpoints",
            Self::Floors => "floors",
        }
    }

    pub fn path(self, version: Version) -> Path {
        Path::from_iter([self.folder(), &format!("{:020}", version.0)])
    }

    pub async fn list(self, store: &Store) -> Result<Vec<Version>, CatalogError> {
        let names = store.names(self.folder()).await?;
        Ok(names.iter().filter_map(|name| name.parse().ok()).map(Version).collect())
    }

    pub async fn highest(self, store: &Store) -> Result<Version, CatalogError> {
        Ok(self.list(store).await?.into_iter().max().unwrap_or_default())
    }

    pub async fn read<T: DeserializeOwned>(
        self,
        store: &Store,
        version: Version,
    ) -> Result<T, CatalogError> {
        let path = self.path(version);
        let bytes = store.get(&path).await?.ok_or_else(|| store.missing(&path))?;
        let body = bytes
            .split_last_chunk()
            .filter(|(body, sum)| checksum(version, body) == **sum)
            .ok_or_else(|| store.damaged(&path, "it fails its checksum"))?;
        postcard::from_bytes(body.0).map_err(|error| store.damaged(&path, error))
    }
}

pub(super) fn encode(version: Version, record: &impl Serialize) -> Bytes {
    let mut bytes = postcard::to_stdvec(record).expect("records hold only sized collections");
    bytes.extend(checksum(version, &bytes));
    bytes.into()
}

/// It covers the version, so that an object under the wrong name counts as damaged.
fn checksum(version: Version, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&version.0.to_le_bytes());
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}
