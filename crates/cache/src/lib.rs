//! The one bounded cache through which stored data is read. Every read may block.

mod dictionary;
mod index;

use std::sync::Arc;

use headcount_catalog::{CatalogError, Extent, Segment, Snapshot, Store, TableId, Version};
use headcount_metrics::METRICS;
use headcount_scan::{Dimension, IdMap};
use headcount_segment::{Column, ColumnId, FormatError, KeySet};
use quick_cache::{OptionsBuilder, Weighter, sync};
use tokio::runtime::Handle;

pub use self::{
    dictionary::PARTS,
    index::{DictionaryPart, Index},
};

#[derive(Debug, thiserror::Error)]
pub enum CacheError {
    #[error(transparent)]
    Catalog(#[from] CatalogError),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
}

type Result<T> = std::result::Result<T, CacheError>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Stored(Extent),
    Coupons(Extent),
    /// All that something derived from stored data depends on.
    Derived(Vec<u8>),
    /// With the version that last retired codes, which an older index would still give out.
    Index(TableId, ColumnId, u32, Version),
}

#[derive(Clone)]
struct Entry {
    value: Arc<dyn std::any::Any + Send + Sync>,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Entry> for ByBytes {
    fn weight(&self, key: &Key, entry: &Entry) -> u64 {
        let recipe = if let Key::Derived(recipe) = key { recipe.len() } else { 0 };
        (recipe + entry.bytes + size_of::<(Key, Entry)>() * 2) as u64
    }
}

/// Something that the cache can hold.
pub trait Cached: Send + Sync + 'static {
    fn bytes(&self) -> usize;
}

impl Cached for Column {
    fn bytes(&self) -> usize {
        self.memory_bytes()
    }
}

impl Cached for Dimension {
    fn bytes(&self) -> usize {
        self.memory_bytes()
    }
}

impl Cached for IdMap {
    fn bytes(&self) -> usize {
        self.memory_bytes()
    }
}

impl Cached for KeySet {
    fn bytes(&self) -> usize {
        self.memory_bytes()
    }
}

/// Where bytes that had to be read are kept.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    OnDisk,
    InMemory,
    InBoth,
}

pub struct Cache {
    store: Store,
    runtime: Handle,
    entries: sync::Cache<Key, Entry, ByBytes>,
}

