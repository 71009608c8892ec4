//! Rewrites small segments and dictionary chunks as larger ones. No code changes.

use std::{collections::HashMap, sync::Arc};

use arrow::array::new_null_array;
use headcount_catalog::{Chunk, Compaction, DataEdit, Segment, SegmentId, Table, Version};
use headcount_proto::internal::{CompactRequest, CompactResponse};
use headcount_scan::ScanError;
use headcount_segment::{Column, ColumnRows, Physical, Storage};
use tokio_util::sync::CancellationToken;

use crate::{
    calendar::Calendar,
    cores::in_background,
    error::{Result, WorkerError},
    segments::{Encoded, Object, SMALL_BYTES, ShardRows, is_small},
    service::Shared,
};

pub(crate) async fn compact(
    shared: Arc<Shared>,
    request: CompactRequest,
) -> Result<CompactResponse> {
    let table = shared.table(request.table, request.version).await?;
    let compaction = postcard::from_bytes(&request.compaction)?;
    let cancelled = CancellationToken::new();
    let _stop = cancelled.clone().drop_guard();
    let rewrite =
        move || rewrite(&shared, &cancelled, &table, Version(request.version), compaction);
    let edits = tokio::task::spawn_blocking(rewrite).await??;
    Ok(CompactResponse { edits: postcard::to_stdvec(&edits)?.into() })
}

fn rewrite(
    shared: &Shared,
    cancelled: &CancellationToken,
    table: &Table,
    version: Version,
    work: Compaction,
) -> Result<Vec<DataEdit>> {
    let check = || if cancelled.is_cancelled() { Err(ScanError::Cancelled) } else { Ok(()) };
    let live: HashMap<SegmentId, &Segment> =
        table.segments().map(|segment| (segment.id, &**segment)).collect();
    let (mut object, mut places, mut spans) = (Object::default(), Vec::new(), Vec::new());
    let merged =
        |old: &Vec<_>| old.iter().map(|id| live.get(id).copied()).collect::<Option<Vec<_>>>();
    let merged = work.segments.iter().map(merged).collect::<Option<Vec<_>>>();
    let merged = merged.ok_or(WorkerError::TableGone)?;
    let small: Vec<_> = merged.iter().flatten().copied().filter(|it| is_small(it)).collect();
    shared.cache.prefetch(&small)?;
    let small = work.chunks.iter().flat_map(|(_, chunks)| chunks);
    let small = small.filter(|chunk| u64::from(chunk.extent.span.len) <= SMALL_BYTES);
    shared.cache.prefetch_chunks(small)?;
    for old in &merged {
        check()?;
        places.push(object.add_segments(merge(shared, table, old)?));
    }
    for (id, old) in &work.chunks {
        check()?;
        let column = table.column(id.column).ok_or(WorkerError::TableGone)?;
        let codes: Vec<u32> = Chunk::span_of(old).collect();
        let values = shared.cache.decode(&table.dictionary(*id), &column.data_type, &codes)?;
        spans.push(in_background(|| object.add_chunk(&values))?);
    }

    let written = object.write(shared.cache.store(), table, version)?;
    let chunks = work.chunks.iter().zip(spans).filter_map(|((dictionary, old), span)| {
        let first = old.first()?;
        let new = Chunk {
            extent: written.extent(span),
            part: first.part.filter(|_| old.iter().all(|chunk| chunk.part == first.part)),
            first_code: first.first_code,
            len: Chunk::span_of(old).len() as u32,
        };
        let old = old.iter().map(|chunk| chunk.extent).collect();
        Some(DataEdit::MergeValues { dictionary: *dictionary, old, new })
    });
    let mut edits: Vec<_> = chunks.collect();
    let segments = written.into_segments();
    let merged = |(old, places): (_, std::ops::Range<usize>)| DataEdit::MergeSegments {
        old,
        new: segments[places].to_vec(),
    };
    edits.extend(work.segments.into_iter().zip(places).map(merged));
    Ok(edits)
}

/// Cuts one shard's segments afresh, as a load would have cut their rows.
fn merge(shared: &Shared, table: &Table, old: &[&Segment]) -> Result<Encoded> {
    let stored = fetch(shared, table, old)?;
    in_background(|| {
        let rows = unpack(table, old, &stored)?;
        let cuts = Calendar::of(table).zip(rows.times(table)).map(|(mut calendar, times)| {
            calendar.count(times);
            calendar.cuts(1)
        });
        rows.encode(table, &cuts.unwrap_or_default())
    })
}

/// The rows of some of one shard's segments, one segment after another.
pub(crate) fn read_rows(shared: &Shared, table: &Table, old: &[&Segment]) -> Result<ShardRows> {
    unpack(table, old, &fetch(shared, table, old)?)
}

/// One column of each of some segments.
type Stored = Vec<Option<Arc<Column>>>;

fn fetch(shared: &Shared, table: &Table, old: &[&Segment]) -> Result<Vec<Stored>> {
    table.columns.iter().map(|column| Ok(shared.cache.columns(old, column.id)?)).collect()
}

fn unpack(table: &Table, old: &[&Segment], stored: &[Stored]) -> Result<ShardRows> {
    let shard = old.first().ok_or(WorkerError::Protocol("nothing to compact"))?.shard;
    let mut rows = ShardRows { shard, keys: Vec::new(), others: Vec::new() };
    for (column, stored) in table.columns.iter().zip(stored) {
        let stored = stored
            .iter()
            .zip(old)
            .map(|(stored, old)| (stored.as_deref(), old.layout.rows as usize));
        let values = if column.storage == Some(Storage::Plain) {
            let arrays = stored.map(|(stored, len)| match stored {
                Some(stored) => Ok(stored.to_physical(len).as_array().slice(0, len)),
                None => Ok(Physical::of(&new_null_array(&column.data_type, len))?
                    .as_array()
                    .slice(0, len)),
            });
            ColumnRows::Plain(Physical::join(&arrays.collect::<Result<Vec<_>>>()?)?)
        } else {
            let codes = stored.flat_map(|(stored, len)| match stored {
                Some(Column::Integers(codes)) => codes.numbers.to_vec(len),
                _ => vec![0; len],
            });
            ColumnRows::Codes(codes.collect())
        };
        match values {
            ColumnRows::Codes(keys) if column.id == table.key => rows.keys = keys,
            values => rows.others.push((column.id, values)),
        }
    }
    Ok(rows)
}
