//! Distinct values, numbered in order of arrival.

use hashbrown::HashTable;

use crate::{Value, Values};

#[derive(Clone, Debug)]
pub struct ValueSet {
    table: HashTable<u32>,
    values: Values,
}

impl ValueSet {
    pub fn new(integers: bool) -> Self {
        Self { table: HashTable::new(), values: Values::new(integers) }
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
        self.find_hashed(value.stable_hash(), value)
    }

    /// The value's number, which is the set's former length if the value is new.
    #[inline(always)]
    pub fn insert(&mut self, value: Value) -> u32 {
        let hash = value.stable_hash();
        self.find_hashed(hash, value).unwrap_or_else(|| self.insert_new(hash, value))
    }

    #[inline(always)]
    fn find_hashed(&self, hash: u64, value: Value) -> Option<u32> {
        self.table.find(hash, |&index| self.values.get(index as usize) == value).copied()
    }

    fn insert_new(&mut self, hash: u64, value: Value) -> u32 {
        let index = u32::try_from(self.len()).expect("memory budgets end long before 2^32 values");
        self.values.push(value);
        let values = &self.values;
        self.table.insert_unique(hash, index, |&index| values.get(index as usize).stable_hash());
        index
    }

    pub fn memory_bytes(&self) -> usize {
        self.table.allocation_size() + self.values.memory_bytes()
    }
}
