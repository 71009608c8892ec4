//! What is worth merging.
//!
//! The aim is the layout of a bulk load: in each shard, one segment for a large day and one for a
//! run of small days. Only pieces of about the same size merge, so a row is rewritten a
//! logarithmic number of times, however small the writes.

use std::{collections::HashSet, sync::Arc};

use arrow::{
    array::timezone::Tz,
    datatypes::{DataType, TimeUnit},
};
use chrono::{DateTime, Datelike};
use headcount_catalog::{Chunk, Compaction, DictionaryId, ObjectId, Segment, Table};
use itertools::Itertools;

/// Workers give a day with this many rows in a shard its own segment, and cut smaller days into
/// runs of this size.
const RUN_ROWS: u64 = 1 << 12;
const SMALL_ROWS: u64 = 1 << 10;
const MAX_MERGE_ROWS: u64 = 1 << 20;
/// While writes go on, large merges take turns with the small ones that those writes make due.
const MAX_BUSY_ROUND_BYTES: u64 = 64 << 20;
/// Commits wait for the disk while a larger object is flushed.
const MAX_CALL_BYTES: u64 = 16 << 20;
const MAX_CHUNK_BYTES: u64 = 8 << 20;
/// A chunk of one hash part can be skipped in a lookup, so it stays apart unless it is tiny.
const MAX_PARTED_CHUNK_BYTES: u32 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pace {
    /// More writes are likely, so wait until a merge removes many pieces.
    Busy,
    /// Finish the job.
    Quiet,
}

impl Pace {
    /// Whether merging pieces of these sizes repays rewriting the largest. Below `small`, a piece
    /// costs a query more by existing than by its size.
    fn repays(self, sizes: impl Iterator<Item = u64>, small: u64) -> bool {
        let (mut count, mut total, mut least, mut largest) = (0, 0, u64::MAX, 0);
        for size in sizes {
            (count, total, least, largest) =
                (count + 1, total + size, least.min(size), largest.max(size));
        }
        let rest = total - largest;
        match self {
            Self::Busy => count >= 8 && largest <= (rest / 2).max(small),
            Self::Quiet => {
                let enough = if least < 4 * small { 2 } else { 3 };
                count >= enough && (largest <= 32 * rest.max(small) || count >= 4)
            }
        }
    }
}

pub(super) struct Merge {
    pub shard: u32,
    stored_bytes: u64,
    of: Pieces,
}

enum Pieces {
    Segments(Vec<Arc<Segment>>),
    Chunks(DictionaryId, Vec<Chunk>),
}

impl Merge {
    fn of_segments(shard: u32, segments: Vec<Arc<Segment>>) -> Self {
        let stored_bytes = segments.iter().map(|it| it.layout.stored_bytes()).sum();
        Self { shard, stored_bytes, of: Pieces::Segments(segments) }
    }

    fn of_chunks(id: DictionaryId, chunks: &[Chunk]) -> Self {
        let stored_bytes = chunks.iter().map(chunk_bytes).sum();
        Self { shard: id.shard, stored_bytes, of: Pieces::Chunks(id, chunks.to_vec()) }
    }

    pub fn pieces(&self) -> usize {
        match &self.of {
            Pieces::Segments(segments) => segments.len(),
            Pieces::Chunks(_, chunks) => chunks.len(),
        }
    }
}

/// Merges that share no piece, each of at most `max_bytes`.
pub(super) fn plan(table: &Table, pace: Pace, max_bytes: u64) -> Vec<Merge> {
    let mut merges = Vec::new();
    let days = day_ranges(table);
    for (segments, shard) in table.shards.iter().zip(0..) {
        let piece = |segment| Piece { days: days(segment), segment };
        for merged in plan_shard(segments.iter().map(piece).collect(), pace, max_bytes) {
            merges.push(Merge::of_segments(shard, merged));
        }
    }
    for (id, dictionary) in &table.dictionaries {
        let is_key = id.column == table.key;
        for merged in plan_dictionary(&dictionary.chunks, is_key, pace, max_bytes) {
            merges.push(Merge::of_chunks(*id, merged));
        }
    }
    if pace == Pace::Busy {
        merges.sort_by_key(|merge| merge.stored_bytes);
        let mut taken = 0;
        merges.retain(|merge| {
            let has_room = taken < MAX_BUSY_ROUND_BYTES;
            taken += merge.stored_bytes;
            has_room
        });
    }
    merges
}

