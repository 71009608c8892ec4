//! Files in an S3 bucket.

use std::{io, ops::Range, sync::Arc};

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, path::Path};
use tokio::runtime::Handle;

/// Opens `s3://BUCKET`, and gives the runtime on which its requests run.
pub type OpenBucket<'a> = &'a dyn Fn(&str) -> Result<(Arc<dyn ObjectStore>, Handle), String>;

#[derive(Clone)]
pub struct Bucket {
    pub store: Arc<dyn ObjectStore>,
    pub runtime: Handle,
}

impl Bucket {
    pub fn get(&self, key: &str) -> object_store::Result<Option<Object>> {
        match self.runtime.block_on(self.store.head(&Path::parse(key)?)) {
            Ok(meta) => Ok(Some(Object { bucket: self.clone(), meta })),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Every object under `folder`, by name.
    pub fn list(&self, folder: &str) -> object_store::Result<Vec<Object>> {
        let listing = self.store.list(Some(&Path::parse(folder)?));
        let mut found: Vec<ObjectMeta> = self.runtime.block_on(listing.try_collect())?;
        found.sort_by(|left, right| left.location.cmp(&right.location));
        Ok(found.into_iter().map(|meta| Object { bucket: self.clone(), meta }).collect())
    }
}

#[derive(Clone)]
pub struct Object {
    bucket: Bucket,
    meta: ObjectMeta,
}

impl Object {
    pub fn key(&self) -> &str {
        self.meta.location.as_ref()
    }

    pub fn size(&self) -> u64 {
        self.meta.size
    }

    pub fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        // The tag keeps ranges of two versions of the object from being read as one file.
        let options = GetOptions {
            range: Some(range.into()),
            if_match: self.meta.e_tag.clone(),
            ..GetOptions::default()
        };
        let Bucket { store, runtime } = &self.bucket;
        let read = async { store.get_opts(&self.meta.location, options).await?.bytes().await };
        Ok(runtime.block_on(read)?)
    }
}
