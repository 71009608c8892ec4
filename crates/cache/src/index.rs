//! From values to codes, one hash part of a dictionary at a time.

use std::sync::Arc;

use headcount_catalog::{Dictionary, TableId};
use headcount_segment::{ColumnId, ValueSet, Values};
use parking_lot::Mutex;

use crate::{Cache, Cached, Key, Result};

/// One hash part of a column's dictionary. The key's parts are its shards.
#[derive(Clone, Copy)]
pub struct DictionaryPart<'d> {
    pub table: TableId,
    pub column: ColumnId,
    pub part: u32,
    pub dictionary: &'d Dictionary,
}

/// Holds committed codes only.
pub struct Index {
    values: ValueSet,
    codes: Vec<u32>,
    /// It has every value of its part up to this code.
    last_code: u32,
}

impl Index {
    /// Each value's code, or 0 if it has none.
    pub fn codes(&self, values: &Values) -> Vec<u32> {
        let code = |value| self.values.find(value).map_or(0, |index| self.codes[index as usize]);
        values.iter().map(code).collect()
    }
}

impl Cached for Mutex<Index> {
    fn bytes(&self) -> usize {
        let index = self.lock();
        index.values.memory_bytes() + index.codes.capacity() * 4
    }
}

impl Cache {
    /// Lends `look_up` an index of at least the values that `part` has.
    pub fn with_index<T>(
        &self,
        part: DictionaryPart,
        integers: bool,
        look_up: impl FnOnce(&Index) -> T,
    ) -> Result<T> {
        let key = Key::Index(part.table, part.column, part.part);
        let empty = || Index { values: ValueSet::new(integers), codes: Vec::new(), last_code: 0 };
        let shared = self.get(&key).unwrap_or_else(|| Arc::new(Mutex::new(empty())));
        let mut index = shared.lock();
        let behind = index.last_code < part.dictionary.last_code;
        if behind {
            self.for_each_value(part, index.last_code, |value, code| {
                // A value is met twice only if an earlier attempt failed half way.
                if index.values.insert(value) as usize == index.codes.len() {
                    index.codes.push(code);
                }
            })?;
            index.last_code = part.dictionary.last_code;
        }
        let found = look_up(&index);
        drop(index);
        if behind {
            self.put(key, shared);
        }
        Ok(found)
    }
}
