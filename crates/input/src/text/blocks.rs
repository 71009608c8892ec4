//! Cuts a text file into blocks of whole rows, which can then be parsed in parallel.

use xxhash_rust::xxh3::Xxh3;

use super::{TextFile, count_lines, decode::Decoded};
use crate::{
    error::{Flaw, FlawAt, Result},
    limits::MAX_ROW_BYTES,
    source::Source,
};

/// This much is read past each block, for rows whose meaning depends on the next. So the last block
/// is never shorter.
const TAIL_BYTES: usize = 16 << 10;

pub struct Block {
    pub bytes: Vec<u8>,
    /// The start of the next block.
    pub following: Vec<u8>,
    /// The line on which the block starts.
    pub line: u64,
    pub is_first: bool,
    /// The hash of the whole text, if this is the last block.
    pub file_hash: Option<u128>,
    /// How many of the file's own bytes were read for this block.
    pub consumed: u64,
}

pub struct Blocks<'a> {
    source: &'a Source,
    file: &'a TextFile,
    /// `None` after the last block or an error.
    decoded: Option<Decoded>,
    block_bytes: usize,
    /// Read, and not yet part of a block.
    rest: Vec<u8>,
    line: u64,
    is_first: bool,
    consumed: u64,
    hash: Xxh3,
}

impl<'a> Blocks<'a> {
    pub fn open(source: &'a Source, file: &'a TextFile, block_bytes: usize) -> Result<Self> {
        let mut decoded =
            Decoded::open(source, Some(file.encoding)).map_err(|e| source.error(e))?;
        let (start, line) = file.syntax.body();
        let mut preamble = Vec::new();
        decoded.fill(&mut preamble, start).map_err(|e| source.error(e))?;
        let mut hash = Xxh3::new();
        hash.update(&preamble);
        let (decoded, rest) = (Some(decoded), Vec::new());
        Ok(Self {
            source,
            file,
            decoded,
            block_bytes,
            rest,
            line: file.lines_before + line,
            is_first: true,
            consumed: 0,
            hash,
        })
    }

    fn cut(&mut self, mut decoded: Decoded) -> Result<Block> {
        let mut bytes = std::mem::take(&mut self.rest);
        let mut limit = self.block_bytes;
        let end = loop {
            if decoded.fill(&mut bytes, limit + TAIL_BYTES).map_err(|e| self.source.error(e))? {
                break None;
            }
            match self.file.syntax.last_row_end(&bytes, limit) {
                Some(end) => break Some(end),
                None if limit > MAX_ROW_BYTES => {
                    return Err(FlawAt(self.line, Flaw::RowTooLong).in_file(&self.source.name));
                }
                None => limit = (limit * 2).min(MAX_ROW_BYTES + 2),
            }
        };
        self.rest = bytes.split_off(end.unwrap_or(bytes.len()));
        self.hash.update(&bytes);
        let block = Block {
            following: self.rest[..self.rest.len().min(TAIL_BYTES)].to_vec(),
            line: self.line,
            is_first: std::mem::take(&mut self.is_first),
            file_hash: end.is_none().then(|| self.hash.digest128()),
            consumed: decoded.consumed() - self.consumed,
            bytes,
        };
        self.line += count_lines(&block.bytes);
        self.consumed = decoded.consumed();
        self.decoded = end.map(|_| decoded);
        Ok(block)
    }
}

impl Iterator for Blocks<'_> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        self.decoded.take().map(|decoded| self.cut(decoded))
    }
}