/// Moves all that is live out of `objects`, piece by piece, so that they can be deleted.
pub(super) fn evacuate(table: &Table, objects: &HashSet<ObjectId>) -> Vec<Merge> {
    let segments = table.segments().filter(|segment| objects.contains(&segment.id.object));
    let mut moves = segments.map(|it| Merge::of_segments(it.shard, vec![it.clone()])).collect_vec();
    for (id, dictionary) in &table.dictionaries {
        let chunks =
            dictionary.chunks.chunks(1).filter(|it| objects.contains(&it[0].extent.object));
        moves.extend(chunks.map(|chunk| Merge::of_chunks(*id, chunk)));
    }
    moves
}

/// Packs merges into calls, each of which writes one object.
///
/// An object is deleted only when all of it is dead, so pieces that will be merged again at about
/// the same time go together: chunks apart from segments, and large apart from small.
pub(super) fn calls(mut merges: Vec<Merge>, max_bytes: u64) -> Vec<Compaction> {
    let max_bytes = max_bytes.min(MAX_CALL_BYTES);
    let is_chunks = |merge: &Merge| matches!(merge.of, Pieces::Chunks(..));
    merges.sort_by_key(|merge| (is_chunks(merge), merge.stored_bytes));
    let mut calls = Vec::<Compaction>::new();
    let (mut kind, mut first_bytes, mut room) = (None, 0, 0);
    for merge in merges {
        let is_alike = kind == Some(is_chunks(&merge)) && merge.stored_bytes <= 4 * first_bytes;
        if !is_alike || merge.stored_bytes > room {
            calls.push(Compaction::default());
            (kind, first_bytes, room) =
                (Some(is_chunks(&merge)), merge.stored_bytes.max(4096), max_bytes);
        }
        room = room.saturating_sub(merge.stored_bytes);
        let call = calls.last_mut().expect("the first merge starts a call");
        match merge.of {
            Pieces::Segments(segments) => {
                call.segments.push(segments.iter().map(|it| it.id).collect())
            }
            Pieces::Chunks(id, chunks) => call.chunks.push((id, chunks)),
        }
    }
    calls
}

#[derive(Clone, Copy)]
struct Piece<'a> {
    /// Its first and last day.
    days: (i64, i64),
    segment: &'a Arc<Segment>,
}

impl Piece<'_> {
    fn rows(&self) -> u64 {
        self.segment.layout.rows.into()
    }
}

fn plan_shard(mut pieces: Vec<Piece>, pace: Pace, max_bytes: u64) -> Vec<Vec<Arc<Segment>>> {
    pieces.sort_by_key(|piece| piece.days);
    let mut merges = Vec::new();
    let mut taken = HashSet::new();
    // What one job cut apart, another would cut the same way, for ever.
    let is_worthwhile = |merged: &[Piece]| {
        pace.repays(merged.iter().map(Piece::rows), SMALL_ROWS)
            && !merged.iter().map(|piece| piece.segment.id.object).all_equal()
    };

    // First the segments that a query of one day would all have to read.
    let mut covering = Vec::<Piece>::new();
    for starting in pieces.chunk_by(|left, right| left.days.0 == right.days.0) {
        covering.retain(|piece| piece.days.1 >= starting[0].days.0);
        covering.extend(starting);
        covering.sort_by_key(Piece::rows);
        let mut skipped = 0;
        while skipped < covering.len() {
            let rest = &covering[skipped..];
            let longest =
                (2..=affordable(rest, max_bytes)).rfind(|count| is_worthwhile(&rest[..*count]));
            let Some(count) = longest else { break };
            let merged = &rest[..count];
            taken.extend(merged.iter().map(|piece| piece.segment.id));
            merges.push(merged.iter().map(|piece| piece.segment.clone()).collect());
            skipped += count;
        }
        covering.drain(..skipped);
    }

    // Then neighbours in time that together are no more than one run.
    let is_free = |piece: &Piece| piece.rows() < RUN_ROWS && !taken.contains(&piece.segment.id);
    for mut rest in pieces.split(|piece| !is_free(piece)) {
        while !rest.is_empty() {
            let rows_before =
                rest.iter().scan(0, |rows, it| Some(std::mem::replace(rows, *rows + it.rows())));
            let count = rows_before.take_while(|rows| *rows < RUN_ROWS).count();
            let run = &rest[..affordable(&rest[..count], max_bytes).max(1)];
            // A full run will not grow, so there is nothing to wait for.
            let is_full = run.len() > 2 && run.len() < rest.len();
            let has_two_jobs = !run.iter().map(|piece| piece.segment.id.object).all_equal();
            if is_worthwhile(run) || (is_full && has_two_jobs) {
                merges.push(run.iter().map(|piece| piece.segment.clone()).collect());
            }
            rest = &rest[run.len()..];
        }
    }
    merges
}

