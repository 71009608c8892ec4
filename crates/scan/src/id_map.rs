//! An ID for each ID of another domain.

use crate::simd;

pub struct IdMap {
    ids: Entries,
    /// Whether any ID but NULL gives NULL.
    has_gaps: bool,
}

enum Entries {
    /// Four times as many of these stay in the CPU's cache.
    Narrow(Vec<u8>),
    Wide(Vec<u32>),
}

impl IdMap {
    pub(crate) fn new(ids: Vec<u32>) -> Self {
        let has_gaps = simd::minimum(&ids[1..]) == 0;
        let ids = match simd::maximum(&ids) {
            ..256 => Entries::Narrow(ids.into_iter().map(|id| id as u8).collect()),
            _ => Entries::Wide(ids),
        };
        Self { ids, has_gaps }
    }

    pub(crate) fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// Replaces each ID by what it gives.
    pub(crate) fn apply(&self, ids: &mut [u32]) {
        match &self.ids {
            Entries::Narrow(entries) => simd::look_up(entries, ids),
            Entries::Wide(entries) => simd::look_up(entries, ids),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match &self.ids {
            Entries::Narrow(entries) => entries.len(),
            Entries::Wide(entries) => entries.len() * 4,
        }
    }
}
