//! A set of (group, ID) pairs: a bitset for each group while that is dense enough, else a list.

use headcount_segment::{counting_sort, in_eights};

use super::{Groups, grow};
use crate::{
    buffer::{BATCH, Buffer},
    rows::Ids,
    simd,
};

/// Reading this many empty words costs about as much as listing one pair.
const WORDS_PER_PAIR: usize = 8;
/// A list is first rid of repeats at this length.
const LONG_LIST: usize = 1 << 22;

/// The distinct pairs.
pub(super) enum Contents<'s> {
    /// Each group's bitset, in order of group.
    Words(std::slice::Chunks<'s, u64>),
    /// In order of ID.
    Pairs { groups: &'s [u32], ids: &'s [u32] },
}

#[derive(Default)]
pub(super) struct PairSet {
    most_words: usize,
    id_bound: usize,
    pub group_bound: usize,
    /// Words for each group, or 0 while the pairs are listed.
    stride: usize,
    words: Vec<u64>,
    /// The list.
    groups: Vec<u32>,
    ids: Vec<u32>,
    /// The list's length when it last had no repeats.
    settled: usize,
    /// Pairs given, repeats included: since the last drain, and between the last two.
    given: usize,
    pub given_before: usize,
    pub was_listed: bool,
    /// The last ID seen with each group, counted from `epoch`, so that it needs no clearing.
    last_ids: Vec<u32>,
    epoch: u32,
    spare: Vec<[u32; 2]>,
}

impl PairSet {
    /// Its bitsets will take at most `most_bytes`.
    pub fn new(most_bytes: usize) -> Self {
        // A bit's number has to fit in 32 bits.
        Self { most_words: (most_bytes / 8).min(1 << 26), ..Self::default() }
    }

    /// Adds a pair for each of `ids` less `base`, all of which are below `id_bound`.
    pub fn add(&mut self, groups: Groups, mut ids: Buffer, base: u32, id_bound: usize) {
        self.prepare(ids.len(), groups.bound, id_bound);
        if self.stride > 0 {
            simd::combine(&mut ids, groups.ids, self.stride as u32 * 64, base.wrapping_neg());
            return simd::set_bits(&mut self.words, &ids);
        }
        self.ids.extend(ids.iter().map(|id| id - base));
        match groups.ids {
            Ids::Each(groups) => self.groups.extend_from_slice(groups),
            Ids::Constant(group) => self.groups.resize(self.ids.len(), *group),
        }
        if self.ids.len() > LONG_LIST.max(self.settled * 3) {
            self.settle();
        }
    }

    /// The bitset of `group`, for the caller to add `rows` pairs to, unless the pairs are listed.
    pub fn words_of(
        &mut self,
        group: u32,
        rows: usize,
        bounds: (usize, usize),
    ) -> Option<&mut [u64]> {
        self.prepare(rows, bounds.0, bounds.1);
        if self.stride == 0 {
            self.given -= rows;
            return None;
        }
        self.words.chunks_mut(self.stride).nth(group as usize)
    }

    fn prepare(&mut self, rows: usize, group_bound: usize, id_bound: usize) {
        self.given += rows;
        self.group_bound = self.group_bound.max(group_bound);
        let outgrown = self.stride > 0 && id_bound > self.stride * 64;
        self.id_bound = self.id_bound.max(if outgrown { id_bound * 2 } else { id_bound });
        if outgrown || self.stride * self.group_bound > self.most_words {
            self.list_the_bits();
        }
        if self.stride == 0 {
            // An odd number of cache lines, or all groups' current words would share a cache set.
            let stride = self.id_bound.div_ceil(64).next_multiple_of(8) | 8;
            let worthwhile = self.given.max(self.given_before) * WORDS_PER_PAIR + 1024;
            if stride * self.group_bound > self.most_words.min(worthwhile) {
                return;
            }
            self.stride = stride;
        }
        let size = self.stride * self.group_bound;
        if self.words.is_empty() {
            self.words = vec![0; size];
        } else if self.words.len() < size {
            self.words.resize(size, 0);
        }
        if !self.ids.is_empty() {
            let groups = Ids::Each(std::mem::take(&mut self.groups).into());
            simd::combine(&mut self.ids, &groups, self.stride as u32 * 64, 0);
            simd::set_bits(&mut self.words, &std::mem::take(&mut self.ids));
        }
    }

