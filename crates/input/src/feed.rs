//! Text that keeps coming, read a few whole rows at a time.

use arrow::array::RecordBatch;
use bytes::Bytes;

use crate::{
    csv,
    error::{BadRow, Flaw, FlawAt, InputError, Position, Result},
    file::{BLOCK_BYTES, File, Format},
    input::Input,
    json,
    limits::MAX_ROW_BYTES,
    options::{Destination, Options},
    plan::Plan,
    source::Source,
    text::{Syntax, TextFile, after_last_line, after_line_end, count_lines},
};

/// CSV or JSON Lines. Its first rows decide its layout.
pub struct Feed {
    name: String,
    options: Options,
    /// What has come, and has not been read.
    pending: Vec<u8>,
    /// How to read `pending`, once that is known.
    text: Option<TextFile>,
}

/// Some rows of a feed.
pub struct Portion {
    pub plan: Plan,
    pub batches: Vec<RecordBatch>,
    /// Empty without [`Options::keep_going`].
    pub bad_rows: Vec<BadRow>,
    pub notes: Vec<String>,
}

impl Feed {
    pub fn new(name: &str, options: Options) -> Self {
        let options = Options { reload: true, ..options };
        Self { name: name.into(), options, pending: Vec::new(), text: None }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    /// The whole rows that have come, or all that is left if the feed has `ended`. It blocks.
    ///
    /// Before a row that cannot be read it stops short, and the next call gives that row's error.
    pub fn read(&mut self, ended: bool, destination: &Destination) -> Result<Option<Portion>> {
        if self.text.is_none() {
            self.text = self.probe(ended, destination)?;
        }
        let whole = |text: &TextFile| text.syntax.last_row_end(&self.pending, self.limit());
        let end = if ended { Some(self.pending.len()) } else { self.text.as_ref().and_then(whole) };
        let (Some(text), Some(mut end)) = (&self.text, end.filter(|end| *end > 0)) else {
            let line = self.text.as_ref().map_or(0, |text| text.lines_before) + 1;
            return match self.pending.len() > MAX_ROW_BYTES {
                true => Err(FlawAt(line, Flaw::RowTooLong).in_file(&self.name)),
                false => Ok(None),
            };
        };
        let portion = loop {
            match self.portion(text, end, destination) {
                Ok(portion) => break Some(portion),
                Err(InputError::NoColumns) => break None,
                Err(error) => {
                    let good_lines =
                        line_of(&error).and_then(|it| it.checked_sub(text.lines_before + 1));
                    let good = after_lines(&self.pending, good_lines.unwrap_or(0));
                    let good = text.syntax.last_row_end(&self.pending, good);
                    end = good.filter(|good| *good < end).ok_or(error)?;
                }
            }
        };
        let lines = count_lines(&self.pending[..end]);
        self.pending.drain(..end);
        self.text.iter_mut().for_each(|text| text.lines_before += lines);
        portion.map_or_else(|| self.read(ended, destination), |portion| Ok(Some(portion)))
    }

    /// A last carriage return may be half of a line end.
    fn limit(&self) -> usize {
        self.pending.len() - usize::from(self.pending.ends_with(b"\r"))
    }

    fn source(&self, end: usize) -> Source {
        Source::from_bytes(&self.name, Bytes::copy_from_slice(&self.pending[..end]))
    }

    /// `None` until there is a row to go by. It takes the header off `pending`.
    fn probe(&mut self, ended: bool, destination: &Destination) -> Result<Option<TextFile>> {
        let lines = after_last_line(&self.pending, 0..self.limit());
        let Some(end) = (if ended { Some(self.pending.len()) } else { lines }) else {
            return Ok(None);
        };
        let source = self.source(end);
        let text = match TextFile::probe(&source, &self.options, destination) {
            Err(InputError::Malformed { flaw: Flaw::UnclosedQuote, .. }) if !ended => {
                return Ok(None);
            }
            text => text?,
        };
        // Compressed text and UTF-16 cannot be cut at a line feed, and both soon have a NUL.
        let is_plain =
            text.encoding.is_ascii_compatible() && !self.pending[..end.min(16)].contains(&0);
        if !is_plain || matches!(text.syntax, Syntax::Json(json::Layout::Array)) {
            return Err(
                source.error("only uncompressed CSV and JSON Lines can be followed, not in UTF-16")
            );
        }
        let Syntax::Csv(layout) = text.syntax else { return Ok(Some(text)) };
        let lines_before = layout.body_line.saturating_sub(1);
        let body = after_lines(&self.pending, lines_before);
        if layout.names.is_empty() || body >= end {
            return Ok(None);
        }
        self.pending.drain(..body);
        let syntax = Syntax::Csv(csv::Layout { body_start: 0, body_line: 1, ..layout });
        Ok(Some(TextFile { syntax, lines_before, ..text }))
    }

    fn portion(&self, text: &TextFile, end: usize, destination: &Destination) -> Result<Portion> {
        let file = File { source: self.source(end), format: Format::Text(text.clone()) };
        let mut input =
            Input::of_files(vec![file], self.options.clone(), destination.clone(), BLOCK_BYTES)?;
        input.survey(|_| Ok(()))?;
        let plan = input.plan()?;
        let (mut batches, mut bad_rows) = (Vec::new(), Vec::new());
        let report = input.read(&plan, |chunk| {
            batches.extend(Some(chunk.batch).filter(|batch| batch.num_rows() > 0));
            bad_rows.extend(chunk.bad_rows);
            Ok(())
        })?;
        Ok(Portion { plan, batches, bad_rows, notes: report.notes })
    }
}

fn line_of(error: &InputError) -> Option<u64> {
    match error {
        InputError::Malformed { line, .. } | InputError::Ambiguous { line, .. } => Some(*line),
        InputError::BadRow(row) => {
            let (Position::Line(line) | Position::Row(line)) = row.position;
            Some(line)
        }
        _ => None,
    }
}

/// The position after the first `count` lines.
fn after_lines(bytes: &[u8], count: u64) -> usize {
    (0..count).fold(0, |at, _| match memchr::memchr2(b'\n', b'\r', &bytes[at..]) {
        Some(length) => after_line_end(bytes, at + length),
        None => bytes.len(),
    })
}
