//! Gives the set functions the values of codes.

use std::sync::Arc;

use datafusion::{
    common::exec_datafusion_err,
    error::{DataFusionError, Result},
};
use headcount_cache::Cache;
use headcount_catalog::{Snapshot, Store, TableId};
use headcount_plan::functions::Dictionaries;
use headcount_segment::Physical;
use headcount_sketch::DictionaryName;
use parking_lot::Mutex;
use roaring::RoaringTreemap;

/// A code never changes its meaning, so the newest version can decode any query's.
pub(super) struct NewestDictionaries {
    cache: Cache,
    newest: Mutex<Option<Arc<Snapshot>>>,
}

impl NewestDictionaries {
    pub fn new(store: Store, cache_bytes: u64) -> Self {
        Self { cache: Cache::new(store, cache_bytes), newest: Mutex::default() }
    }

    pub fn forget_all_but(&self, snapshot: &Arc<Snapshot>) {
        self.advance(snapshot);
        self.cache.forget_all_but(snapshot);
    }

    pub fn advance(&self, snapshot: &Arc<Snapshot>) {
        let mut newest = self.newest.lock();
        if newest.as_ref().is_none_or(|newest| newest.version < snapshot.version) {
            *newest = Some(snapshot.clone());
        }
    }
}

impl Dictionaries for NewestDictionaries {
    fn decode(&self, name: DictionaryName, codes: &RoaringTreemap) -> Result<Physical> {
        let gone = || exec_datafusion_err!("the table has changed while the query ran: try again");
        let newest = self.newest.lock().clone().ok_or_else(gone)?;
        let table = newest.table(TableId(name.table)).ok_or_else(gone)?;
        let data_type = &table.column(name.column).ok_or_else(gone)?.data_type;
        let shards = codes.bitmaps().map(|(shard, codes)| {
            let dictionary = table.dictionary(table.dictionary_id(name.column, shard));
            self.cache.decode(&dictionary, data_type, &codes.iter().collect::<Vec<_>>())
        });
        let shards = shards.collect::<Result<Vec<_>, _>>();
        let shards = shards.map_err(|error| DataFusionError::External(Box::new(error)))?;
        if shards.iter().any(|values| values.as_array().null_count() > 0) {
            return Err(gone());
        }
        Ok(Physical::collect(
            Physical::is_integer(data_type),
            shards.iter().flat_map(Physical::iter),
        ))
    }
}