impl Cache {
    /// Must be called within a multi-threaded Tokio runtime, which then does the reading.
    pub fn new(store: Store, bytes: u64) -> Self {
        // With one shard, an entry may be as large as the whole cache.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(1 << 14)
            .weight_capacity(bytes)
            .build()
            .expect("these options are complete");
        let entries =
            sync::Cache::with_options(options, ByBytes, Default::default(), Default::default());
        Self { store, runtime: Handle::current(), entries }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// One column of each segment, or `None` where it is all NULL.
    pub fn columns(
        &self,
        segments: &[&Segment],
        column: ColumnId,
    ) -> Result<Vec<Option<Arc<Column>>>> {
        let extents = segments.iter().map(|segment| {
            Some(Extent { object: segment.id.object, span: segment.layout.column(column)?.span })
        });
        self.read(extents.collect(), Keep::InBoth, |index, bytes| {
            Ok(Column::read(bytes, segments[index].layout.rows as usize)?)
        })
    }

    /// Reads all the columns of small segments at once. One by one, they would take a request each.
    pub fn prefetch(&self, segments: &[&Segment]) -> Result<()> {
        let extent = |segment: &Segment, span| Extent { object: segment.id.object, span };
        let is_absent = |segment: &&&Segment| {
            let last = segment.layout.columns.last();
            last.is_some_and(|it| {
                !self.entries.contains_key(&Key::Stored(extent(segment, it.span)))
            })
        };
        let (extents, rows): (Vec<_>, Vec<_>) = (segments.iter().filter(is_absent))
            .flat_map(|segment| {
                let columns = segment.layout.columns.iter();
                columns.map(|it| (Some(extent(segment, it.span)), segment.layout.rows as usize))
            })
            .unzip();
        self.read(extents, Keep::InMemory, |index, bytes| Ok(Column::read(bytes, rows[index])?))?;
        Ok(())
    }

    pub fn key_sets(&self, segments: &[&Segment]) -> Result<Vec<Option<Arc<KeySet>>>> {
        let extents = segments.iter().map(|segment| {
            Some(Extent { object: segment.id.object, span: segment.layout.key_set? })
        });
        self.read(extents.collect(), Keep::InBoth, |_, bytes| Ok(KeySet::read(bytes)?))
    }

    /// What `make` gives, which must depend on nothing but `recipe`.
    pub fn derived<T: Cached, E>(
        &self,
        recipe: Vec<u8>,
        make: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<Arc<T>, E> {
        let key = Key::Derived(recipe);
        if let Some(known) = self.get(&key) {
            return Ok(known);
        }
        let made = Arc::new(make()?);
        self.put(key, made.clone());
        Ok(made)
    }

    /// Drops what loads look a table's values up in.
    pub fn forget_indexes(&self, table: TableId) {
        self.entries.retain(|key, _| !matches!(key, Key::Index(indexed, ..) if *indexed == table));
    }

    /// Drops the objects that compaction has replaced by `snapshot`.
    pub fn forget_replaced(&self, snapshot: &Snapshot) {
        let objects = snapshot.objects();
        // One at a time, since a stream of writes leaves so many that scans would wait for the lock.
        for (key, _) in self.entries.iter() {
            if let Key::Stored(Extent { object, .. }) | Key::Coupons(Extent { object, .. }) = &key
                && object.job_version < snapshot.version
                && !objects.contains(object)
            {
                self.entries.remove(&key);
            }
        }
        METRICS.cache_bytes.set(self.entries.weight() as i64);
    }

    /// Drops all that is not part of `snapshot`, as when values have been erased.
    pub fn forget_all_but(&self, snapshot: &Snapshot) {
        let objects = snapshot.objects();
        self.entries.retain(|key, _| match key {
            Key::Derived(_) => false,
            Key::Stored(extent) | Key::Coupons(extent) => objects.contains(&extent.object),
            Key::Index(table, column, part, retired) => snapshot.table(*table).is_some_and(|it| {
                let dictionary = it.dictionaries.get(&it.dictionary_id(*column, *part));
                dictionary.is_some_and(|dictionary| dictionary.retired == *retired)
            }),
        });
    }

    /// Reads what is not at hand in one go.
    fn read<T: Cached>(
        &self,
        extents: Vec<Option<Extent>>,
        keep: Keep,
        parse: impl Fn(usize, &[u8]) -> Result<T>,
    ) -> Result<Vec<Option<Arc<T>>>> {
        let cached = |extent: &Option<Extent>| self.get(&Key::Stored((*extent)?));
        let mut found: Vec<_> = extents.iter().map(cached).collect();
        let missing = extents.iter().enumerate().filter(|&(index, _)| found[index].is_none());
        let (indexes, missing): (Vec<_>, Vec<_>) =
            missing.filter_map(|(index, extent)| Some((index, (*extent)?))).unzip();
        METRICS.cache_hits.inc_by(found.iter().flatten().count() as u64);
        if missing.is_empty() {
            return Ok(found);
        }
        METRICS.cache_misses.inc_by(missing.len() as u64);
        let fetched = tokio::task::block_in_place(|| match keep {
            Keep::InMemory => self.runtime.block_on(self.store.read_short_lived(&missing)),
            _ => self.runtime.block_on(self.store.read(&missing)),
        })?;
        for ((index, extent), bytes) in indexes.into_iter().zip(missing).zip(fetched) {
            let value = Arc::new(parse(index, &bytes)?);
            if keep != Keep::OnDisk {
                self.put(Key::Stored(extent), value.clone());
            }
            found[index] = Some(value);
        }
        Ok(found)
    }

    fn get<T: Cached>(&self, key: &Key) -> Option<Arc<T>> {
        self.entries.get(key)?.value.downcast().ok()
    }

    fn put<T: Cached>(&self, key: Key, value: Arc<T>) {
        self.entries.insert(key, Entry { bytes: value.bytes(), value });
        METRICS.cache_bytes.set(self.entries.weight() as i64);
    }
}