/// How many of the first `pieces` a worker can merge at once.
fn affordable(pieces: &[Piece], max_bytes: u64) -> usize {
    let (mut rows, mut bytes) = (0, 0);
    let fits = |piece: &&Piece| {
        rows += piece.rows();
        bytes += piece.segment.layout.stored_bytes();
        rows <= MAX_MERGE_ROWS && bytes <= max_bytes
    };
    pieces.iter().take_while(fits).count()
}

/// Only consecutive chunks can merge. The newest are the smallest, so it works back from them.
fn plan_dictionary(chunks: &[Chunk], is_key: bool, pace: Pace, max_bytes: u64) -> Vec<&[Chunk]> {
    let stays_apart =
        |it: &Chunk| !is_key && it.part.is_some() && it.extent.span.len > MAX_PARTED_CHUNK_BYTES;
    let mut merges = Vec::new();
    let are_near =
        |left: &Chunk, right: &Chunk| right.first_code - left.codes().end < Chunk::LONGEST_GAP;
    for mut rest in chunks.split(stays_apart).flat_map(|chunks| chunks.chunk_by(are_near)) {
        while !rest.is_empty() {
            let totals = rest.iter().rev().scan(0, |total, chunk| {
                *total += chunk_bytes(chunk);
                Some(*total)
            });
            let most = totals.take_while(|total| *total <= max_bytes.min(MAX_CHUNK_BYTES)).count();
            let newest = |count: usize| &rest[rest.len() - count..];
            let repays = |count: &usize| pace.repays(newest(*count).iter().map(chunk_bytes), 4096);
            let count = (2..=most).rfind(repays);
            merges.extend(count.map(newest));
            rest = &rest[..rest.len() - count.unwrap_or(1)];
        }
    }
    merges
}

fn chunk_bytes(chunk: &Chunk) -> u64 {
    chunk.extent.span.len.into()
}

/// Gives a segment's first and last day in the table's timezone. Those with no time share a day.
fn day_ranges(table: &Table) -> impl Fn(&Arc<Segment>) -> (i64, i64) {
    let timezone = table.timezone.parse::<Tz>().ok();
    let time = table.time.and_then(|id| table.column(id));
    let day = move |value: i64| {
        let per_second = match time?.data_type {
            DataType::Timestamp(TimeUnit::Nanosecond, _) => 1_000_000_000,
            DataType::Timestamp(..) => 1_000_000,
            _ => return Some(value),
        };
        let instant = DateTime::from_timestamp(value.div_euclid(per_second), 0)?;
        Some(instant.with_timezone(&timezone?).num_days_from_ce().into())
    };
    move |segment| {
        let range = time.and_then(|time| segment.layout.column(time.id)?.range);
        let days = range.and_then(|(first, last)| day(first).zip(day(last)));
        days.unwrap_or((i64::MIN, i64::MIN))
    }
}

#[cfg(test)]
mod tests;
