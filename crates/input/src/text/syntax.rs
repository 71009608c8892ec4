//! Tells CSV from JSON, and parses a block of either.

use encoding_rs::Encoding;

use super::{
    Block, Grid, after_last_line, count_lines,
    decode::{Decoded, checked},
};
use crate::{
    csv,
    error::{Flaw, FlawAt, Result},
    json,
    limits::MAX_ROW_BYTES,
    options::{Destination, Options},
    source::Source,
};

/// The start of a file, from which its layout is worked out. It grows until it has a few lines.
const HEAD_BYTES: usize = 64 << 10;
const HEAD_LINES: u64 = 16;

#[derive(Clone, Debug)]
pub enum Syntax {
    Csv(csv::Layout),
    Json(json::Layout),
}

#[derive(Clone, Debug)]
pub struct TextFile {
    pub syntax: Syntax,
    pub encoding: &'static Encoding,
    /// The hash of the first bytes.
    pub head_hash: u64,
    /// For a part of a stream, the lines that came before it.
    pub lines_before: u64,
}

impl Syntax {
    /// The position and the line at which the rows start.
    pub fn body(&self) -> (usize, u64) {
        match self {
            Self::Csv(layout) => (layout.body_start, layout.body_line),
            Self::Json(_) => (0, 1),
        }
    }

    /// The end of the last row that ends by `limit`, in `bytes` that start with a row.
    pub fn last_row_end(&self, bytes: &[u8], limit: usize) -> Option<usize> {
        match self {
            Self::Csv(layout) => layout.dialect.last_row_end(bytes, limit),
            Self::Json(json::Layout::Lines) => after_last_line(bytes, 0..limit),
            Self::Json(_) => json::last_object_end(&bytes[..limit]),
        }
    }
}

impl TextFile {
    pub fn probe(source: &Source, options: &Options, destination: &Destination) -> Result<Self> {
        let mut decoded = Decoded::open(source, options.encoding).map_err(|e| source.error(e))?;
        let mut head = Vec::new();
        let mut is_whole = decoded.fill(&mut head, HEAD_BYTES).map_err(|e| source.error(e))?;
        let (encoding, head_hash) = (decoded.encoding, xxhash_rust::xxh3::xxh3_64(&head));
        let flawed = |flaw: FlawAt| flaw.in_file(&source.name);
        if head.iter().take(16).any(|&byte| byte == 0) {
            return Err(flawed(FlawAt(1, Flaw::NulBytes)));
        }
        let extension = source.extension();
        if let Some(layout) =
            json::Layout::sniff(&head, &extension).filter(|_| options.delimiter.is_none())
        {
            return Ok(Self { syntax: Syntax::Json(layout), encoding, head_hash, lines_before: 0 });
        }

        let lines = HEAD_LINES.saturating_add(options.skip_lines.unwrap_or(0));
        while !is_whole && head.len() <= MAX_ROW_BYTES && count_lines(&head) < lines {
            let length = head.len() * 2;
            is_whole = decoded.fill(&mut head, length).map_err(|e| source.error(e))?;
        }
        if !is_whole {
            // The last byte is left out because it could be half of a line end.
            let end = after_last_line(&head, 0..head.len() - 1);
            head.truncate(end.ok_or_else(|| flawed(FlawAt(1, Flaw::RowTooLong)))?);
        }
        let head = checked(&head, 1, encoding).map_err(flawed)?;
        let layout = csv::Layout::sniff(head, is_whole, options, destination).map_err(flawed)?;
        Ok(Self { syntax: Syntax::Csv(layout), encoding, head_hash, lines_before: 0 })
    }

    /// Gives `each` the rows of `block`, a grid at a time.
    pub fn parse(
        &self,
        name: &str,
        block: &Block,
        output_width: usize,
        mut each: impl FnMut(&Grid) -> Result<()>,
    ) -> Result<()> {
        let flawed = |flaw: FlawAt| flaw.in_file(name);
        let text = checked(&block.bytes, block.line, self.encoding).map_err(flawed)?;
        let mut drain =
            |names, fill: &mut dyn for<'g> FnMut(&'g mut Grid<'_>) -> Result<bool, FlawAt>| {
                let mut grid = Grid { output_width, ..Grid::new(text, names) };
                loop {
                    let more = fill(&mut grid);
                    // The rows before a flaw go first, so that the earliest problem is the one reported.
                    each(&grid)?;
                    if !more.map_err(flawed)? {
                        return Ok(());
                    }
                    grid.clear();
                }
            };
        match &self.syntax {
            Syntax::Csv(layout) => {
                let mut rows = csv::Rows::new(layout, block);
                drain(layout.names.clone(), &mut |grid| rows.fill(grid))
            }
            Syntax::Json(layout) => {
                let mut rows = json::Rows::new(*layout, text, block);
                drain(Vec::new(), &mut |grid| rows.fill(grid))
            }
        }
    }
}
