//! The compressed bytes of one row group, read once for both the file's digest and its rows.

use std::{io, ops::Range};

use bytes::{Buf, Bytes, buf::Reader};
use itertools::Itertools;
use parquet::{
    errors::{ParquetError, Result},
    file::{
        metadata::ColumnChunkMetaData,
        reader::{ChunkReader, Length},
    },
};
use xxhash_rust::xxh3::Xxh3;

use crate::source::Source;

/// Columns closer together than this are fetched in one read.
const MAX_GAP: u64 = 64 << 10;

pub struct Chunks {
    /// Runs of bytes, by where they start in the file.
    runs: Vec<(u64, Bytes)>,
}

impl Chunks {
    pub(super) fn fetch<'a>(
        source: &Source,
        chunks: impl Iterator<Item = &'a ColumnChunkMetaData>,
    ) -> io::Result<Self> {
        let ranges =
            chunks.map(|chunk| chunk.byte_range()).sorted().map(|(at, size)| at..at + size);
        let runs =
            ranges.coalesce(|left: Range<u64>, right| match right.start <= left.end + MAX_GAP {
                true => Ok(left.start..left.end.max(right.end)),
                false => Err((left, right)),
            });
        Ok(Self {
            runs: runs
                .map(|run| io::Result::Ok((run.start, source.read_range(run)?)))
                .try_collect()?,
        })
    }

    pub fn size(&self) -> u64 {
        self.runs.iter().map(|(_, bytes)| bytes.len() as u64).sum()
    }

    pub fn hash(&self) -> u128 {
        let mut hash = Xxh3::new();
        self.runs.iter().for_each(|(_, bytes)| hash.update(bytes));
        hash.digest128()
    }

    /// At least `length` bytes from `start` on.
    fn from(&self, start: u64, length: usize) -> Result<Bytes> {
        let run = self.runs.iter().rfind(|(at, _)| *at <= start);
        let offset = run.map(|(at, bytes)| ((start - at) as usize, bytes));
        match offset.filter(|(offset, bytes)| offset.saturating_add(length) <= bytes.len()) {
            Some((offset, bytes)) => Ok(bytes.slice(offset..)),
            None => Err(ParquetError::EOF("a page lies outside its column".into())),
        }
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.runs.last().map_or(0, |(at, bytes)| at + bytes.len() as u64)
    }
}

impl ChunkReader for Chunks {
    type T = Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(self.from(start, 0)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.from(start, length)?.slice(..length))
    }
}
