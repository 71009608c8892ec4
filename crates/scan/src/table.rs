//! What the kernel needs from the process that runs it. Any call may block.

use std::sync::Arc;

use arrow::datatypes::DataType;
use headcount_segment::{Column, ColumnId, KeySet, Physical, SegmentLayout, Storage};
use headcount_sketch::DictionaryName;

use crate::{Dimension, IdMap, Lookup, Projection, Result, ScanError};

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub id: ColumnId,
    pub data_type: DataType,
    pub storage: Storage,
}

/// One version of one table.
pub trait TableReader {
    fn key(&self) -> ColumnId;
    fn column(&self, id: ColumnId) -> Result<TableColumn>;
    fn shard_count(&self) -> u32;
    fn segments(&self, shard: u32) -> Vec<&SegmentLayout>;

    /// One column of some of a shard's segments, which are given by their place in `segments`.
    fn columns(
        &self,
        shard: u32,
        segments: &[usize],
        column: ColumnId,
    ) -> Result<Vec<Option<Arc<Column>>>>;
    fn key_sets(&self, shard: u32, segments: &[usize]) -> Result<Vec<Option<Arc<KeySet>>>>;

    fn dictionary_name(&self, column: ColumnId) -> DictionaryName;
    /// The highest code that the column can have in the shard.
    fn last_code(&self, column: ColumnId, shard: u32) -> u32;
    /// A number that changes whenever any of the column's codes in the shard stops having a value.
    fn retirements(&self, column: ColumnId, shard: u32) -> u64;

    /// No row of the shard has a key code from `code` up to the one that this gives.
    fn next_key(&self, _shard: u32, code: u32) -> u32 {
        code
    }
    fn decode(&self, column: ColumnId, shard: u32, codes: &[u32]) -> Result<Physical>;
    /// The HLL coupon of every code.
    fn coupons(&self, column: ColumnId, shard: u32) -> Result<Vec<u32>>;
}

/// The scan's share of the process.
pub trait Host {
    /// Called every few thousand rows. It may let other work run, or cancel the scan.
    fn pause(&self) -> Result<()>;
    /// Asks to hold `bytes` in all, in place of what was asked before.
    fn may_hold(&self, bytes: usize) -> bool;
    /// The most that a scan should plan to hold.
    fn budget(&self) -> usize;
    /// Roughly how many rows the scan will be given.
    fn expected_rows(&self) -> usize;

    /// The right side of a join, which [`Dimension::read`] makes.
    fn dimension(&self, _rows: &Projection, _lookup: &Lookup) -> Result<Arc<Dimension>> {
        Err(ScanError::InvalidPlan("this scan can't read another table"))
    }

    /// What `make` gives, which depends on nothing but `recipe`, and so may be kept.
    fn id_map(&self, _recipe: &[u64], make: &dyn Fn() -> Result<IdMap>) -> Result<Arc<IdMap>> {
        make().map(Arc::new)
    }
}
