//! A segment's keys as a bitset, so that a count over whole segments reads no rows.

use std::ops::Range;

use crate::{FormatError, error::ensure};

/// Bit `n` of the whole set says whether key code `n` has a row.
#[derive(Debug)]
pub struct KeySet {
    first_word: usize,
    words: Vec<u64>,
}

impl KeySet {
    /// The set of `keys`, which are in order, unless it would be larger than they are.
    pub(crate) fn new(keys: &[u32]) -> Option<Self> {
        let keys = &keys[keys.partition_point(|&key| key == 0)..];
        let first_word = *keys.first()? as usize / 64;
        let len = *keys.last()? as usize / 64 + 1 - first_word;
        let mut words = (len * 4 <= keys.len()).then(|| vec![0; len])?;
        for &key in keys {
            words[key as usize / 64 - first_word] |= 1 << (key % 64);
        }
        Some(Self { first_word, words })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        let words = std::iter::once(self.first_word as u64).chain(self.words.iter().copied());
        out.extend(words.flat_map(u64::to_le_bytes));
    }

    pub fn read(bytes: &[u8]) -> Result<Self, FormatError> {
        let (words, rest) = bytes.as_chunks();
        let mut words = words.iter().copied().map(u64::from_le_bytes);
        let first_word = words.next().unwrap_or(u64::MAX);
        ensure(rest.is_empty() && first_word < 1 << 26, "the key set is not whole words")?;
        Ok(Self { first_word: first_word as usize, words: words.collect() })
    }

    /// The stored words within `range`, and how far into the range they start.
    pub fn words(&self, range: Range<usize>) -> (usize, &[u64]) {
        let clip = |word: usize| word.saturating_sub(self.first_word).min(self.words.len());
        let skipped = self.first_word.saturating_sub(range.start).min(range.len());
        (skipped, &self.words[clip(range.start)..clip(range.end)])
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.words.len() * 8
    }
}
