//! Gives each pair of IDs that occurs a dense ID of its own.

use hashbrown::HashMap;

use crate::{rows::Ids, simd};

/// The most cells of a table that is indexed directly.
const MOST_CELLS: usize = 1 << 21;

/// Pairs are numbered from 1.
#[derive(Default)]
pub(crate) struct Pairing {
    lefts: Vec<u32>,
    rights: Vec<u32>,
    index: Index,
}

enum Index {
    /// Cell `left << shift | right` holds the pair's ID, or 0.
    Table {
        shift: u32,
        cells: Vec<u32>,
    },
    Hash(HashMap<u64, u32>),
}

impl Default for Index {
    fn default() -> Self {
        Self::Table { shift: 0, cells: Vec::new() }
    }
}

impl Pairing {
    pub fn bound(&self) -> usize {
        self.lefts.len() + 1
    }

    /// The left and right IDs of each of `pairs`.
    pub fn split(&self, pairs: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let places: Vec<u32> = pairs.iter().map(|pair| pair - 1).collect();
        (simd::gather(&self.lefts, &places), simd::gather(&self.rights, &places))
    }

    /// Each side comes with a bound on its IDs.
    pub fn ids(&mut self, left: (Ids, usize), right: (Ids, usize), rows: usize) -> Ids {
        self.make_room(left.1, right.1);
        if let (&Ids::Constant(left), &Ids::Constant(right)) = (&left.0, &right.0) {
            return Ids::Constant(self.id(left, right));
        }
        let rights = right.0.into_buffer(rows);
        if let Index::Table { shift, cells } = &self.index {
            let mut ids = rights.clone();
            simd::combine(&mut ids, &left.0, 1 << shift, 0);
            simd::look_up(cells, &mut ids);
            if simd::minimum(&ids) > 0 {
                return Ids::Each(ids);
            }
        }
        let mut lefts = left.0.into_buffer(rows);
        for (left, &right) in lefts.iter_mut().zip(rights.iter()) {
            *left = self.id(*left, right);
        }
        Ids::Each(lefts)
    }

    #[inline(always)]
    fn id(&mut self, left: u32, right: u32) -> u32 {
        let id = self.index.cell(left, right);
        if *id == 0 {
            self.lefts.push(left);
            self.rights.push(right);
            *id = self.lefts.len() as u32;
        }
        *id
    }

    fn make_room(&mut self, left_bound: usize, right_bound: usize) {
        let Index::Table { shift, cells } = &self.index else { return };
        if right_bound <= 1 << shift && left_bound << shift <= cells.len() {
            return;
        }
        let shift = right_bound.next_power_of_two().ilog2().max(*shift);
        self.index = match left_bound.next_power_of_two().checked_mul(1 << shift) {
            Some(size @ ..=MOST_CELLS) => Index::Table { shift, cells: vec![0; size] },
            _ => Index::Hash(HashMap::new()),
        };
        for ((&left, &right), id) in self.lefts.iter().zip(&self.rights).zip(1..) {
            *self.index.cell(left, right) = id;
        }
    }

    pub fn clear(&mut self) {
        match &mut self.index {
            Index::Hash(map) => map.clear(),
            table => {
                (self.lefts.iter().zip(&self.rights)).for_each(|(&l, &r)| *table.cell(l, r) = 0)
            }
        }
        self.lefts.clear();
        self.rights.clear();
    }

    pub fn memory_bytes(&self) -> usize {
        self.lefts.capacity() * 8
            + match &self.index {
                Index::Table { cells, .. } => cells.len() * 4,
                Index::Hash(map) => map.allocation_size(),
            }
    }
}

impl Index {
    #[inline(always)]
    fn cell(&mut self, left: u32, right: u32) -> &mut u32 {
        match self {
            Self::Table { shift, cells } => &mut cells[(left as usize) << *shift | right as usize],
            Self::Hash(map) => map.entry(u64::from(left) << 32 | u64::from(right)).or_default(),
        }
    }
}
