//! Dictionary codes as a plain bitset for each shard. Adding one takes one read of memory, where a
//! Roaring bitmap takes several in a row.

use arrow::datatypes::DataType;
use roaring::{RoaringBitmap, RoaringTreemap};

use crate::{DictionaryName, ExactSet, Members};

#[derive(Clone, Debug)]
pub(crate) struct CodeBits {
    element: DataType,
    pub name: DictionaryName,
    shards: Vec<Vec<u64>>,
}

fn word_of(code: u32) -> usize {
    code as usize / 64
}

impl CodeBits {
    /// `None` unless `set` holds codes, and has one for each word that they would take.
    pub fn new(set: &ExactSet) -> Option<Self> {
        let Members::Codes(name, codes) = &set.members else { return None };
        let words = codes.bitmaps().filter_map(|(_, codes)| Some(word_of(codes.max()?) as u64 + 1));
        (words.sum::<u64>() <= codes.len()).then(|| {
            let mut bits = Self { element: set.element.clone(), name: *name, shards: Vec::new() };
            bits.add(codes.iter());
            bits
        })
    }

    /// Returns how many of `codes` are new.
    pub fn add(&mut self, codes: impl Iterator<Item = u64>) -> u64 {
        let mut new = 0;
        codes.for_each(|code| {
            let (shard, code) = ((code >> 32) as usize, code as u32);
            if self.shards.get(shard).is_none_or(|words| words.len() <= word_of(code)) {
                self.grow(shard, word_of(code) + 1);
            }
            let word = &mut self.shards[shard][word_of(code)];
            new += !*word >> (code % 64) & 1;
            *word |= 1 << (code % 64);
        });
        new
    }

    #[cold]
    fn grow(&mut self, shard: usize, len: usize) {
        self.shards.resize(self.shards.len().max(shard + 1), Vec::new());
        let words = &mut self.shards[shard];
        let len = len + len / 16;
        words.reserve_exact(len - words.len());
        words.resize(len, 0);
    }

    pub fn to_set(&self) -> ExactSet {
        let bitmap =
            |words: &Vec<u64>| RoaringBitmap::from_lsb0_bytes(0, bytemuck::cast_slice(words));
        let bitmaps = (0..).zip(self.shards.iter().map(bitmap)).filter(|(_, it)| !it.is_empty());
        let members = Members::Codes(self.name, RoaringTreemap::from_bitmaps(bitmaps));
        ExactSet { element: self.element.clone(), members }
    }

    pub fn words(&self) -> usize {
        self.shards.iter().map(Vec::capacity).sum()
    }
}
