//! Retiring the dictionary values that no row uses.

use std::collections::{HashMap, HashSet};

use headcount_catalog::{Chunk, Correction, DictionaryId, Extent, SegmentId, Table, Version};
use headcount_proto::internal::{Empty, correct_request::Task};
use itertools::Itertools;
use roaring::RoaringBitmap;
use tonic::Status;

use super::calls::{Calls, Piece};
use crate::coordinator::Coordinator;

/// A chunk's text unpacks to several times its stored size.
const UNPACKED_BYTES_PER_STORED_BYTE: u64 = 4;

#[derive(Default)]
pub(crate) struct Sweep {
    counted: HashSet<SegmentId>,
    /// The codes of the counted segments. It only grows.
    used: HashMap<DictionaryId, RoaringBitmap>,
    /// For a chunk that is partly in use: how many of its codes were when a worker looked at it,
    /// and its correction if it needs one. A new row may bring a code back, and the count shows it.
    thinned: HashMap<Extent, (u64, Option<Correction>)>,
}

impl Sweep {
    /// Takes in the segments and chunks of `table` that are new. `version` has its dictionaries.
    pub(super) async fn catch_up(
        &mut self,
        coordinator: &Coordinator,
        version: Version,
        table: &Table,
    ) -> Result<(), Status> {
        let calls = |task| Calls { coordinator, table, version, task };
        let new = table.segments().filter(|segment| self.counted.insert(segment.id));
        let new = new.cloned().map(Piece::from).collect_vec();
        let lists: Vec<(DictionaryId, Vec<u8>)> = calls(Task::ListCodes(Empty {})).run(new).await?;
        for (id, codes) in lists {
            *self.used.entry(id).or_default() |= RoaringBitmap::deserialize_from(&codes[..])?;
        }

        let mut pieces = Vec::new();
        for (id, chunk) in chunks(table) {
            if self.verdict(id, chunk).is_some() {
                continue;
            }
            let mut used = RoaringBitmap::new();
            used.insert_range(chunk.codes());
            used &= &self.used[&id];
            self.thinned.insert(chunk.extent, (used.len(), None));
            let mut codes = Vec::new();
            used.serialize_into(&mut codes)?;
            pieces.push(Piece {
                shard: id.shard,
                stored_bytes: u64::from(chunk.extent.span.len) * UNPACKED_BYTES_PER_STORED_BYTE,
                weight: 1 + codes.len() / 64,
                item: (id, chunk.clone(), codes),
            });
        }
        let corrections: Vec<Correction> = calls(Task::Retire(Empty {})).run(pieces).await?;
        for correction in corrections {
            if let Correction::RetireValues { old, .. } = &correction {
                self.thinned.entry(*old).and_modify(|it| it.1 = Some(correction.clone()));
            }
        }
        Ok(())
    }

    /// `None` if `table` has segments or chunks that it has not taken in.
    pub(super) fn corrections(&self, table: &Table) -> Option<Vec<Correction>> {
        table.segments().all(|segment| self.counted.contains(&segment.id)).then_some(())?;
        let verdicts = chunks(table).map(|(id, chunk)| self.verdict(id, chunk));
        let verdicts = verdicts.collect::<Option<Vec<_>>>()?;
        Some(verdicts.into_iter().flatten().chain([Correction::Swept]).collect())
    }

    /// `None` if a worker must look at the chunk, and otherwise its correction if it needs one.
    fn verdict(&self, dictionary: DictionaryId, chunk: &Chunk) -> Option<Option<Correction>> {
        let used = self.used.get(&dictionary).map_or(0, |it| it.range_cardinality(chunk.codes()));
        if used == 0 {
            let (old, new) = (chunk.extent, Vec::new());
            return Some(Some(Correction::RetireValues { dictionary, old, new }));
        }
        if used == u64::from(chunk.len) {
            return Some(None);
        }
        let (used_then, correction) = self.thinned.get(&chunk.extent)?;
        (*used_then == used).then(|| correction.clone())
    }
}

fn chunks(table: &Table) -> impl Iterator<Item = (DictionaryId, &Chunk)> {
    table.dictionaries.iter().flat_map(|(id, it)| it.chunks.iter().map(|chunk| (*id, chunk)))
}
