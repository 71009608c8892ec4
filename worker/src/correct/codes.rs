//! Lists the codes that rows use, and rewrites dictionary chunks without the others.

use std::{collections::BTreeMap, sync::Arc};

use headcount_catalog::{Chunk, Correction, DictionaryId, Segment, Table, Version};
use headcount_segment::{Column, ColumnId, FormatError, Physical, Storage};
use parking_lot::Mutex;
use roaring::RoaringBitmap;

use crate::{
    cores::Job,
    error::{Result, WorkerError},
    segments::Object,
    service::Shared,
};

/// Each dictionary's codes in `table`'s segments, as a serialized Roaring bitmap.
pub(super) fn list(
    shared: &Shared,
    job: &Job,
    table: &Table,
) -> Result<Vec<(DictionaryId, Vec<u8>)>> {
    let coded = table.columns.iter().filter(|it| it.storage == Some(Storage::Dictionary));
    let shards = || table.shards.iter().zip(0..).filter(|(segments, _)| !segments.is_empty());
    let work: Vec<_> = coded.flat_map(|it| shards().map(|shard| (it.id, shard))).collect();
    let used = Mutex::new(BTreeMap::<_, RoaringBitmap>::new());
    job.map(work, |(column, (segments, shard))| {
        let codes = codes_in(shared, segments, column)?;
        *used.lock().entry(table.dictionary_id(column, shard)).or_default() |= codes;
        Ok::<_, WorkerError>(())
    })?;
    let serialized = |(id, codes): (_, RoaringBitmap)| {
        let mut bytes = Vec::with_capacity(codes.serialized_size());
        codes.serialize_into(&mut bytes).map_err(FormatError::from)?;
        Ok((id, bytes))
    };
    used.into_inner().into_iter().map(serialized).collect()
}

fn codes_in(shared: &Shared, segments: &[Arc<Segment>], column: ColumnId) -> Result<RoaringBitmap> {
    let ranges = segments.iter().filter_map(|segment| segment.layout.column(column)?.range);
    let range = ranges.reduce(|all, next| (all.0.min(next.0), all.1.max(next.1)));
    let Some((least, greatest)) = range else { return Ok(RoaringBitmap::new()) };
    let first = least as u32 & !7;
    let mut bits = vec![0_u8; (greatest as u32 - first) as usize / 8 + 1];
    let segments: Vec<&Segment> = segments.iter().map(AsRef::as_ref).collect();
    for (stored, segment) in shared.cache.columns(&segments, column)?.iter().zip(segments) {
        let Some(Column::Integers(codes)) = stored.as_deref() else { continue };
        for code in codes.numbers.to_vec(segment.layout.rows as usize) {
            if code != 0 {
                bits[(code - first) as usize / 8] |= 1 << (code % 8);
            }
        }
    }
    Ok(RoaringBitmap::from_lsb0_bytes(first, &bits))
}

/// Takes chunks, each with its codes that are in use, and corrects those that hold any others.
pub(super) fn retire(
    shared: &Shared,
    job: &Job,
    table: &Table,
    version: Version,
    chunks: Vec<(DictionaryId, Chunk, Vec<u8>)>,
) -> Result<Vec<Correction>> {
    let thinned = job.map(&chunks, |(id, chunk, used)| {
        let used = RoaringBitmap::deserialize_from(&used[..]).map_err(FormatError::from)?;
        thin(shared, table, *id, chunk, &used)
    })?;
    let (mut object, mut placed) = (Object::default(), Vec::new());
    let core = job.core();
    for (runs, (id, old, _)) in thinned.into_iter().zip(&chunks) {
        let Some(runs) = runs else { continue };
        let mut spans = Vec::new();
        for (first_code, values) in runs {
            core.pause()?;
            spans.push((first_code, values.len() as u32, object.add_chunk(&values)?));
        }
        placed.push((*id, old, spans));
    }
    drop(core);
    let written = object.write(shared.cache.store(), table, version)?;
    let corrections = placed.into_iter().map(|(dictionary, old, spans)| {
        let new = spans.into_iter().map(|(first_code, len, span)| Chunk {
            extent: written.extent(span),
            part: old.part,
            first_code,
            len,
        });
        Correction::RetireValues { dictionary, old: old.extent, new: new.collect() }
    });
    Ok(corrections.collect())
}

/// The values in use, in runs that each start at a code. `None` if the chunk holds no others.
fn thin(
    shared: &Shared,
    table: &Table,
    id: DictionaryId,
    chunk: &Chunk,
    used: &RoaringBitmap,
) -> Result<Option<Vec<(u32, Physical)>>> {
    let data_type = &table.column(id.column).ok_or(WorkerError::TableGone)?.data_type;
    let codes: Vec<u32> = chunk.codes().collect();
    let all = shared.cache.decode(&table.dictionary(id), data_type, &codes)?;
    if (all.len() - all.as_array().null_count()) as u64 == used.len() {
        return Ok(None);
    }
    let used: Vec<u32> = used.iter().collect();
    let runs = used.chunk_by(|left, right| right - left <= Chunk::LONGEST_GAP).map(|run| {
        let mut values = vec![None; (run[run.len() - 1] - run[0]) as usize + 1];
        for code in run {
            values[(code - run[0]) as usize] = all.get((code - chunk.first_code) as usize);
        }
        (run[0], Physical::collect(all.holds_integers(), values.into_iter()))
    });
    Ok(Some(runs.collect()))
}
