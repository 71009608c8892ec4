//! Distinct values, numbered in order of arrival.
//!
//! A search misses the CPU's cache up to three times in a row. A general hash table can only
//! wait for each, and this one takes each step for many values at once.

use std::hint::black_box;

use crate::{Value, Values};

const GROUP: usize = 64;
/// A smaller table is in the cache anyway.
const LARGE: usize = 1 << 14;

#[derive(Clone, Debug)]
pub struct ValueSet {
    /// Probed in line. A slot is 0, or one more than a value's number, under some of its hash
    /// in the bits that no number needs.
    slots: Vec<u32>,
    values: Values,
}

impl ValueSet {
    pub fn new(integers: bool) -> Self {
        Self { slots: vec![0; 4], values: Values::new(integers) }
    }

    pub fn values(&self) -> &Values {
        &self.values
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    #[inline(always)]
    pub fn find(&self, value: Value) -> Option<u32> {
        self.search(value.stable_hash(), Some(value)).ok()
    }

    /// The value's number, which is the set's former length if the value is new.
    #[inline(always)]
    pub fn insert(&mut self, value: Value) -> u32 {
        self.insert_hashed(value.stable_hash(), value)
    }

    /// One more than each value's number, or 0 if it is absent or NULL.
    #[inline(always)]
    pub fn find_all<'v>(&self, values: impl Iterator<Item = Option<Value<'v>>>) -> Vec<u32> {
        in_groups(values, |hashes, values, numbers| {
            self.fetch(hashes);
            for ((&hash, &value), number) in hashes.iter().zip(values).zip(numbers) {
                if let Some(value) = value
                    && let Ok(found) = self.search(hash, Some(value))
                {
                    *number = found + 1;
                }
            }
        })
    }

    /// One more than each value's number, or 0 for NULL.
    #[inline(always)]
    pub fn insert_all<'v>(&mut self, values: impl Iterator<Item = Option<Value<'v>>>) -> Vec<u32> {
        in_groups(values, |hashes, values, numbers| {
            self.fetch(hashes);
            for ((&hash, &value), number) in hashes.iter().zip(values).zip(numbers) {
                if let Some(value) = value {
                    *number = self.insert_hashed(hash, value) + 1;
                }
            }
        })
    }

    /// Brings into the cache what searches for `hashes` will read.
    fn fetch(&self, hashes: &[u64]) {
        if self.len() < LARGE {
            return;
        }
        let mask = self.slots.len() - 1;
        black_box(hashes.iter().fold(0, |any, &hash| any | self.slots[hash as usize & mask]));
        let mut likely = [0; GROUP];
        for (likely, &hash) in likely.iter_mut().zip(hashes) {
            *likely = self.search(hash, None).unwrap_or(0);
        }
        self.values.fetch(&likely);
    }

    /// The number of `value`, or without one the first with this hash. Or else the free slot for it.
    #[inline(always)]
    fn search(&self, hash: u64, value: Option<Value>) -> Result<u32, usize> {
        let (mask, tag) = (self.slots.len() - 1, self.tag(hash));
        let mut place = hash as usize & mask;
        loop {
            let slot = self.slots[place];
            if slot == 0 {
                return Err(place);
            }
            if (slot ^ tag) as usize <= mask {
                let number = (slot ^ tag) - 1;
                match value {
                    Some(value) if self.values.get(number as usize) != value => {}
                    _ => return Ok(number),
                }
            }
            place = (place + 1) & mask;
        }
    }

    /// All values of one dictionary part agree in some of the hash's high bits, but not in these.
    #[inline(always)]
    fn tag(&self, hash: u64) -> u32 {
        (hash >> 12) as u32 & !((self.slots.len() - 1) as u32)
    }

    #[inline(always)]
    fn insert_hashed(&mut self, hash: u64, value: Value) -> u32 {
        let free = match self.search(hash, Some(value)) {
            Ok(number) => return number,
            Err(free) => free,
        };
        self.values.push(value);
        self.slots[free] = self.tag(hash) | self.len() as u32;
        if self.len() * 8 > self.slots.len() * 5 {
            self.reserve(self.len() / 4);
        }
        self.len() as u32 - 1
    }

    /// Makes room for `more` values at once.
    #[inline(never)]
    pub fn reserve(&mut self, more: usize) {
        self.values.reserve(more);
        let size = ((self.len() + more) * 8 / 5 + 1).next_power_of_two();
        if size <= self.slots.len() {
            return;
        }
        assert!(size <= 1 << 32, "memory budgets end long before 2^31 values");
        let mut grown = Self { slots: vec![0; size], values: Values::default() };
        let mut numbers = 1..;
        in_groups(self.values.iter().map(Some), |hashes, _, _| {
            black_box(
                hashes.iter().fold(0, |any, &hash| any | grown.slots[hash as usize & (size - 1)]),
            );
            for (&hash, number) in hashes.iter().zip(&mut numbers) {
                let mut free = hash as usize & (size - 1);
                while grown.slots[free] != 0 {
                    free = (free + 1) & (size - 1);
                }
                grown.slots[free] = grown.tag(hash) | number;
            }
        });
        self.slots = grown.slots;
    }

    pub fn memory_bytes(&self) -> usize {
        self.slots.len() * 4 + self.values.memory_bytes()
    }
}

/// Calls `each` with some values' hashes, those values, and zeros to replace by their results.
#[inline(always)]
fn in_groups<'v>(
    mut values: impl Iterator<Item = Option<Value<'v>>>,
    mut each: impl FnMut(&[u64], &[Option<Value<'v>>], &mut [u32]),
) -> Vec<u32> {
    let mut results = Vec::with_capacity(values.size_hint().0);
    let (mut hashes, mut group) = ([0; GROUP], [None; GROUP]);
    loop {
        let mut len = 0;
        for value in values.by_ref().take(GROUP) {
            group[len % GROUP] = value;
            if let Some(value) = value {
                hashes[len % GROUP] = value.stable_hash();
            }
            len += 1;
        }
        if len == 0 {
            return results;
        }
        let done = results.len();
        results.resize(done + len, 0);
        each(&hashes[..len], &group[..len], &mut results[done..]);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn numbers_are_those_of_a_plain_map_at_every_size() {
        let texts: Vec<_> = (0..90_000_u64).map(|n| (n * n % 50_021).to_string()).collect();
        let values =
            || texts.iter().map(|text| (text != "4").then_some(Value::Bytes(text.as_bytes())));
        let mut plain = HashMap::new();
        let mut number = |value| {
            let next = plain.len() as u32 + 1;
            *plain.entry(value).or_insert(next)
        };
        let expected: Vec<_> = values().map(|value| value.map_or(0, &mut number)).collect();

        let mut set = ValueSet::new(false);
        assert!(set.find_all(values()).iter().all(|&number| number == 0));
        assert_eq!(set.insert_all(values()), expected);
        assert_eq!(set.find_all(values()), expected);
        assert_eq!((set.len(), set.find(Value::Bytes(b"4"))), (plain.len(), None));
    }
}
