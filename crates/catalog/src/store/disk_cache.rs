//! A bounded cache of a bucket's extents on the local disk, which outlasts a restart.

use std::{
    collections::HashSet,
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use bytes::Bytes;
use quick_cache::{DefaultHashBuilder, Lifecycle, OptionsBuilder, Weighter, sync::Cache};
use uuid::Uuid;

use crate::{CatalogError, Extent, ObjectId};

const BLOCK_BYTES: u64 = 4096;
const TYPICAL_FILE_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct CacheOptions {
    pub folder: PathBuf,
    pub max_bytes: u64,
}

/// One file an extent. Files are checked on every read, so they are neither synced nor renamed.
pub(super) struct DiskCache {
    folder: PathBuf,
    /// Each file's length, by its name.
    index: Cache<String, u64, OnDisk, DefaultHashBuilder, DeleteFile>,
}

#[derive(Clone)]
struct OnDisk;

impl Weighter<String, u64> for OnDisk {
    fn weight(&self, _name: &String, len: &u64) -> u64 {
        len.next_multiple_of(BLOCK_BYTES).max(BLOCK_BYTES)
    }
}

#[derive(Clone)]
struct DeleteFile(PathBuf);

impl Lifecycle<String, u64> for DeleteFile {
    type RequestState = ();

    fn on_evict(&self, _state: &mut (), name: String, _len: u64) {
        let _ = fs::remove_file(self.0.join(name));
    }
}

impl DiskCache {
    pub fn open(options: CacheOptions, store: Uuid) -> Result<Self, CatalogError> {
        // Eviction deletes files, so it keeps to a folder that nothing else would use.
        let folder = options.folder.join(store.to_string());
        Self::index(folder.clone(), options.max_bytes).map_err(|cause| CatalogError::Storage {
            action: "use the cache folder",
            object: folder.display().to_string(),
            cause: cause.to_string(),
        })
    }

    fn index(folder: PathBuf, max_bytes: u64) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(max_bytes)
            .estimated_items_capacity((max_bytes / TYPICAL_FILE_BYTES).clamp(1, 1 << 20) as usize)
            .build()
            .map_err(io::Error::other)?;
        let index =
            Cache::with_options(options, OnDisk, Default::default(), DeleteFile(folder.clone()));
        for entry in fs::read_dir(&folder)?.flatten() {
            if let (Ok(name), Ok(metadata)) = (entry.file_name().into_string(), entry.metadata()) {
                index.insert(name, metadata.len());
            }
        }
        Ok(Self { folder, index })
    }

    /// The extents that are here and intact, and the rest.
    #[allow(clippy::type_complexity)]
    pub fn get_all(
        &self,
        extents: Vec<(usize, Extent)>,
    ) -> (Vec<(usize, Bytes)>, Vec<(usize, Extent)>) {
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for (place, extent) in extents {
            match self.get(&extent) {
                Some(bytes) => found.push((place, bytes)),
                None => absent.push((place, extent)),
            }
        }
        (found, absent)
    }

    fn get(&self, extent: &Extent) -> Option<Bytes> {
        let name = file_name(extent);
        self.index.get(&name)?;
        let path = self.folder.join(&name);
        let bytes = fs::read(&path).ok().filter(|bytes| extent.span.holds(bytes));
        if bytes.is_none() {
            tracing::warn!("cache file {} is damaged or gone; fetching it again", path.display());
            self.index.remove(&name);
            let _ = fs::remove_file(path);
        }
        bytes.map(Bytes::from)
    }

    /// Deletes the extents of all other objects.
    pub fn keep(&self, objects: &HashSet<ObjectId>) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let name = entry?.file_name().display().to_string();
            let object = name.rsplitn(3, '-').nth(2).and_then(ObjectId::from_name);
            if object.is_none_or(|object| !objects.contains(&object)) {
                self.index.remove(&name);
                match fs::remove_file(self.folder.join(name)) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// A cache that cannot be written only makes reads slower.
    pub fn put(&self, extent: &Extent, bytes: &[u8]) {
        let name = file_name(extent);
        if self.index.contains_key(&name) {
            return;
        }
        let path = self.folder.join(&name);
        match fs::write(&path, bytes) {
            Ok(()) => self.index.insert(name, bytes.len() as u64),
            Err(error) => {
                tracing::warn!("cannot write cache file {}: {error}", path.display());
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn file_name(extent: &Extent) -> String {
    format!("{}-{}-{}", extent.object.name(), extent.span.offset, extent.span.len)
}
