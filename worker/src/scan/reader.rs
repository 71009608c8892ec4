//! One version of a table, as the kernel reads it.

use std::sync::Arc;

use arrow::datatypes::{DataType, TimeUnit};
use headcount_cache::Cache;
use headcount_catalog::{Segment, Table};
use headcount_scan::{Result, TableColumn, TableReader};
use headcount_segment::{Column, ColumnId, KeySet, Physical, SegmentLayout, Storage};
use headcount_sketch::DictionaryName;

use crate::error::{WorkerError, through_kernel};

pub(crate) struct Reader<'a> {
    pub table: &'a Table,
    pub cache: &'a Cache,
}

impl Reader<'_> {
    /// The earliest value of any timestamp column, in seconds.
    pub fn earliest_time(&self) -> i64 {
        let per_second = |data_type: &DataType| match data_type {
            DataType::Timestamp(TimeUnit::Nanosecond, _) => Some(1_000_000_000),
            DataType::Timestamp(..) => Some(1_000_000),
            _ => None,
        };
        let plain =
            self.table.columns.iter().filter(|column| column.storage == Some(Storage::Plain));
        let columns = plain.filter_map(|column| Some((column.id, per_second(&column.data_type)?)));
        let times = columns.flat_map(|(column, per_second)| {
            let ranges = self.table.segments().filter_map(move |s| s.layout.column(column)?.range);
            ranges.map(move |(least, _)| least.div_euclid(per_second))
        });
        times.min().unwrap_or(i64::MIN)
    }

    fn picked(&self, shard: u32, places: &[usize]) -> Vec<&Segment> {
        places.iter().map(|&place| &*self.table.shards[shard as usize][place]).collect()
    }

    fn data_type(&self, id: ColumnId) -> Result<&DataType> {
        let column = self.table.column(id).ok_or_else(|| through_kernel(WorkerError::TableGone))?;
        Ok(&column.data_type)
    }
}

impl TableReader for Reader<'_> {
    fn key(&self) -> ColumnId {
        self.table.key
    }

    fn column(&self, id: ColumnId) -> Result<TableColumn> {
        // A column that has had no value is NULL throughout, which any storage can say.
        let storage = self.table.column(id).and_then(|column| column.storage);
        let storage = storage.unwrap_or(Storage::Dictionary);
        Ok(TableColumn { id, data_type: self.data_type(id)?.clone(), storage })
    }

    fn shard_count(&self) -> u32 {
        self.table.shard_count()
    }

    fn segments(&self, shard: u32) -> Vec<&SegmentLayout> {
        self.table.shards[shard as usize].iter().map(|segment| &segment.layout).collect()
    }

    fn columns(
        &self,
        shard: u32,
        segments: &[usize],
        column: ColumnId,
    ) -> Result<Vec<Option<Arc<Column>>>> {
        self.cache.columns(&self.picked(shard, segments), column).map_err(through_kernel)
    }

    fn key_sets(&self, shard: u32, segments: &[usize]) -> Result<Vec<Option<Arc<KeySet>>>> {
        self.cache.key_sets(&self.picked(shard, segments)).map_err(through_kernel)
    }

    fn dictionary_name(&self, column: ColumnId) -> DictionaryName {
        DictionaryName { table: self.table.id.0, column }
    }

    fn last_code(&self, column: ColumnId, shard: u32) -> u32 {
        let dictionary = self.table.dictionaries.get(&self.table.dictionary_id(column, shard));
        dictionary.map_or(0, |dictionary| dictionary.last_code)
    }

    fn retirements(&self, column: ColumnId, shard: u32) -> u64 {
        self.table.dictionary(self.table.dictionary_id(column, shard)).retired.0
    }

    fn next_key(&self, shard: u32, code: u32) -> u32 {
        let keys = self.table.dictionary(self.table.dictionary_id(self.table.key, shard));
        let next = keys.chunks.get(keys.chunks.partition_point(|it| it.codes().end <= code));
        next.map_or(u32::MAX, |chunk| chunk.first_code.max(code))
    }

    fn decode(&self, column: ColumnId, shard: u32, codes: &[u32]) -> Result<Physical> {
        let dictionary = self.table.dictionary(self.table.dictionary_id(column, shard));
        self.cache.decode(&dictionary, self.data_type(column)?, codes).map_err(through_kernel)
    }

    fn coupons(&self, column: ColumnId, shard: u32) -> Result<Vec<u32>> {
        let dictionary = self.table.dictionary(self.table.dictionary_id(column, shard));
        self.cache.coupons(&dictionary, self.data_type(column)?).map_err(through_kernel)
    }
}
