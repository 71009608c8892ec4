//! What each group keeps of its distinct IDs: their number, their set or their sketch.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, LargeBinaryBuilder};
use headcount_sketch::{ExactSet, Hll};
use roaring::{RoaringBitmap, RoaringTreemap};

use super::{
    grow,
    pair_set::{Contents, Pair, counting_sort},
    take_all,
};
use crate::{MeasureKind, Result, simd};

pub(super) enum Tally {
    Counts(Vec<i64>),
    Sets { sets: Vec<RoaringTreemap>, bytes: usize },
    Sketches(Sketches),
}

/// Where the IDs of some pairs lie among all codes.
pub(super) struct Placement<'c> {
    pub shard: u32,
    pub base: u32,
    /// Each code's coupon, for sketches.
    pub coupons: &'c [u32],
}

impl Tally {
    pub fn new(kind: MeasureKind) -> Self {
        match kind {
            MeasureKind::Set => Self::Sets { sets: Vec::new(), bytes: 0 },
            MeasureKind::Hll(lg_k) => Self::Sketches(Sketches::new(lg_k)),
            _ => Self::Counts(Vec::new()),
        }
    }

    /// Adds pairs that it has not had before, and marks the groups that have any.
    pub fn add(&mut self, contents: Contents, place: &Placement, seen: &mut [bool]) {
        let bound = seen.len();
        match contents {
            Contents::Words(groups) => {
                for (group, words) in groups.enumerate() {
                    let count = simd::count_ones(words);
                    if count > 0 {
                        seen[group] = true;
                        self.add_words(group, words, count, place, bound);
                    }
                }
            }
            Contents::Pairs(pairs) => {
                pairs.iter().for_each(|pair| seen[pair.group as usize] = true);
                self.add_pairs(pairs, place, bound);
            }
        }
    }

    fn add_words(
        &mut self,
        group: usize,
        words: &[u64],
        count: u64,
        place: &Placement,
        bound: usize,
    ) {
        match self {
            Self::Counts(counts) => {
                grow(counts, bound, 0);
                counts[group] += count as i64;
            }
            Self::Sets { .. } => {
                let used = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
                let bytes = bytemuck::cast_slice(&words[..used]);
                self.add_bitmap(
                    group,
                    RoaringBitmap::from_lsb0_bytes(place.base, bytes),
                    place,
                    bound,
                );
            }
            Self::Sketches(sketches) => {
                let sketch = &mut sketches.for_adding(count as usize, bound)[group];
                let coupons = &place.coupons[place.base as usize..];
                simd::for_each_one(words, |id| sketch.insert(coupons[id as usize]));
            }
        }
    }

    fn add_pairs(&mut self, pairs: &[Pair], place: &Placement, bound: usize) {
        match self {
            Self::Counts(counts) => {
                grow(counts, bound, 0);
                pairs.iter().for_each(|pair| counts[pair.group as usize] += 1);
            }
            Self::Sets { .. } => {
                let mut by_group = Vec::new();
                counting_sort(pairs, &mut by_group, bound, |pair| pair.group);
                for pairs in by_group.chunk_by(|a, b| a.group == b.group) {
                    let codes = pairs.iter().map(|pair| place.base + pair.id);
                    self.add_bitmap(pairs[0].group as usize, codes.collect(), place, bound);
                }
            }
            Self::Sketches(sketches) => {
                let sketches = sketches.for_adding(pairs.len(), bound);
                for &Pair { id, group } in pairs {
                    sketches[group as usize].insert(place.coupons[(place.base + id) as usize]);
                }
            }
        }
    }

    fn add_bitmap(&mut self, group: usize, codes: RoaringBitmap, place: &Placement, bound: usize) {
        let Self::Sets { sets, bytes } = self else { return };
        grow(sets, bound, RoaringTreemap::new());
        // Small containers take several times their serialized size.
        *bytes += codes.serialized_size() * 2 + 64;
        sets[group] |= RoaringTreemap::from_bitmaps([(place.shard, codes)]);
    }

    /// `to_set` gives a group's IDs their meaning.
    pub fn take(
        &mut self,
        groups: &[u32],
        bound: usize,
        to_set: impl Fn(RoaringTreemap) -> Result<ExactSet>,
    ) -> Result<ArrayRef> {
        match self {
            Self::Counts(counts) => {
                Ok(Arc::new(Int64Array::from(simd::gather(&take_all(counts, bound, 0), groups))))
            }
            Self::Sets { sets, bytes } => {
                let mut sets = take_all(sets, bound, RoaringTreemap::new());
                let mut column =
                    LargeBinaryBuilder::with_capacity(groups.len(), std::mem::take(bytes) / 2);
                for &group in groups {
                    let set = to_set(std::mem::take(&mut sets[group as usize]))?;
                    set.write(&mut column).map_err(crate::ScanError::external)?;
                    column.append_value([]);
                }
                Ok(Arc::new(column.finish()))
            }
            Self::Sketches(sketches) => Ok(sketches.take(groups, bound)),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Counts(counts) => counts.len() * 8,
            Self::Sets { sets, bytes } => size_of_val(&sets[..]) + bytes,
            Self::Sketches(sketches) => sketches.memory_bytes(),
        }
    }
}

/// An HLL sketch for each group.
pub(super) struct Sketches {
    lg_k: u8,
    sketches: Vec<Hll>,
    coupons_added: usize,
}

impl Sketches {
    pub fn new(lg_k: u8) -> Self {
        Self { lg_k, sketches: Vec::new(), coupons_added: 0 }
    }

    pub fn for_adding(&mut self, coupons: usize, bound: usize) -> &mut [Hll] {
        self.coupons_added += coupons;
        grow(&mut self.sketches, bound, Hll::new(self.lg_k));
        &mut self.sketches
    }

    pub fn take(&mut self, groups: &[u32], bound: usize) -> ArrayRef {
        let mut sketches = take_all(&mut self.sketches, bound, Hll::new(self.lg_k));
        self.coupons_added = 0;
        let mut column = LargeBinaryBuilder::new();
        groups.iter().for_each(|&group| column.append_value(sketches[group as usize].to_bytes()));
        Arc::new(column.finish())
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.sketches[..])
            + (self.sketches.len() << self.lg_k).min(self.coupons_added * 8)
    }
}
