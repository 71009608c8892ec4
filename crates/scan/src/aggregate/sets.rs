//! A set of IDs for each group.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, LargeBinaryBuilder},
    datatypes::DataType,
};
use headcount_segment::counting_sort;
use headcount_sketch::{CodeList, DictionaryName, ExactSet, Members};
use roaring::{RoaringBitmap, RoaringTreemap};

use super::{grow, tally::Placement};
use crate::{Result, ScanError, simd};

const CONTAINER_WORDS: usize = 1 << 10;
/// Fewer IDs than this are cheaper to list than to give a container.
const FEW: u64 = 128;

/// Each ID is either in its group's bitmap or in the list that all groups share.
#[derive(Default)]
pub(super) struct Sets {
    bitmaps: Vec<RoaringTreemap>,
    bitmap_bytes: usize,
    groups: Vec<u32>,
    ids: Vec<u64>,
}

/// What the IDs of a set stand for.
pub(super) enum Meaning<'m> {
    Codes(&'m DataType, DictionaryName),
    Other(&'m dyn Fn(RoaringTreemap) -> Result<ExactSet>),
}

impl Sets {
    pub fn add_words(&mut self, group: usize, words: &[u64], place: &Placement) {
        let (mut bitmap, mut few) = (RoaringBitmap::new(), Vec::new());
        for (index, words) in words.chunks(CONTAINER_WORDS).enumerate() {
            let base = place.base + (index * CONTAINER_WORDS * 64) as u32;
            match simd::count_ones(words) {
                0 => {}
                1..FEW => simd::places_of_ones(words, base, &mut few),
                _ => {
                    let used = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
                    let bytes = bytemuck::cast_slice(&words[..used]);
                    bitmap |= RoaringBitmap::from_lsb0_bytes(base, bytes);
                }
            }
        }
        self.ids.extend(few.iter().map(|&id| u64::from(place.shard) << 32 | u64::from(id)));
        self.groups.resize(self.ids.len(), group as u32);
        if !bitmap.is_empty() {
            grow(&mut self.bitmaps, group + 1, RoaringTreemap::new());
            // Containers have spare room, and are held twice while they are written out.
            self.bitmap_bytes += bitmap.serialized_size() * 2 + 64;
            self.bitmaps[group] |= RoaringTreemap::from_bitmaps([(place.shard, bitmap)]);
        }
    }

    pub fn add_pairs(&mut self, groups: &[u32], ids: &[u32], place: &Placement) {
        let first = u64::from(place.shard) << 32 | u64::from(place.base);
        self.ids.extend(ids.iter().map(|&id| first + u64::from(id)));
        self.groups.extend_from_slice(groups);
    }

    pub fn mark_groups(&self, seen: &mut [bool]) {
        seen.iter_mut().zip(&self.bitmaps).for_each(|(seen, set)| *seen |= !set.is_empty());
        self.groups.iter().for_each(|&group| seen[group as usize] = true);
    }

    /// The serialized sets of `groups`, which are below `bound`. It then starts afresh.
    pub fn take(&mut self, groups: &[u32], bound: usize, meaning: Meaning) -> Result<ArrayRef> {
        let Self { mut bitmaps, bitmap_bytes, groups: listed_groups, ids } = std::mem::take(self);
        let mut listed = vec![0; ids.len()];
        let starts = counting_sort(&listed_groups, 0, bound, |from, to| listed[to] = ids[from]);
        drop((listed_groups, ids));

        let bytes = bitmap_bytes / 2 + listed.len() * 4;
        let mut column = LargeBinaryBuilder::with_capacity(groups.len(), bytes);
        for group in groups.iter().map(|&group| group as usize) {
            let listed = &mut listed[starts[group] as usize..starts[group + 1] as usize];
            // They are in order already, unless the shards came in another.
            listed.sort();
            let bitmap = bitmaps.get_mut(group).map(std::mem::take).unwrap_or_default();
            meaning.write(bitmap, listed, &mut column)?;
            column.append_value([]);
        }
        Ok(Arc::new(column.finish()))
    }

    pub fn memory_bytes(&self) -> usize {
        // The list is held twice while it is sorted.
        size_of_val(&self.bitmaps[..])
            + self.bitmap_bytes
            + self.ids.capacity() * 12
            + self.ids.len() * 8
    }
}

impl Meaning<'_> {
    fn write(
        &self,
        mut all: RoaringTreemap,
        listed: &[u64],
        out: &mut LargeBinaryBuilder,
    ) -> Result<()> {
        if let (&Self::Codes(element, name), true) = (self, all.is_empty())
            && let Some(list) = CodeList::new(element, name, listed.iter().copied())
        {
            return list.write(out).map_err(ScanError::external);
        }
        all |= RoaringTreemap::from_sorted_iter(listed.iter().copied())
            .expect("no ID comes twice for a group");
        let set = match *self {
            Self::Codes(element, name) => {
                ExactSet { element: element.clone(), members: Members::Codes(name, all) }
            }
            Self::Other(to_set) => to_set(all)?,
        };
        set.write(out).map_err(ScanError::external)
    }
}
