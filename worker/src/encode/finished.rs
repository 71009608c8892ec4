//! Notices that a large load has ended. The indexes that it built can be as large as the columns
//! that queries read, and are of no use to them.

use std::collections::HashMap;

use headcount_cache::Cache;
use headcount_catalog::{ObjectId, Segment, Table, TableId};
use parking_lot::Mutex;

/// Smaller parts may be one of many loads, each of which would have to build the indexes again.
const LARGE_PART_ROWS: u32 = 1 << 20;

/// For each table, the object of the last large part.
#[derive(Default)]
pub(crate) struct LargeLoads(Mutex<HashMap<TableId, ObjectId>>);

impl LargeLoads {
    pub(super) fn encoded(&self, part: &[impl AsRef<Segment>]) {
        let rows: u32 = part.iter().map(|segment| segment.as_ref().layout.rows).sum();
        if let Some(object) =
            part.first().map(|it| it.as_ref().id.object).filter(|_| rows >= LARGE_PART_ROWS)
        {
            self.0.lock().insert(object.table, object);
        }
    }

    /// Drops the table's indexes if its last large part has been committed since the last call.
    pub fn tidy(&self, table: &Table, cache: &Cache) {
        let mut parts = self.0.lock();
        let committed = |object: &ObjectId| table.segments().any(|it| it.id.object == *object);
        if parts.get(&table.id).is_some_and(committed) {
            parts.remove(&table.id);
            cache.forget_indexes(table.id);
        }
    }
}
