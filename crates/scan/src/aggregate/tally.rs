//! What each group keeps of its distinct IDs: their number, their set or their sketch.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, LargeBinaryBuilder};
use headcount_segment::{counting_sort, in_eights};
use headcount_sketch::{ExactSet, Hll};
use roaring::{RoaringBitmap, RoaringTreemap};

use super::{grow, take_all};
use crate::{MeasureKind, Result, simd};

const CONTAINER_WORDS: usize = 1 << 10;

pub(super) enum Tally {
    Counts(Vec<i64>),
    Sets { sets: Vec<RoaringTreemap>, bytes: usize },
    Sketches(Sketches),
}

/// Where the IDs of some pairs lie on a 64-bit bitmap: its high half, and what to add to them.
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

    /// The counts of the groups below `bound`, if counts are what it keeps.
    pub fn counts(&mut self, bound: usize) -> Option<&mut [i64]> {
        let Self::Counts(counts) = self else { return None };
        grow(counts, bound, 0);
        Some(counts)
    }

    /// Adds each group's bitset of IDs that it has not had before.
    pub fn add_bitsets(&mut self, groups: std::slice::Chunks<u64>, place: &Placement) {
        let (bound, mut ids) = (groups.len(), Vec::new());
        groups
            .enumerate()
            .for_each(|(group, words)| self.add_words(group, words, place, bound, &mut ids));
    }

    fn add_words(
        &mut self,
        group: usize,
        words: &[u64],
        place: &Placement,
        bound: usize,
        ids: &mut Vec<u32>,
    ) {
        ids.clear();
        match self {
            Self::Counts(counts) => {
                grow(counts, bound, 0);
                counts[group] += simd::count_ones(words) as i64;
            }
            Self::Sets { .. } => {
                let mut bitmap = RoaringBitmap::new();
                for (index, words) in words.chunks(CONTAINER_WORDS).enumerate() {
                    if simd::count_ones(words) > 0 {
                        let base = place.base + (index * CONTAINER_WORDS * 64) as u32;
                        let used =
                            words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
                        bitmap |= RoaringBitmap::from_lsb0_bytes(
                            base,
                            bytemuck::cast_slice(&words[..used]),
                        );
                    }
                }
                if !bitmap.is_empty() {
                    self.add_bitmap(group, bitmap, place, bound);
                }
            }
            Self::Sketches(sketches) => {
                simd::places_of_ones(words, place.base, ids);
                simd::look_up(place.coupons, ids);
                sketches.for_adding(ids.len(), bound)[group].insert_all(ids);
            }
        }
    }

    /// Adds pairs that it has not had before, in order of ID. Their groups are below `bound`.
    pub fn add_pairs(&mut self, groups: &[u32], ids: &[u32], place: &Placement, bound: usize) {
        match self {
            Self::Counts(counts) => {
                grow(counts, bound, 0);
                let counts = &mut counts[..];
                in_eights(groups, |_, group| counts[group as usize] += 1);
            }
            Self::Sets { .. } => {
                let mut codes = vec![0; ids.len()];
                let starts =
                    counting_sort(groups, 0, bound, |from, to| codes[to] = place.base + ids[from]);
                for (group, ends) in
                    starts.windows(2).enumerate().filter(|(_, ends)| ends[0] < ends[1])
                {
                    let codes = codes[ends[0] as usize..ends[1] as usize].iter().copied();
                    self.add_bitmap(
                        group,
                        RoaringBitmap::from_sorted_iter(codes)
                            .expect("distinct pairs come in order of ID"),
                        place,
                        bound,
                    );
                }
            }
            Self::Sketches(sketches) => {
                let sketches = sketches.for_adding(ids.len(), bound);
                in_eights(groups, |pair, group| {
                    sketches[group as usize]
                        .insert(place.coupons[(place.base + ids[pair]) as usize]);
                });
            }
        }
    }

    /// Marks the groups that have had a pair.
    pub fn mark_groups(&self, seen: &mut [bool]) {
        let seen = seen.iter_mut();
        match self {
            Self::Counts(counts) => seen.zip(counts).for_each(|(seen, &count)| *seen |= count > 0),
            Self::Sets { sets, .. } => {
                seen.zip(sets).for_each(|(seen, set)| *seen |= !set.is_empty())
            }
            Self::Sketches(all) => {
                seen.zip(&all.sketches).for_each(|(seen, one)| *seen |= !one.is_empty())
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
