//! A set of (group, ID) pairs: a bitset for each group while that is dense enough, else a list.

use headcount_segment::{counting_sort, in_eights};

use super::{
    Groups, grow,
    tally::{Placement, Tally},
};
use crate::{
    buffer::{BATCH, Buffer},
    rows::Ids,
    simd,
};

/// Reading this many empty words costs about as much as listing one pair.
const WORDS_PER_PAIR: usize = 8;
/// A list is first rid of repeats at this length.
const LONG_LIST: usize = 1 << 22;

#[derive(Default)]
pub(super) struct PairSet {
    most_words: usize,
    id_bound: usize,
    group_bound: usize,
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
    /// Each an ID and its group.
    sorted: Vec<[u32; 2]>,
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
            return match groups.ids {
                Ids::Constant(_) => simd::set_close_bits(&mut self.words, &ids),
                Ids::Each(_) => simd::set_bits(&mut self.words, &ids),
            };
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
        self.id_bound = self.id_bound.max(if outgrown {
            (id_bound * 2).min(u32::MAX as usize)
        } else {
            id_bound
        });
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
        let len = self.sort();
        let mut is_first = vec![false; len];
        let flags = &mut is_first[..];
        self.find_firsts(len, |place, _, first| flags[place] = first);
        let firsts = simd::places_of(&is_first, true);
        (self.ids, self.groups) =
            firsts.iter().map(|&place| <(_, _)>::from(self.sorted[place as usize])).unzip();
        self.settled = firsts.len();
    }

    /// Copies the list to the start of `sorted`, in order of ID, and returns its length.
    fn sort(&mut self) -> usize {
        let len = self.ids.len();
        grow(&mut self.sorted, len, [0; 2]);
        let (sorted, ids, groups) = (&mut self.sorted[..len], &self.ids[..], &self.groups[..len]);
        if self.id_bound > len * 32 + 1024 || self.id_bound > 1 << 24 {
            sorted
                .iter_mut()
                .zip(ids.iter().zip(groups))
                .for_each(|(pair, (&id, &group))| *pair = [id, group]);
            sorted.sort_unstable_by_key(|pair| pair[0]);
        } else {
            counting_sort(ids, 0, self.id_bound, |from, to| sorted[to] = [ids[from], groups[from]]);
        }
        len
    }

    /// Calls `each` with the place and group of each sorted pair, and whether it is not a repeat.
    #[inline(always)]
    fn find_firsts(&mut self, len: usize, mut each: impl FnMut(usize, usize, bool)) {
        if self.epoch.checked_add(self.id_bound as u32).is_none() {
            (self.epoch, self.last_ids) = Default::default();
        }
        grow(&mut self.last_ids, self.group_bound, 0);
        let (last_ids, epoch) = (&mut self.last_ids[..], self.epoch);
        self.epoch += self.id_bound as u32;
        for (pairs, start) in self.sorted[..len].chunks(BATCH).zip((0..).step_by(BATCH)) {
            in_eights(&Buffer::of(pairs.iter().map(|pair| pair[1])), |place, group| {
                let id = epoch + pairs[place][0] + 1;
                let last = std::mem::replace(&mut last_ids[group as usize], id);
                each(start + place, group as usize, last != id);
            });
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

    /// Takes 1 from every ID, none of which is 0.
    pub fn lower_ids(&mut self) {
        self.ids.iter_mut().for_each(|id| *id -= 1);
        let words = &mut self.words[..self.stride * self.group_bound];
        for index in 0..words.len() {
            words[index] = words[index] >> 1 | words.get(index + 1).map_or(0, |next| next << 63);
        }
    }

    /// Adds the contents to `tally`, and empties the set.
    pub fn drain(&mut self, tally: &mut Tally, place: &Placement) {
        let (size, bound) = (self.stride * self.group_bound, self.group_bound);
        if self.stride > 0 {
            tally.add_bitsets(self.words[..size].chunks(self.stride), place);
        } else if let Some(counts) = tally.counts(bound) {
            let len = self.sort();
            self.find_firsts(len, |_, group, first| counts[group] += i64::from(first));
        } else {
            self.settle();
            tally.add_pairs(&self.groups, &self.ids, place, bound);
        }
        if self.memory_bytes() > 1 << 24 {
            (self.words, self.groups, self.ids, self.sorted) = Default::default();
        } else {
            self.words[..size].fill(0);
            self.groups.clear();
            self.ids.clear();
        }
        if self.given > 0 {
            (self.given_before, self.was_listed) = (self.given, self.stride == 0);
        }
        (self.stride, self.given, self.settled, self.id_bound, self.group_bound) = (0, 0, 0, 0, 0);
    }

    pub fn memory_bytes(&self) -> usize {
        // Settling a list takes a sorted copy.
        let list = self.ids.capacity() * 8 + self.sorted.len().max(self.ids.len()) * 8;
        self.words.capacity() * 8 + list + self.last_ids.len() * 4
    }
}
