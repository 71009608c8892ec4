//! When a table's dictionary indexes are kept. A stream of writes needs them all at hand. After a
//! large load they can be as large as the columns that queries read, and are of no use to those.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use headcount_cache::{Cache, DictionaryPart, PARTS};
use headcount_catalog::{ObjectId, Segment, Table, TableId, Version};
use headcount_segment::{Physical, Storage};
use parking_lot::Mutex;

use crate::{error::WorkerError, service::Shared};

/// Smaller parts may be one of many loads, each of which would have to build the indexes again.
const LARGE_PART_ROWS: u32 = 1 << 20;

#[derive(Default)]
pub(crate) struct Indexes {
    /// For each table, the object of the last large part.
    large_parts: Mutex<HashMap<TableId, ObjectId>>,
    warmed: Mutex<HashSet<TableId>>,
}

impl Indexes {
    pub(super) fn encoded(&self, part: &[impl AsRef<Segment>]) {
        let rows: u32 = part.iter().map(|segment| segment.as_ref().layout.rows).sum();
        if let Some(object) =
            part.first().map(|it| it.as_ref().id.object).filter(|_| rows >= LARGE_PART_ROWS)
        {
            self.large_parts.lock().insert(object.table, object);
        }
    }

    /// Drops the table's indexes if its last large part has been committed since the last call.
    pub fn tidy(&self, table: &Table, cache: &Cache) {
        let mut parts = self.large_parts.lock();
        let committed = |object: &ObjectId| table.segments().any(|it| it.id.object == *object);
        if parts.get(&table.id).is_some_and(committed) {
            parts.remove(&table.id);
            self.warmed.lock().remove(&table.id);
            cache.forget_indexes(table.id);
        }
    }

    /// Starts to build the table's indexes, unless it has done so.
    pub(super) fn warm(&self, shared: &Arc<Shared>, table: &Arc<Table>, version: Version) {
        if !self.warmed.lock().insert(table.id) {
            return;
        }
        let (shared, table) = (shared.clone(), table.clone());
        tokio::task::spawn_blocking(move || {
            if let Err(error) = build_all(&shared, &table) {
                tracing::warn!(%error, "could not index the dictionaries of {}", table.name);
            }
            // It holds no lease, so an erasure may have cleared the cache without waiting for it.
            let head = shared.log.head();
            if head.erasures.finished > version || !head.erasures.pending.is_empty() {
                shared.cache.forget_all_but(&head);
            }
        });
    }
}

fn build_all(shared: &Shared, table: &Table) -> Result<(), WorkerError> {
    let job = shared.cores.job();
    let core = job.core();
    let coded = table.columns.iter().filter(|it| it.storage == Some(Storage::Dictionary));
    for column in coded.filter(|it| shared.cache.has_room_for_indexes(table, it.id)) {
        let integers = Physical::is_integer(&column.data_type);
        for part in 0..if column.id == table.key { table.shard_count() } else { PARTS } {
            core.pause()?;
            let dictionary = &table.dictionary(table.dictionary_id(column.id, part));
            let part = DictionaryPart { table: table.id, column: column.id, part, dictionary };
            shared.cache.with_index(part, integers, |_| ())?;
        }
    }
    Ok(())
}
