//! Copying one version of a store into another store.
//!
//! The source gives a [`Manifest`] and then the objects that the copy lacks. The copy takes the
//! objects first and the manifest last, so it holds a whole version whenever it is cut short.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use headcount_segment::Span;
use object_store::ObjectStoreExt;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Log, record::Series};
use crate::{CatalogError, FORMAT, ObjectId, Snapshot, Store, Version, store::DATA};

/// One version of one store.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    store: Uuid,
    snapshot: Arc<Snapshot>,
}

impl Manifest {
    pub fn new(store: &Store, snapshot: Arc<Snapshot>) -> Self {
        Self { store: store.id(), snapshot }
    }

    /// It starts with the format number, which any release can read.
    pub fn to_bytes(&self) -> Bytes {
        postcard::to_stdvec(&(FORMAT, self)).expect("records hold only sized collections").into()
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        match postcard::take_from_bytes(bytes).map_err(|error| error.to_string())? {
            (FORMAT, rest) => postcard::from_bytes(rest).map_err(|error| error.to_string()),
            (other, _) => Err(format!("the server has format {other}, and this release {FORMAT}")),
        }
    }
}

impl Store {
    /// An object's bytes as they arrive, unchecked.
    pub async fn stream(
        &self,
        object: ObjectId,
    ) -> Result<BoxStream<'static, Result<Bytes, CatalogError>>, CatalogError> {
        let (store, path) = (self.clone(), object.path());
        let opened = self.objects().get(&path).await;
        let failed = move |cause| match cause {
            object_store::Error::NotFound { .. } => store.missing(&path),
            cause => store.failure("read", &path, &cause),
        };
        let pieces = opened.map_err(&failed)?.into_stream();
        Ok(pieces.map(move |piece| piece.map_err(&failed)).boxed())
    }

    /// Every object of segments, chunks or views that it holds, whether or not it is needed.
    pub async fn held_objects(&self) -> Result<HashSet<ObjectId>, CatalogError> {
        Ok(self.names(DATA).await?.iter().filter_map(|name| ObjectId::from_name(name)).collect())
    }
}

/// A backup that is under way, at the end that receives it.
pub struct Backup {
    log: Arc<Log>,
    manifest: Manifest,
    spans: HashMap<ObjectId, Vec<Span>>,
}

impl Backup {
    pub fn begin(log: Arc<Log>, manifest: &[u8]) -> Result<Self, CatalogError> {
        let manifest = Manifest::from_bytes(manifest).map_err(|reason| refuse(&log, &reason))?;
        let mut spans = HashMap::<_, Vec<_>>::new();
        for extent in manifest.snapshot.all_tables().flat_map(|table| table.extents()) {
            spans.entry(extent.object).or_default().push(extent.span);
        }
        let backup = Self { log, manifest, spans };
        backup.check_nothing_is_lost(&backup.log.head())?;
        Ok(backup)
    }

    /// The version of the source that it copies.
    pub fn version(&self) -> Version {
        self.manifest.snapshot.version
    }

    fn check_nothing_is_lost(&self, head: &Snapshot) -> Result<(), CatalogError> {
        let source = self.manifest.store;
        let reason = match head.backup_of {
            _ if self.log.store.id() == source => "it is the store that is being backed up",
            Some(store) if store != source => "it is a backup of another store",
            None if head.version != Version::default() => "it has been written to as a store",
            _ => return Ok(()),
        };
        Err(refuse(&self.log, &format!("{reason}; back up to an empty place")))
    }

    /// Stores an object, unless it is damaged.
    pub async fn receive(&self, name: &str, bytes: Bytes) -> Result<(), CatalogError> {
        let damaged = |reason: &str| CatalogError::Damaged {
            object: format!("the source's {DATA}/{name}"),
            reason: reason.into(),
        };
        let known = ObjectId::from_name(name).and_then(|id| self.spans.get_key_value(&id));
        let (id, spans) = known.ok_or_else(|| damaged("no table names it"))?;
        let is_intact = |span: &Span| {
            let std::ops::Range { start, end } = span.range();
            bytes.get(start as usize..end as usize).is_some_and(|bytes| span.holds(bytes))
        };
        if !spans.iter().all(is_intact) {
            return Err(damaged("it fails its checksums"));
        }
        self.log.store.overwrite(&id.path(), bytes).await
    }

    /// Makes the new version the backup's only one, and deletes all that it does not need.
    pub async fn finish(self) -> Result<(), CatalogError> {
        let (log, head) = (&self.log, self.log.newest().await?);
        self.check_nothing_is_lost(&head)?;
        self.check_is_whole().await?;
        // Above every object's job, and out of reach of a process that has the backup open.
        let version = Version((self.version().0 + 1).max(head.version.0 + 2));
        let mut snapshot = Snapshot::clone(&self.manifest.snapshot);
        snapshot.restart_at(version);
        snapshot.backup_of = Some(self.manifest.store);
        log.checkpoint(Arc::new(snapshot)).await?;
        log.store.overwrite(&Series::Floors.path(version), Bytes::new()).await?;
        log.newest().await?;
        log.collect_garbage().await?;
        // Another backup to the same place may have collected what this one copied.
        self.check_is_whole().await
    }

    async fn check_is_whole(&self) -> Result<(), CatalogError> {
        let held = self.log.store.held_objects().await?;
        let absent = self.spans.keys().find(|object| !held.contains(object));
        absent.map_or(Ok(()), |object| Err(self.log.store.missing(object.path())))
    }
}

impl Snapshot {
    /// Becomes the first version of a log that has none of the commits before it.
    fn restart_at(&mut self, version: Version) {
        let ids: Vec<_> = self.all_tables().map(|table| (table.id, table.pending)).collect();
        (self.version, self.floor) = (version, version);
        for (id, pending) in ids {
            let Ok(table) = self.table_mut(id) else { continue };
            // A view catches up by the commits since it was stored.
            let written = table.written;
            for view in table.live.views.iter_mut().map(Arc::make_mut) {
                view.stored.take_if(|stored| stored.version < written);
                view.stored.iter_mut().for_each(|stored| stored.version = version);
            }
            if pending {
                self.forget_table(id);
            }
        }
    }
}

fn refuse(log: &Log, reason: &str) -> CatalogError {
    CatalogError::Unusable { location: log.store.location().into(), reason: reason.into() }
}
