//! What each group keeps of its distinct IDs: their number, their set or their sketch.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, LargeBinaryBuilder};
use headcount_segment::in_eights;
use headcount_sketch::Hll;

use super::{
    grow,
    sets::{Meaning, Sets},
    take_all,
};
use crate::{MeasureKind, Result, simd};

pub(super) enum Tally {
    Counts(Vec<i64>),
    Sets(Sets),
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
            MeasureKind::Set => Self::Sets(Sets::default()),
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
            Self::Sets(sets) => sets.add_words(group, words, place),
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
            Self::Sets(sets) => sets.add_pairs(groups, ids, place),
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
        match self {
            Self::Counts(counts) => {
                seen.iter_mut().zip(counts).for_each(|(seen, &count)| *seen |= count > 0)
            }
            Self::Sets(sets) => sets.mark_groups(seen),
            Self::Sketches(all) => {
                seen.iter_mut().zip(&all.sketches).for_each(|(seen, one)| *seen |= !one.is_empty())
            }
        }
    }

    pub fn take(&mut self, groups: &[u32], bound: usize, meaning: Meaning) -> Result<ArrayRef> {
        match self {
            Self::Counts(counts) => {
                Ok(Arc::new(Int64Array::from(simd::gather(&take_all(counts, bound, 0), groups))))
            }
            Self::Sets(sets) => sets.take(groups, bound, meaning),
            Self::Sketches(sketches) => Ok(sketches.take(groups, bound)),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Counts(counts) => counts.len() * 8,
            Self::Sets(sets) => sets.memory_bytes(),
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