    fn list_the_bits(&mut self) {
        for (words, group) in std::mem::take(&mut self.words).chunks(self.stride).zip(0..) {
            simd::places_of_ones(words, 0, &mut self.ids);
            self.groups.resize(self.ids.len(), group);
        }
        self.stride = 0;
    }

    /// Puts the list in order of ID and drops its repeats.
    fn settle(&mut self) {
        let len = self.ids.len();
        if self.id_bound > len * 32 + 1024 || self.id_bound > 1 << 24 {
            let pairs = self.ids.iter().zip(&self.groups);
            let mut pairs: Vec<u64> =
                pairs.map(|(&id, &group)| u64::from(id) << 32 | u64::from(group)).collect();
            pairs.sort_unstable();
            pairs.dedup();
            (self.ids, self.groups) =
                pairs.iter().map(|&pair| ((pair >> 32) as u32, pair as u32)).unzip();
        } else {
            grow(&mut self.spare, len, [0; 2]);
            let (sorted, ids, groups) =
                (&mut self.spare[..len], &self.ids[..], &self.groups[..len]);
            counting_sort(ids, 0, self.id_bound, |from, to| sorted[to] = [ids[from], groups[from]]);
            self.keep_first_of_each(len);
        }
        self.settled = self.ids.len();
    }

    /// Makes the list of the first `len` spare pairs, which are in order of ID, without repeats.
    fn keep_first_of_each(&mut self, len: usize) {
        if self.epoch.checked_add(self.id_bound as u32 + 1).is_none() {
            (self.epoch, self.last_ids) = Default::default();
        }
        grow(&mut self.last_ids, self.group_bound, 0);
        let (last_ids, first) = (&mut self.last_ids[..], self.epoch + 1);
        self.epoch += self.id_bound as u32;
        self.ids.clear();
        self.groups.clear();
        let mut places = Vec::new();
        for pairs in self.spare[..len].chunks(BATCH) {
            let (groups, mut steps) =
                (Buffer::of(pairs.iter().map(|pair| pair[1])), Buffer::stale(pairs.len()));
            let steps = &mut steps[..];
            in_eights(&groups, |place, group| {
                let id = first + pairs[place][0];
                steps[place] = id - std::mem::replace(&mut last_ids[group as usize], id);
            });
            places.clear();
            simd::places_between(steps, (1, u32::MAX), 0, &mut places);
            self.ids.extend(places.iter().map(|&place| pairs[place as usize][0]));
            self.groups.extend(places.iter().map(|&place| pairs[place as usize][1]));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.given == 0
    }

    /// Drops the pairs whose ID is 0.
    pub fn drop_nulls(&mut self) {
        if self.stride > 0 {
            self.words.iter_mut().step_by(self.stride).for_each(|word| *word &= !1);
        }
        if simd::minimum(&self.ids) == 0 {
            let mut places = Vec::new();
            simd::places_between(&self.ids, (1, u32::MAX), 0, &mut places);
            (self.ids, self.groups) =
                (simd::gather(&self.ids, &places), simd::gather(&self.groups, &places));
        }
    }

    /// Shows `each` the contents, and empties the set.
    pub fn drain<T>(&mut self, each: impl FnOnce(Contents) -> T) -> T {
        let size = self.stride * self.group_bound;
        let result = if self.stride > 0 {
            each(Contents::Words(self.words[..size].chunks(self.stride)))
        } else {
            self.settle();
            each(Contents::Pairs { groups: &self.groups, ids: &self.ids })
        };
        if self.memory_bytes() > 1 << 24 {
            (self.words, self.groups, self.ids, self.spare) = Default::default();
        } else {
            self.words[..size].fill(0);
            self.groups.clear();
            self.ids.clear();
        }
        if self.given > 0 {
            (self.given_before, self.was_listed) = (self.given, self.stride == 0);
        }
        (self.stride, self.given, self.settled, self.id_bound, self.group_bound) = (0, 0, 0, 0, 0);
        result
    }

    pub fn memory_bytes(&self) -> usize {
        // Settling a list takes as much again.
        self.words.len() * 8 + self.ids.capacity() * 16 + self.last_ids.len() * 4
    }
}
