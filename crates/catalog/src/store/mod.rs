//! A folder or a bucket of immutable objects.

mod disk_cache;
mod open;
mod read;
mod s3;

use std::{collections::HashSet, fmt::Display, fs, io, path::PathBuf, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, path::Path};
use uuid::Uuid;

pub use self::{
    disk_cache::CacheOptions,
    open::{FORMAT, StoreOptions},
    s3::open_s3,
};
use crate::{CatalogError, ObjectId, TableId, Version};

pub(crate) const DATA: &str = "data";
pub(crate) const PROBES: &str = "probes";
/// A delete is safe to repeat, but object_store gives it up when a connection breaks.
const DELETE_TRIES: u32 = 3;

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    /// A folder's full path, or an `s3://` URL.
    location: Arc<str>,
    id: Uuid,
    folder: Option<Arc<PathBuf>>,
    cache: Option<Arc<disk_cache::DiskCache>>,
}

impl ObjectId {
    pub fn name(&self) -> String {
        format!("{}-{}-{:016x}", self.table.0, self.job_version.0, self.random)
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let (table, rest) = name.split_once('-')?;
        let (job_version, random) = rest.split_once('-')?;
        Some(Self {
            table: TableId(table.parse().ok()?),
            job_version: Version(job_version.parse().ok()?),
            random: u64::from_str_radix(random, 16).ok()?,
        })
    }

    pub(crate) fn path(&self) -> Path {
        Path::from_iter([DATA, &self.name()])
    }
}

impl Store {
    /// A folder's full path, or an `s3://` URL.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Given at creation. Copies of a store share it.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// Writes a new object, durably.
    pub async fn put(
        &self,
        table: TableId,
        job_version: Version,
        bytes: Bytes,
    ) -> Result<ObjectId, CatalogError> {
        let object = ObjectId { table, job_version, random: rand::random() };
        self.overwrite(&object.path(), bytes).await?;
        Ok(object)
    }

    /// Leaves a mark that only nodes on this very storage can see, and not those on a copy.
    pub async fn put_probe(&self) -> Result<String, CatalogError> {
        let probe = Uuid::new_v4().to_string();
        self.overwrite(&probe_path(&probe), Bytes::new()).await?;
        Ok(probe)
    }

    pub async fn has_probe(&self, probe: &str) -> Result<bool, CatalogError> {
        Ok(self.get(&probe_path(probe)).await?.is_some())
    }

    pub async fn delete_probe(&self, probe: &str) -> Result<(), CatalogError> {
        self.delete(vec![probe_path(probe)]).await
    }

    /// `None` for a bucket.
    pub fn folder(&self) -> Option<&std::path::Path> {
        self.folder.as_deref().map(PathBuf::as_path)
    }

    pub(crate) fn objects(&self) -> &dyn ObjectStore {
        &*self.objects
    }

    /// Deletes from the disk cache all that is not of these objects.
    pub(crate) async fn keep_cached(&self, objects: HashSet<ObjectId>) -> Result<(), CatalogError> {
        let Some(cache) = self.cache.clone() else { return Ok(()) };
        let kept = self.blocking(move |_| cache.keep(&objects)).await;
        kept.map_err(|cause| self.failure("clear the cache of", "", &cause))
    }

    pub(crate) async fn get(&self, path: &Path) -> Result<Option<Bytes>, CatalogError> {
        match async { self.objects.get(path).await?.bytes().await }.await {
            Ok(bytes) => Ok(Some(bytes)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.failure("read", path, &cause)),
        }
    }

    pub(crate) async fn overwrite(&self, path: &Path, bytes: Bytes) -> Result<(), CatalogError> {
        let written = self.objects.put(path, bytes.into()).await;
        written.map(drop).map_err(|cause| self.failure("write", path, &cause))
    }

    /// False if the name was taken, perhaps by an earlier try of this same call.
    pub(crate) async fn create(&self, path: &Path, bytes: Bytes) -> Result<bool, CatalogError> {
        match self.objects.put_opts(path, bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(cause) => Err(self.failure("write", path, &cause)),
        }
    }

    pub(crate) async fn list(&self, folder: &str) -> Result<Vec<ObjectMeta>, CatalogError> {
        let listed = self.objects.list(Some(&folder.into())).try_collect().await;
        listed.map_err(|cause| self.failure("list", folder, &cause))
    }

    /// On a folder, [`Store::list`] goes back to each file and leaves out those deleted meanwhile,
    /// so a process that is paused halfway could find none at all.
    pub(crate) async fn names(&self, folder: &'static str) -> Result<Vec<String>, CatalogError> {
        let Some(root) = self.folder().map(|root| root.join(folder)) else {
            let objects = self.list(folder).await?.into_iter();
            return Ok(objects.filter_map(|it| it.location.filename().map(Into::into)).collect());
        };
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
        match self.blocking(move |_| fs::read_dir(root)?.map(name).collect::<io::Result<_>>()).await
        {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            names => names.map_err(|cause| self.failure("list", folder, &cause)),
        }
    }

    pub(crate) async fn delete(&self, paths: Vec<Path>) -> Result<(), CatalogError> {
        // Files that are deleted side by side hold up the flushes of commits.
        let at_once = if self.folder.is_some() { 1 } else { paths.len().max(1) };
        for some in paths.chunks(at_once) {
            let mut outcome = self.delete_once(some).await;
            for _ in 1..DELETE_TRIES {
                if outcome.is_err() {
                    outcome = self.delete_once(some).await;
                }
            }
            outcome?;
        }
        Ok(())
    }

    async fn delete_once(&self, paths: &[Path]) -> Result<(), CatalogError> {
        let mut results = self.objects.delete_stream(stream::iter(paths.to_vec()).map(Ok).boxed());
        while let Some(result) = results.next().await {
            match result {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(cause) => return Err(self.failure("delete from", "", &cause)),
            }
        }
        Ok(())
    }

    /// An object's name as an operator would look for it.
    pub(crate) fn describe(&self, path: impl Display) -> String {
        format!("{}/{path}", self.location)
    }

    pub(crate) fn damaged(&self, path: impl Display, reason: impl Display) -> CatalogError {
        CatalogError::Damaged { object: self.describe(path), reason: reason.to_string() }
    }

    pub(crate) fn missing(&self, path: impl Display) -> CatalogError {
        CatalogError::Missing { object: self.describe(path) }
    }

    pub(crate) fn failure(
        &self,
        action: &'static str,
        path: impl Display,
        cause: &(dyn std::error::Error + 'static),
    ) -> CatalogError {
        // The outer errors repeat the path and the retries. The innermost says what happened.
        let root = std::iter::successors(Some(cause), |error| error.source()).last();
        let cause = root.unwrap_or(cause).to_string();
        CatalogError::Storage { action, object: self.describe(path), cause }
    }
}

fn probe_path(probe: &str) -> Path {
    Path::from_iter([PROBES, probe])
}
