//! Splits delimited text into records and fields.

use std::ops::Range;

use memchr::memchr;

use crate::{
    error::{Flaw, FlawAt},
    limits::{MAX_COLUMNS, MAX_ROW_BYTES},
    text::{Grid, Span, after_last_line, after_line_end, count_lines, find_any},
    value::Form,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    /// A line feed, in a file that has one column.
    pub delimiter: u8,
    /// Spaces at the start of a field are padding.
    pub pad_before: bool,
    /// So are those at its end.
    pub pad_after: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self::ONE_COLUMN
    }
}

impl Dialect {
    pub const ONE_COLUMN: Self = Self::plain(b'\n');

    pub const fn plain(delimiter: u8) -> Self {
        Self { delimiter, pad_before: false, pad_after: false }
    }

    /// The end of the last record that ends by `limit`. It must agree with [`Records`] on which
    /// quotes open a field.
    pub fn last_row_end(&self, bytes: &[u8], limit: usize) -> Option<usize> {
        if memchr(b'"', &bytes[..limit]).is_none() {
            return after_last_line(bytes, 0..limit);
        }
        let (mut at, mut end) = (0, None);
        // Between quoted fields there is mostly just a delimiter, which is not worth a search.
        let mut look = |range: Range<usize>| {
            if range.len() > 8 || bytes[range.clone()].iter().any(|b| matches!(b, b'\n' | b'\r')) {
                end = after_last_line(bytes, range).or(end);
            }
        };
        while at < limit {
            let quote = find_any(&bytes[..limit], at, [b'"']);
            look(at..quote);
            at = quote + 1;
            if quote < limit && self.starts_field(&bytes[..quote]) {
                at = closing_quote(&bytes[..limit], at).map_or(limit, |quoted| quoted.end + 1);
            }
        }
        end
    }

    fn starts_field(&self, mut before: &[u8]) -> bool {
        while let (true, [rest @ .., b' ']) = (self.pad_before, before) {
            before = rest;
        }
        before.last().is_none_or(|&last| last == self.delimiter || matches!(last, b'\n' | b'\r'))
    }
}

struct Quoted {
    /// The position of the closing quote.
    end: usize,
    has_escapes: bool,
    has_lines: bool,
}

