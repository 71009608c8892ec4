//! From codes to values and coupons.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::DataType;
use headcount_catalog::{Chunk, Dictionary, Extent};
use headcount_segment::{Column, Physical, Value};

use crate::{Cache, Cached, DictionaryPart, Keep, Key, Result};

/// The hash parts of a dictionary that is not the key's.
pub const PARTS: u32 = 64;

pub(crate) struct ChunkValues {
    values: Physical,
    /// Each value's hash part, for a chunk that mixes them.
    parts: OnceLock<Vec<u8>>,
}

impl Cached for ChunkValues {
    fn bytes(&self) -> usize {
        self.values.as_array().get_array_memory_size() + self.values.len()
    }
}

impl Cached for Vec<u32> {
    fn bytes(&self) -> usize {
        self.len() * 4
    }
}

impl Cache {
    /// The values of `codes`. A code that is 0, or no longer in use, gives NULL.
    pub fn decode(
        &self,
        dictionary: &Dictionary,
        data_type: &DataType,
        codes: &[u32],
    ) -> Result<Physical> {
        if let Some(run) = self.decode_run(dictionary, codes)? {
            return Ok(run);
        }
        let chunks = &dictionary.chunks;
        let holds = |place: usize, code: u32| {
            chunks.get(place).is_some_and(|chunk| code.wrapping_sub(chunk.first_code) < chunk.len)
        };
        let (mut needed, mut place) = (vec![None; chunks.len()], 0);
        let find = |&code: &u32| {
            if !holds(place, code) {
                place = chunks.partition_point(|chunk| chunk.first_code <= code).saturating_sub(1);
            }
            holds(place, code).then(|| {
                needed[place] = Some(&chunks[place]);
                place
            })
        };
        let places: Vec<Option<usize>> = codes.iter().map(find).collect();
        let read = self.chunks(&needed, Keep::InBoth)?;
        let value = |(place, &code): (Option<usize>, &u32)| {
            read[place?].as_ref()?.values.get((code - chunks[place?].first_code) as usize)
        };
        Ok(Physical::collect(
            Physical::is_integer(data_type),
            places.into_iter().zip(codes).map(value),
        ))
    }

    /// `None` unless `codes` are consecutive and all in chunks, which are then copied in one go.
    fn decode_run(&self, dictionary: &Dictionary, codes: &[u32]) -> Result<Option<Physical>> {
        let Some((&first, &last)) = codes.first().zip(codes.last()) else { return Ok(None) };
        if last.wrapping_sub(first) as usize + 1 != codes.len() || !codes.is_sorted_by(|a, b| a < b)
        {
            return Ok(None);
        }
        let all = &dictionary.chunks;
        let from = &all[all.partition_point(|chunk| chunk.codes().end <= first)..];
        let chunks = &from[..from.partition_point(|chunk| chunk.first_code <= last)];
        let part = |chunk: &Chunk| {
            let start = first.max(chunk.first_code);
            ((start - chunk.first_code) as usize, (start..chunk.codes().end.min(last + 1)).len())
        };
        if chunks.iter().map(|chunk| part(chunk).1).sum::<usize>() < codes.len() {
            return Ok(None);
        }
        let read = self.chunks(&chunks.iter().map(Some).collect::<Vec<_>>(), Keep::InBoth)?;
        let slices = read.iter().flatten().zip(chunks.iter().map(part));
        let slices: Vec<_> =
            slices.map(|(read, (start, len))| read.values.as_array().slice(start, len)).collect();
        Ok(Some(Physical::join(&slices)?))
    }

    /// The HLL coupon of every code.
    pub fn coupons(&self, dictionary: &Dictionary, data_type: &DataType) -> Result<Vec<u32>> {
        let mut all = vec![0; dictionary.last_code as usize + 1];
        for chunks in dictionary.chunks.chunks(PARTS as usize) {
            let known: Vec<_> =
                chunks.iter().map(|chunk| self.get(&Key::Coupons(chunk.extent))).collect();
            let unknown =
                chunks.iter().zip(&known).map(|(chunk, known)| known.is_none().then_some(chunk));
            let read = self.chunks(&unknown.collect::<Vec<_>>(), Keep::OnDisk)?;
            for ((chunk, mut coupons), read) in chunks.iter().zip(known).zip(read) {
                if let Some(read) = read {
                    let fresh =
                        Arc::new(headcount_sketch::coupons(&read.values.to_array(data_type)?)?);
                    self.put(Key::Coupons(chunk.extent), coupons.insert(fresh).clone());
                }
                let coupons = coupons.unwrap_or_default();
                all[chunk.first_code as usize..][..coupons.len()].copy_from_slice(&coupons);
            }
        }
        Ok(all)
    }

    /// Calls `each` with the values of one part whose codes are above `after`, and those codes,
    /// a chunk at a time.
    pub fn for_each_chunk(
        &self,
        part: DictionaryPart,
        after: u32,
        mut each: impl FnMut(&Physical, &[u32]),
    ) -> Result<()> {
        let chunks = &part.dictionary.chunks;
        let newer =
            &chunks[chunks.partition_point(|chunk| chunk.first_code + chunk.len <= after + 1)..];
        // A mixed chunk is kept, as the next part will want it too.
        for (chunk_part, keep) in [(Some(part.part), Keep::OnDisk), (None, Keep::InBoth)] {
            let chunks: Vec<_> =
                newer.iter().filter(|chunk| chunk.part == chunk_part).map(Some).collect();
            for (chunk, read) in
                chunks.iter().flatten().zip(self.chunks(&chunks, keep)?.iter().flatten())
            {
                let part_of =
                    |value: Option<Value>| value.map_or(0, |value| value.part(PARTS) as u8);
                let parts = chunk_part
                    .is_none()
                    .then(|| read.parts.get_or_init(|| read.values.iter().map(part_of).collect()));
                let places = (after + 1).saturating_sub(chunk.first_code)..chunk.len;
                let in_part = |&place: &u32| {
                    parts.is_none_or(|parts| u32::from(parts[place as usize]) == part.part)
                };
                let places: Vec<u32> = places.filter(in_part).collect();
                let codes: Vec<u32> = places.iter().map(|place| chunk.first_code + place).collect();
                if places.len() == read.values.len() {
                    each(&read.values, &codes);
                } else if !places.is_empty() {
                    each(&read.values.take(&places.into())?, &codes);
                }
            }
        }
        Ok(())
    }

    /// Reads small chunks at once. One by one, they would take a request each.
    pub fn prefetch_chunks<'c>(&self, chunks: impl Iterator<Item = &'c Chunk>) -> Result<()> {
        self.chunks(&chunks.map(Some).collect::<Vec<_>>(), Keep::InMemory).map(drop)
    }

    /// Keeps the values that have just been written at `extent`. They get no codes by this.
    pub fn keep_chunk(&self, extent: Extent, values: Physical) {
        self.put(Key::Stored(extent), Arc::new(ChunkValues { values, parts: OnceLock::new() }));
    }

    fn chunks(
        &self,
        chunks: &[Option<&Chunk>],
        keep: Keep,
    ) -> Result<Vec<Option<Arc<ChunkValues>>>> {
        let extents = chunks.iter().map(|chunk| chunk.map(|chunk| chunk.extent)).collect();
        self.read(extents, keep, |index, bytes| {
            let len = chunks[index].map_or(0, |chunk| chunk.len as usize);
            Ok(ChunkValues {
                values: Column::read(bytes, len)?.to_physical(len),
                parts: OnceLock::new(),
            })
        })
    }
}
