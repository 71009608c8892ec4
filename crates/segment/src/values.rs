//! Physical values, one at a time and in lists.

use std::hint::black_box;

use xxhash_rust::xxh3::xxh3_64;

use crate::Physical;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value<'a> {
    Int(i64),
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(int),
            Self::Bytes(_) => None,
        }
    }

    #[inline(always)]
    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Int(_) => None,
            Self::Bytes(bytes) => Some(bytes),
        }
    }

    /// Part of the stored format, since it places rows in shards and values in parts.
    #[inline(always)]
    pub fn stable_hash(self) -> u64 {
        match self {
            Self::Int(int) => xxh3_64(&int.to_le_bytes()),
            Self::Bytes(bytes) => xxh3_64(bytes),
        }
    }

    /// Which of `parts` shards, or dictionary parts, the value belongs to.
    #[inline(always)]
    pub fn part(self, parts: u32) -> u32 {
        // The highest and lowest bits are left for the hash table within the part.
        let middle = u64::from((self.stable_hash() >> 24) as u32);
        ((middle * u64::from(parts)) >> 32) as u32
    }
}

/// A list of values of one form, none of them NULL.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    /// The integers, or else where each value ends in `bytes`.
    words: Vec<i64>,
    bytes: Option<Vec<u8>>,
}

impl Values {
    pub fn new(integers: bool) -> Self {
        Self { words: Vec::new(), bytes: (!integers).then(Vec::new) }
    }

    pub fn holds_integers(&self) -> bool {
        self.bytes.is_none()
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Value<'_> {
        let word = self.words[index];
        let Some(bytes) = &self.bytes else { return Value::Int(word) };
        let start = if index == 0 { 0 } else { self.words[index - 1] };
        Value::Bytes(&bytes[start as usize..word as usize])
    }

    /// # Panics
    /// If the value is not of the list's form.
    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        match (value, &mut self.bytes) {
            (Value::Int(int), None) => self.words.push(int),
            (Value::Bytes(value), Some(bytes)) => {
                bytes.extend_from_slice(value);
                self.words.push(bytes.len() as i64);
            }
            _ => panic!("integers and bytes in one list"),
        }
    }

    /// Makes room for `more` values like those it has. Dictionaries are too large to double.
    pub(crate) fn reserve(&mut self, more: usize) {
        fn reserve<T>(list: &mut Vec<T>, more: usize) {
            if list.capacity() - list.len() < more {
                list.reserve_exact(more.max(list.len() / 4));
            }
        }
        if let Some(bytes) = &mut self.bytes {
            let usual = bytes.len().div_ceil(self.words.len().max(1)).min(256);
            reserve(bytes, usual * more);
        }
        reserve(&mut self.words, more);
    }

    /// Brings the values at `indexes` into the CPU's cache, all at once.
    pub(crate) fn fetch(&self, indexes: &[u32]) {
        let words = || indexes.iter().map(|&index| (index as usize, self.words[index as usize]));
        black_box(words().fold(0, |any, (_, word)| any | word));
        let Some(bytes) = &self.bytes else { return };
        let byte = |place: i64| bytes.get(place as usize).copied().unwrap_or(0);
        let ends =
            |(index, end): (usize, i64)| byte(self.words[index.saturating_sub(1)]) | byte(end - 1);
        black_box(words().map(ends).fold(0, |any, byte| any | byte));
    }

    /// Adds the values of `from` at `places`, none of which is NULL.
    pub fn extend(&mut self, from: &Physical, places: &[u32]) {
        match from {
            Physical::Ints(ints) if self.holds_integers() => {
                self.words.extend(places.iter().map(|&place| ints.values()[place as usize]));
            }
            _ => places
                .iter()
                .filter_map(|&place| from.get(place as usize))
                .for_each(|v| self.push(v)),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn memory_bytes(&self) -> usize {
        self.words.capacity() * 8 + self.bytes.as_ref().map_or(0, Vec::capacity)
    }
}
