//! Opening a store, and creating one.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, sync::Arc};

use bytes::Bytes;
use object_store::{
    ObjectStore, local::LocalFileSystem, memory::InMemory, path::Path, prefix::PrefixStore,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{CacheOptions, Store, disk_cache::DiskCache, open_s3};
use crate::CatalogError;

/// The version of everything that a store holds.
pub const FORMAT: u32 = 1;
const LABEL: &str = "headcount.json";

#[derive(Clone, Debug, Default)]
pub struct StoreOptions {
    /// Whether to create a store where there is none.
    pub create: bool,
    /// Where to keep what is read from a bucket. A folder needs no cache.
    pub cache: Option<CacheOptions>,
}

/// JSON, so that any release can read `format`.
#[derive(Serialize, Deserialize)]
struct Label {
    format: u32,
    #[serde(default)]
    id: Uuid,
}

impl Store {
    /// Opens a folder, or an `s3://bucket/prefix` URL.
    pub async fn open(location: &str, options: StoreOptions) -> Result<Self, CatalogError> {
        if location.contains("://") {
            let (bucket, prefix) = open_s3(location)?;
            let objects = Arc::new(PrefixStore::new(bucket, prefix));
            return Self::over(objects, location.trim_end_matches('/'), options).await;
        }
        let unusable = |reason: &dyn ToString| CatalogError::Unusable {
            location: location.into(),
            reason: reason.to_string(),
        };
        let folder = std::path::absolute(location).map_err(|error| unusable(&error))?;
        if options.create {
            let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
            created.map_err(|error| unusable(&error))?;
        } else if !folder.exists() {
            return Err(CatalogError::NoStore { location: folder.display().to_string() });
        }
        let files = LocalFileSystem::new_with_prefix(&folder).map_err(|error| unusable(&error))?;
        let options = StoreOptions { cache: None, ..options };
        let files = Arc::new(files.with_fsync(true));
        let store = Self::over(files, &folder.to_string_lossy(), options).await?;
        Ok(Self { folder: Some(Arc::new(folder)), ..store })
    }

    /// An empty store that lasts as long as its clones.
    pub fn in_memory() -> Self {
        Self::unlabelled(Arc::new(InMemory::new()), "memory:")
    }

    /// Opens the store in `objects`. Errors call it `location`.
    pub async fn over(
        objects: Arc<dyn ObjectStore>,
        location: &str,
        options: StoreOptions,
    ) -> Result<Self, CatalogError> {
        let mut store = Self::unlabelled(objects, location);
        let path = Path::from(LABEL);
        let mut label = store.get(&path).await?;
        if label.is_none() && options.create {
            store.check_creates_are_exclusive().await?;
            let new = serde_json::json!(Label { format: FORMAT, id: store.id });
            store.create(&path, format!("{new}\n").into()).await?;
            label = store.get(&path).await?;
        }
        let label = label.ok_or_else(|| CatalogError::NoStore { location: location.into() })?;
        let label: Label =
            serde_json::from_slice(&label).map_err(|error| store.damaged(LABEL, error))?;
        if label.format > FORMAT {
            let location = location.into();
            return Err(CatalogError::NewerFormat { location, found: label.format });
        }
        store.id = label.id;
        if let Some(cache) = options.cache {
            store.cache = Some(Arc::new(DiskCache::open(cache, label.id)?));
        }
        Ok(store)
    }

    /// Every commit rests on this, and some S3 servers ignore the condition in silence.
    pub async fn check_creates_are_exclusive(&self) -> Result<(), CatalogError> {
        let probe = self.put_probe().await?;
        let overwritten = self.create(&super::probe_path(&probe), Bytes::new()).await?;
        self.delete_probe(&probe).await?;
        if overwritten {
            let reason = "it ignores conditional writes (If-None-Match)".into();
            return Err(CatalogError::Unusable { location: self.location.to_string(), reason });
        }
        Ok(())
    }

    fn unlabelled(objects: Arc<dyn ObjectStore>, location: &str) -> Self {
        Self { objects, location: location.into(), id: Uuid::new_v4(), folder: None, cache: None }
    }
}
