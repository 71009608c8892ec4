//! A set of (group, ID) pairs: a bitset for each group while that is dense enough, else a list.

use super::Groups;
use crate::{rows::Ids, simd};

/// Reading this many empty words costs about as much as listing one pair.
const WORDS_PER_PAIR: usize = 8;
/// A list is first rid of repeats at this length.
const LONG_LIST: usize = 1 << 22;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pair {
    pub id: u32,
    pub group: u32,
}

/// The distinct pairs.
pub(super) enum Contents<'s> {
    /// Each group's bitset, in order of group.
    Words(std::slice::Chunks<'s, u64>),
    /// In order of ID.
    Pairs(&'s [Pair]),
}

#[derive(Default)]
pub(super) struct PairSet {
    most_words: usize,
    id_bound: usize,
    group_bound: usize,
    /// Words for each group, or 0 while the pairs are listed.
    stride: usize,
    words: Vec<u64>,
    list: Vec<Pair>,
    /// The list's length when it last had no repeats.
    settled: usize,
    /// Pairs given, repeats included: since the last drain, and between the last two.
    given: usize,
    pub given_before: usize,
    pub was_listed: bool,
    /// The last ID seen with each group, counted from `epoch`, so that it needs no clearing.
    last_ids: Vec<u32>,
    epoch: u32,
    spare: Vec<Pair>,
}

impl PairSet {
    /// Its bitsets will take at most `most_bytes`.
    pub fn new(most_bytes: usize) -> Self {
        Self { most_words: most_bytes / 8, ..Self::default() }
    }

    /// Adds a pair for each of `ids` less `base`, all of which are below `id_bound`.
    pub fn add(&mut self, groups: Groups, ids: &[u32], base: u32, id_bound: usize) {
        self.prepare(ids.len(), groups.bound, id_bound);
        let pair = |group: u32, id: u32| Pair { group, id: id - base };
        match groups.ids {
            Ids::Each(groups) if self.stride > 0 => {
                simd::set_bits(&mut self.words, self.stride, groups, ids, base);
            }
            &Ids::Constant(group) if self.stride > 0 => {
                simd::set_bits(&mut self.words, self.stride, &vec![group; ids.len()], ids, base);
            }
            Ids::Each(groups) => {
                self.list.extend(groups.iter().zip(ids).map(|(&g, &id)| pair(g, id)))
            }
            &Ids::Constant(group) => self.list.extend(ids.iter().map(|&id| pair(group, id))),
        }
        if self.list.len() > LONG_LIST.max(self.settled * 3) {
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
        for Pair { id, group } in self.list.drain(..) {
            self.words[group as usize * self.stride + id as usize / 64] |= 1 << (id % 64);
        }
    }

    fn list_the_bits(&mut self) {
        for (words, group) in std::mem::take(&mut self.words).chunks(self.stride).zip(0..) {
            simd::for_each_one(words, |id| self.list.push(Pair { id, group }));
        }
        self.stride = 0;
    }

    /// Puts the list in order of ID and drops its repeats.
    fn settle(&mut self) {
        if self.id_bound > self.list.len() * 8 + 1024 || self.id_bound > 1 << 30 {
            self.list.sort_unstable_by_key(|pair| u64::from(pair.id) << 32 | u64::from(pair.group));
            self.list.dedup();
            self.settled = self.list.len();
            return;
        }
        counting_sort(&self.list, &mut self.spare, self.id_bound, |pair| pair.id);
        if self.epoch.checked_add(self.id_bound as u32 + 1).is_none() {
            (self.epoch, self.last_ids) = Default::default();
        }
        super::grow(&mut self.last_ids, self.group_bound, 0);
        let (list, last_ids, first) = (&mut self.list[..], &mut self.last_ids[..], self.epoch + 1);
        let mut kept = 0;
        for &pair in &self.spare[..list.len()] {
            list[kept] = pair;
            let last = std::mem::replace(&mut last_ids[pair.group as usize], first + pair.id);
            kept += usize::from(last != first + pair.id);
        }
        self.epoch += self.id_bound as u32;
        self.list.truncate(kept);
        self.settled = kept;
    }

    pub fn is_empty(&self) -> bool {
        self.given == 0
    }

    /// Drops the pairs whose ID is 0.
    pub fn drop_nulls(&mut self) {
        self.words.iter_mut().step_by(self.stride.max(1)).for_each(|word| *word &= !1);
        self.list.retain(|pair| pair.id != 0);
    }

    /// Shows `each` the contents, and empties the set.
    pub fn drain<T>(&mut self, each: impl FnOnce(Contents) -> T) -> T {
        let size = self.stride * self.group_bound;
        let result = if self.stride > 0 {
            each(Contents::Words(self.words[..size].chunks(self.stride)))
        } else {
            self.settle();
            each(Contents::Pairs(&self.list))
        };
        if self.memory_bytes() > 1 << 24 {
            (self.words, self.list, self.spare) = Default::default();
        } else {
            self.words[..size].fill(0);
            self.list.clear();
        }
        if self.given > 0 {
            (self.given_before, self.was_listed) = (self.given, self.stride == 0);
        }
        (self.stride, self.given, self.settled, self.id_bound, self.group_bound) = (0, 0, 0, 0, 0);
        result
    }

    pub fn memory_bytes(&self) -> usize {
        // Settling a list takes as much again.
        self.words.len() * 8 + self.list.capacity() * 16 + self.last_ids.len() * 4
    }
}

/// Puts `pairs` at the start of `sorted`, in stable order of `key`, which is below `bound`.
#[inline(always)]
pub(super) fn counting_sort(
    pairs: &[Pair],
    sorted: &mut Vec<Pair>,
    bound: usize,
    key: impl Fn(&Pair) -> u32,
) {
    let mut next = simd::starts(pairs.iter().map(&key), bound);
    super::grow(sorted, pairs.len(), Pair::default());
    let sorted = &mut sorted[..];
    for pair in pairs {
        let next = &mut next[key(pair) as usize];
        sorted[*next as usize] = *pair;
        *next += 1;
    }
}
