//! Finding what is left of erased rows, in storage and in this process.

use std::collections::{HashMap, HashSet};

use headcount_segment::ObjectWriter;

use super::Log;
use crate::{CatalogError, Erasure, ObjectId, Snapshot, store::DATA};

impl Snapshot {
    /// The objects that this version needs.
    pub fn objects(&self) -> HashSet<ObjectId> {
        self.all_tables().flat_map(|table| table.extents()).map(|extent| extent.object).collect()
    }
}

impl Log {
    /// The live objects from before `erasure` that have dead bytes too. Erased values can be in
    /// no other live object, and may be in any of these, since a row may have been deleted, or
    /// moved, long before it was erased.
    pub async fn tainted(&self, erasure: Erasure) -> Result<HashSet<ObjectId>, CatalogError> {
        let head = self.head();
        let Some(table) = head.table(erasure.table) else { return Ok(HashSet::new()) };
        let header = ObjectWriter::default().finish().len() as u64;
        let mut live_bytes = HashMap::new();
        for extent in table.extents().filter(|it| it.object.job_version < erasure.version) {
            *live_bytes.entry(extent.object).or_insert(header) += u64::from(extent.span.len);
        }
        let objects = self.store.list(DATA).await?.into_iter().filter_map(|object| {
            let id = ObjectId::from_name(object.location.filename()?)?;
            (object.size > *live_bytes.get(&id)?).then_some(id)
        });
        Ok(objects.collect())
    }

    /// Drops the versions before `snapshot` from memory, since their layouts hold each column's
    /// least and greatest value, and from the disk cache all that `snapshot` does not need.
    pub async fn forget_all_but(&self, snapshot: &Snapshot) -> Result<(), CatalogError> {
        self.recent.lock().forget_before(snapshot.floor);
        self.store.keep_cached(snapshot.objects()).await
    }
}
