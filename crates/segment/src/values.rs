//! Physical values, one at a time and in lists.

use xxhash_rust::xxh3::xxh3_64;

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

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn to_physical(&self) -> crate::Physical {
        crate::Physical::collect(self.holds_integers(), self.iter().map(Some))
    }

    pub fn memory_bytes(&self) -> usize {
        self.words.capacity() * 8 + self.bytes.as_ref().map_or(0, Vec::capacity)
    }
}