#[inline]
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<Quoted> {
    let (mut has_escapes, mut has_lines) = (false, false);
    loop {
        at = find_any(bytes, at, [b'"', b'\n', b'\r']);
        match bytes[at..] {
            [] => return None,
            [b'"', b'"', ..] => (at, has_escapes) = (at + 2, true),
            [b'"', ..] => return Some(Quoted { end: at, has_escapes, has_lines }),
            _ => (at, has_lines) = (at + 1, true),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub line: u64,
    /// Without the line end.
    pub range: Range<usize>,
    pub fields: Vec<Span>,
    /// Text follows a closing quote, so where the fields end is a guess.
    pub stray_quote: bool,
}

pub struct Records {
    dialect: Dialect,
    pub at: usize,
    pub line: u64,
}

impl Records {
    pub fn new(dialect: Dialect, at: usize, line: u64) -> Self {
        Self { dialect, at, line }
    }

    /// Reads the next record of `grid.text`, and says whether there was one.
    #[inline]
    pub fn next(&mut self, grid: &mut Grid, record: &mut Record) -> Result<bool, FlawAt> {
        let bytes = grid.text.as_bytes();
        if self.at >= bytes.len() {
            return Ok(false);
        }
        let Dialect { delimiter, pad_before, pad_after } = self.dialect;
        record.fields.clear();
        (record.line, record.stray_quote) = (self.line, false);
        let mut at = self.at;
        loop {
            if pad_before {
                at = after_spaces(bytes, at);
            }
            let span;
            (span, at) = if bytes.get(at) == Some(&b'"') {
                self.quoted(grid, at, record)?
            } else {
                let stop = find_any(bytes, at, [delimiter, b'\n', b'\r']);
                let end =
                    if pad_after { at + bytes[at..stop].trim_ascii_end().len() } else { stop };
                (Span::new(at..end, if at == end { Form::Null } else { Form::Bare }), stop)
            };
            // Past the limit, one field is enough to show that there are too many.
            if record.fields.len() < MAX_COLUMNS
                || (record.fields.len() == MAX_COLUMNS && span.form != Form::Null)
            {
                record.fields.push(span);
            }
            if matches!(bytes.get(at), None | Some(b'\n' | b'\r')) {
                break;
            }
            at += 1;
        }
        record.range = self.at..at;
        if record.range.len() > MAX_ROW_BYTES {
            return Err(FlawAt(record.line, Flaw::RowTooLong));
        }
        (self.at, self.line) = (after_line_end(bytes, at), self.line + 1);
        Ok(true)
    }

    /// The field that opens with a quote at `open`, and the position after it.
    fn quoted(
        &mut self,
        grid: &mut Grid,
        open: usize,
        record: &mut Record,
    ) -> Result<(Span, usize), FlawAt> {
        let (bytes, delimiter) = (grid.text.as_bytes(), self.dialect.delimiter);
        let quoted =
            closing_quote(bytes, open + 1).ok_or(FlawAt(self.line, Flaw::UnclosedQuote))?;
        let inside = open + 1..quoted.end;
        if quoted.has_lines {
            self.line += count_lines(&bytes[inside.clone()]);
        }
        let after =
            if delimiter == b' ' { quoted.end + 1 } else { after_spaces(bytes, quoted.end + 1) };
        if bytes.get(after).is_some_and(|next| ![delimiter, b'\n', b'\r'].contains(next)) {
            // In `"Weird" Al` the quotes are part of the text.
            record.stray_quote |= quoted.has_lines || memchr(delimiter, &bytes[inside]).is_some();
            let end = find_any(bytes, after, [delimiter, b'\n', b'\r']);
            return Ok((Span::new(open..end, Form::Bare), end));
        }
        if !quoted.has_escapes {
            let form = if inside.is_empty() { Form::Null } else { Form::Quoted };
            return Ok((Span::new(inside, form), after));
        }
        let start = grid.unescaped.len();
        for (index, piece) in grid.text[inside].split("\"\"").enumerate() {
            grid.unescaped.extend([if index == 0 { "" } else { "\"" }, piece]);
        }
        Ok((grid.unescaped_since(start, Form::Quoted), after))
    }
}

#[inline]
fn after_spaces(bytes: &[u8], at: usize) -> usize {
    at + bytes[at..].iter().take_while(|&&byte| byte == b' ').count()
}

/// A record with its own text, for the few that are looked at closely.
#[derive(Clone, Debug)]
pub struct Line {
    pub number: u64,
    pub range: Range<usize>,
    /// The position and the line of the record that follows.
    pub next: (usize, u64),
    pub fields: Vec<(String, Form)>,
    pub stray_quote: bool,
}

impl Line {
    /// The records of `text` from `at`, which is on `line`. A flaw is the last item.
    pub fn all(
        text: &str,
        dialect: Dialect,
        (at, line): (usize, u64),
    ) -> impl Iterator<Item = Result<Self, FlawAt>> {
        let (mut grid, mut record) = (Grid::new(text, Vec::new()), Record::default());
        let mut records = Some(Records::new(dialect, at, line));
        std::iter::from_fn(move || {
            grid.clear();
            let mut reader = records.take()?;
            match reader.next(&mut grid, &mut record) {
                Ok(false) => return None,
                Ok(true) => {}
                Err(flaw) => return Some(Err(flaw)),
            }
            let cells = record.fields.iter().map(|&span| grid.cell(span));
            let line = Self {
                number: record.line,
                range: record.range.clone(),
                next: (reader.at, reader.line),
                fields: cells.map(|cell| (cell.text.into(), cell.form)).collect(),
                stray_quote: record.stray_quote,
            };
            records = Some(reader);
            Some(Ok(line))
        })
    }

    /// The fields without spaces around them.
    pub fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.fields.iter().map(|field| field.0.trim())
    }

    pub fn text(&self, column: usize) -> &str {
        self.fields.get(column).map_or("", |field| field.0.trim())
    }

    /// How many fields are not blank.
    pub fn filled(&self) -> usize {
        self.texts().filter(|text| !text.is_empty()).count()
    }

    /// The number of fields, without blank ones at the end.
    pub fn reach(&self) -> usize {
        self.fields.iter().rposition(|field| !field.0.trim().is_empty()).map_or(0, |last| last + 1)
    }
}
