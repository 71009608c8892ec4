//! From values to codes, one hash part of a dictionary at a time.

use std::sync::Arc;

use headcount_catalog::{Dictionary, Table, TableId};
use headcount_segment::{ColumnId, Physical, ValueSet, Values};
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
    /// 0, and then each value's code.
    codes: Vec<u32>,
    /// It has every value of its part up to this code.
    last_code: u32,
}

impl Index {
    /// Each value's code, or 0 if it has none.
    pub fn codes(&self, values: &Values) -> Vec<u32> {
        let mut codes = self.values.find_all(values.iter().map(Some));
        codes.iter_mut().for_each(|number| *number = self.codes[*number as usize]);
        codes
    }
}

impl Cached for Mutex<Index> {
    fn bytes(&self) -> usize {
        let index = self.lock();
        index.values.memory_bytes() + index.codes.capacity() * 4
    }
}

/// About what the indexes of a column's whole dictionary take, if its values are short.
fn index_bytes(table: &Table, column: ColumnId) -> u64 {
    let integers = table.column(column).is_some_and(|it| Physical::is_integer(&it.data_type));
    let own = table.dictionaries.iter().filter(|(id, _)| id.column == column);
    let codes: u64 = own.flat_map(|(_, it)| &it.chunks).map(|chunk| u64::from(chunk.len)).sum();
    codes * if integers { 24 } else { 48 }
}

impl Cache {
    /// Whether a column's indexes would stay in the cache from one write to the next.
    pub fn has_room_for_indexes(&self, table: &Table, column: ColumnId) -> bool {
        let all: u64 = table.columns.iter().map(|it| index_bytes(table, it.id)).sum();
        all <= self.entries.capacity() || index_bytes(table, column) <= self.entries.capacity() / 8
    }

    /// Lends `look_up` an index of at least the values that `part` has.
    pub fn with_index<T>(
        &self,
        part: DictionaryPart,
        integers: bool,
        look_up: impl FnOnce(&Index) -> T,
    ) -> Result<T> {
        let key = Key::Index(part.table, part.column, part.part, part.dictionary.retired);
        let empty = || Index { values: ValueSet::new(integers), codes: vec![0], last_code: 0 };
        let shared = self.get(&key).unwrap_or_else(|| Arc::new(Mutex::new(empty())));
        let mut index = shared.lock();
        let behind = index.last_code < part.dictionary.last_code;
        if behind {
            self.for_each_chunk(part, index.last_code, |values, codes| {
                let Index { values: known, codes: known_codes, .. } = &mut *index;
                known.reserve(codes.len());
                // A value is met twice only if an earlier attempt failed half way.
                for (number, &code) in known.insert_all(values.iter()).into_iter().zip(codes) {
                    known_codes.extend((number as usize == known_codes.len()).then_some(code));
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
