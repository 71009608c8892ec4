//! Distinct keys. A window's keys never come again, so its pairs are tallied and dropped.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, Int64Array},
    datatypes::{DataType, Int64Type},
};

use super::{
    Accumulator, Groups, grow,
    pair_set::PairSet,
    sets::Meaning,
    tally::{Placement, Tally},
};
use crate::{
    MeasureKind, Result,
    context::Context,
    expr::{Pairing, Tuples},
    rows::Rows,
    simd,
    stored::Segment,
};

/// All groups' bitsets for one window should fit in the second-level cache.
const BEST_BITS: usize = 1 << 21;
const MOST_BITSET_BYTES: usize = 4 << 20;
/// So should a window's list of pairs, twice.
const BEST_PAIRS: usize = 1 << 15;

pub(super) struct KeyDistinct<'a> {
    context: &'a Context<'a>,
    data_type: DataType,
    pairs: PairSet,
    tally: Tally,
    /// A shard, and its keys' coupons.
    coupons: Option<(u32, Vec<u32>)>,
    last_width: usize,
    /// Whether any rows were read, rather than their segments' key sets: in this window and the last.
    reads_rows: bool,
    read_rows: bool,
}

impl<'a> KeyDistinct<'a> {
    pub fn new(context: &'a Context<'a>, kind: MeasureKind, data_type: &DataType) -> Self {
        Self {
            context,
            data_type: data_type.clone(),
            pairs: PairSet::new(MOST_BITSET_BYTES),
            tally: Tally::new(kind),
            coupons: None,
            last_width: 0,
            reads_rows: false,
            read_rows: true,
        }
    }
}

impl Accumulator for KeyDistinct<'_> {
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()> {
        let window = self.context.window.get();
        if !window.is_null_key() {
            self.reads_rows = true;
            self.pairs.add(groups, batch.keys()?, window.base(), window.width());
        }
        Ok(())
    }

    fn add_unread(&mut self, rows: &Rows, group: u32, bound: usize) -> Result<bool> {
        let window = self.context.window.get();
        if window.is_null_key() {
            return Ok(true);
        }
        let Some(key_set) = rows.whole_segment().map_or(Ok(None), Segment::key_set)? else {
            return Ok(false);
        };
        let Some(ours) = self.pairs.words_of(group, rows.len(), (bound, window.width())) else {
            return Ok(false);
        };
        window.add_keys(key_set, ours);
        Ok(true)
    }

    fn end_window(&mut self) -> Result<()> {
        let (table, window) = (self.context.table, self.context.window.get());
        if self.pairs.is_empty() {
            return Ok(());
        }
        let stale = self.coupons.as_ref().is_none_or(|(shard, _)| *shard != window.shard);
        if stale && matches!(self.tally, Tally::Sketches(_)) {
            self.coupons = Some((window.shard, table.coupons(table.key(), window.shard)?));
        }
        let coupons = self.coupons.as_ref().map_or(&[][..], |(_, coupons)| coupons);
        let place = Placement { shard: window.shard, base: window.base(), coupons };
        self.pairs.drain(&mut self.tally, &place);
        self.last_width = window.width();
        self.read_rows = std::mem::take(&mut self.reads_rows);
        Ok(())
    }

    fn best_window(&self, bound: usize) -> u32 {
        let keys = if self.pairs.was_listed {
            (self.last_width * BEST_PAIRS * 3 / 2 / self.pairs.given_before).clamp(1 << 11, 1 << 16)
        } else {
            // Key sets are passed over in order, which needs no cache.
            let bits = if self.read_rows { BEST_BITS } else { MOST_BITSET_BYTES * 4 };
            (bits / bound).max(1 << 12)
        };
        keys as u32
    }

    fn mark_groups(&self, seen: &mut [bool]) -> bool {
        self.tally.mark_groups(seen);
        true
    }

    fn take(&mut self, groups: &[u32], bound: usize) -> Result<ArrayRef> {
        let name = self.context.table.dictionary_name(self.context.table.key());
        self.tally.take(groups, bound, Meaning::Codes(&self.data_type, name))
    }

    fn memory_bytes(&self) -> usize {
        self.pairs.memory_bytes() + self.tally.memory_bytes()
    }
}

/// Counts distinct tuples that include the key: the keys of each of the other values, added up.
pub(super) struct KeyTupleCount<'a> {
    others: Tuples<'a>,
    /// Splits each group by the other values.
    subgroups: Pairing,
    keys: KeyDistinct<'a>,
    counts: Vec<i64>,
}

impl<'a> KeyTupleCount<'a> {
    pub fn new(context: &'a Context<'a>, others: Tuples<'a>) -> Self {
        let keys = KeyDistinct::new(context, MeasureKind::DistinctCount, &DataType::Null);
        Self { others, subgroups: Pairing::default(), keys, counts: Vec::new() }
    }

    /// Moves the subgroups' counts to their groups.
    fn fold(&mut self) -> Result<()> {
        let subgroups: Vec<u32> = (1..self.subgroups.bound() as u32).collect();
        let counts = self.keys.take(&subgroups, self.subgroups.bound())?;
        let groups = self.subgroups.split(&subgroups).0;
        for (group, count) in groups.into_iter().zip(counts.as_primitive::<Int64Type>().values()) {
            self.counts[group as usize] += count;
        }
        self.subgroups.clear();
        self.others.clear();
        Ok(())
    }
}

impl Accumulator for KeyTupleCount<'_> {
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()> {
        grow(&mut self.counts, groups.bound, 0);
        let others = (self.others.ids(batch)?, self.others.bound());
        let ids = self.subgroups.ids((groups.ids.clone(), groups.bound), others, batch.len());
        self.keys.add(batch, Groups { ids: &ids, bound: self.subgroups.bound() })
    }

    fn end_window(&mut self) -> Result<()> {
        self.keys.end_window()?;
        // So many subgroups are mostly of one key each, and would only crowd the cache.
        if self.subgroups.bound() > 1 << 18 { self.fold() } else { Ok(()) }
    }

    fn best_window(&self, _: usize) -> u32 {
        self.keys.best_window(self.subgroups.bound()).min(1 << 14)
    }

    fn take(&mut self, groups: &[u32], bound: usize) -> Result<ArrayRef> {
        self.fold()?;
        let counts = super::take_all(&mut self.counts, bound, 0);
        Ok(Arc::new(Int64Array::from(simd::gather(&counts, groups))))
    }

    fn memory_bytes(&self) -> usize {
        self.others.memory_bytes() + self.subgroups.memory_bytes() + self.keys.memory_bytes()
    }
}
