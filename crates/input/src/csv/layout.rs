//! Works out a file's delimiter, padding and header from its first lines.

use std::collections::HashSet;

use itertools::Itertools;

use super::{
    clutter::{is_ruler, is_sign_off, totals_label},
    records::{Dialect, Line},
};
use crate::{
    error::{Flaw, FlawAt},
    limits::{MAX_COLUMNS, MAX_NAME_BYTES},
    names::{fold, unique},
    options::{Destination, Options},
    text::after_line_end,
    value::{Form, USUAL_NULLS, is_number_or_time},
};

/// Where two fit equally well the later wins, as it is the less likely to be part of a value.
const DELIMITERS: [u8; 4] = *b",|;\t";
const SAMPLE_LINES: usize = 200;
const MAX_TITLE_LINES: usize = 50;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// For each name, its field. Fields with neither a name nor values have none.
    pub fields: Vec<usize>,
    /// The header's fields as written. Empty if there is no header.
    pub header: Vec<String>,
    pub body_start: usize,
    pub body_line: u64,
    /// The header's line, if text above it was passed over.
    pub below_titles: Option<u64>,
    pub always_quoted: bool,
    /// The fields that the first rows fill with numbers or dates, and those that they always fill.
    pub typed_fields: Vec<usize>,
    pub filled_fields: Vec<usize>,
}

impl Layout {
    /// `head` is whole lines from the start of the file, and all of them if `is_whole`.
    pub fn sniff(
        head: &str,
        is_whole: bool,
        options: &Options,
        destination: &Destination,
    ) -> Result<Self, FlawAt> {
        let (start, announced) = skip_lines(head, options.skip_lines.unwrap_or(0));
        let sample = |dialect| Sample::read(head, dialect, start, options);
        let sample = match options.delimiter.or(announced) {
            Some(delimiter) => sample(Dialect::plain(delimiter)),
            None => (DELIMITERS.into_iter().map(Dialect::plain).map(sample))
                .filter(Sample::is_table)
                .max_by_key(Sample::regularity)
                .unwrap_or_else(|| sample(Dialect::ONE_COLUMN)),
        };
        let Some((first, rows)) = sample.lines[sample.first..].split_first() else {
            return match Line::all(head, sample.dialect, start).find_map(Result::err) {
                Some(flaw) => Err(flaw),
                None if is_whole => Ok(Self { body_start: head.len(), ..Self::default() }),
                None => Err(FlawAt(start.1, Flaw::RowTooLong)),
            };
        };
        if options.header.is_none() && looks_like_data(first, rows) {
            return Err(FlawAt(first.number, Flaw::HeaderLooksLikeData));
        }
        let has_header = options.header != Some(false);
        let (fields, names) = match has_header {
            true => named_by_header(first, rows),
            false => named_by_position(first, rows, destination),
        };
        if first.reach() > MAX_COLUMNS {
            return Err(FlawAt(first.number, Flaw::TooManyColumns));
        }
        if names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
            return Err(FlawAt(first.number, Flaw::NameTooLong));
        }
        let (body_start, body_line) =
            if has_header { first.next } else { (first.range.start, first.number) };
        let is_clutter = |row: &&Line| {
            totals_label(row.texts()).is_some()
                || row.fields == first.fields
                || is_sign_off(row.text(0))
        };
        let data: Vec<Line> = rows.iter().filter(|row| !is_clutter(row)).cloned().collect();
        let is_filled =
            |&field: &usize| !data.is_empty() && data.iter().all(|row| !row.text(field).is_empty());
        Ok(Self {
            dialect: sample.dialect,
            names: unique(names),
            typed_fields: fields.iter().copied().filter(|&field| is_typed(&data, field)).collect(),
            filled_fields: fields.iter().copied().filter(is_filled).collect(),
            fields,
            header: first
                .texts()
                .take(first.reach())
                .filter(|_| has_header)
                .map(String::from)
                .collect(),
            body_start,
            body_line,
            below_titles: (sample.first > 0).then_some(first.number),
            always_quoted: rows
                .iter()
                .flat_map(|row| &row.fields)
                .all(|field| field.1 != Form::Bare),
        })
    }

    /// The number of fields that a row must have.
    pub fn width(&self) -> usize {
        self.fields.last().map_or(0, |last| last + 1)
    }

    pub(super) fn is_header<'a>(&self, mut texts: impl Iterator<Item = &'a str>) -> bool {
        // Files that were joined keep their byte-order marks, which also hide a first quote.
        let is_name = |text: &str, name: &str| {
            let unmarked =
                text.strip_prefix('\u{feff}').map_or(text, |text| text.trim_matches('"'));
            unmarked.eq_ignore_ascii_case(name)
        };
        !self.header.is_empty()
            && self.header.iter().all(|name| texts.next().is_some_and(|text| is_name(text, name)))
            && texts.all(str::is_empty)
    }

    pub(super) fn rows_of(&self, text: &str) -> impl Iterator<Item = Line> {
        filled_lines(text, self.dialect, (0, 1))
    }
}

fn filled_lines(text: &str, dialect: Dialect, start: (usize, u64)) -> impl Iterator<Item = Line> {
    let lines = Line::all(text, dialect, start).map_while(Result::ok);
    lines.filter(|line| line.filled() > 0 && !is_ruler(line.texts()))
}

/// The position and line after `count` lines and any `sep=;` line, and that line's delimiter.
fn skip_lines(head: &str, count: u64) -> ((usize, u64), Option<u8>) {
    let bytes = head.as_bytes();
    let (mut at, mut line) = (0, 1);
    while line <= count && at < bytes.len() {
        let length = memchr::memchr2(b'\n', b'\r', &bytes[at..]).unwrap_or(bytes.len() - at);
        (at, line) = (after_line_end(bytes, at + length), line + 1);
    }
    match bytes[at..] {
        [b's', b'e', b'p', b'=', delimiter, b'\n' | b'\r', ..] if delimiter != b'"' => {
            ((after_line_end(bytes, at + 5), line + 1), Some(delimiter))
        }
        _ => ((at, line), None),
    }
}

/// The first lines that hold anything, under one dialect.
struct Sample {
    dialect: Dialect,
    lines: Vec<Line>,
    /// The index of the table's first line.
    first: usize,
    /// The most common number of fields.
    width: usize,
}

impl Sample {
    fn read(head: &str, dialect: Dialect, start: (usize, u64), options: &Options) -> Self {
        let read = |dialect| {
            let lines: Vec<Line> = filled_lines(head, dialect, start).take(SAMPLE_LINES).collect();
            let widths = lines.iter().map(|line| line.fields.len()).counts();
            let width = widths.into_iter().max_by_key(|&(width, n)| (n, width)).map_or(1, |w| w.0);
            let first =
                if options.skip_lines.is_some() { 0 } else { title_lines(&lines, width, options) };
            Self { dialect, lines, first, width }
        };
        let plain = read(dialect);
        if dialect == Dialect::ONE_COLUMN || dialect.delimiter == b' ' {
            return plain;
        }
        // Quotes after padding open fields, so the header must be found with the padding off.
        let padded = read(Dialect { pad_before: true, ..dialect });
        let Some(first) = padded.lines.get(padded.first) else { return plain };
        let from = plain.lines.iter().position(|line| line.number == first.number).unwrap_or(0);
        let lines = &plain.lines[from..];
        if !is_padded(lines, |fields| &fields[1..], |text| text.starts_with(' ')) {
            return plain;
        }
        match is_padded(lines, |fields| &fields[..fields.len() - 1], |text| text.ends_with(' ')) {
            true => read(Dialect { pad_after: true, ..padded.dialect }),
            false => padded,
        }
    }

    /// Whether the delimiter splits the table's first line.
    fn is_table(&self) -> bool {
        self.lines.get(self.first).is_some_and(|first| first.fields.len() > 1)
    }

    fn regularity(&self) -> (usize, usize) {
        let width = self.lines.get(self.first).map_or(self.width, |first| first.fields.len());
        let fits = |line: &&Line| line.reach() <= width && line.fields.len() + 1 >= width.max(3);
        (self.lines.iter().filter(fits).filter(|line| !line.stray_quote).count(), width)
    }
}

/// Whether `has_pad` holds for all the `inner` fields of the first line, and nearly all below.
fn is_padded(
    lines: &[Line],
    inner: impl Fn(&[(String, Form)]) -> &[(String, Form)],
    has_pad: impl Fn(&str) -> bool,
) -> bool {
    let count = |lines: &[Line]| {
        let fields = lines.iter().flat_map(|line| inner(&line.fields));
        let bare = fields.filter(|field| field.1 == Form::Bare);
        bare.fold((0, 0), |(padded, all), field| (padded + usize::from(has_pad(&field.0)), all + 1))
    };
    let ((in_first, of_first), (padded, all)) = (count(&lines[..lines.len().min(1)]), count(lines));
    in_first > 0 && in_first == of_first && padded * 4 >= all * 3
}

/// How many of `lines` are titles and remarks above the table.
fn title_lines(lines: &[Line], width: usize, options: &Options) -> usize {
    let reach = lines.iter().filter(|line| line.fields.len() == width).map(Line::reach).max();
    let reach = reach.unwrap_or(width);
    let is_remark = |line: &Line| line.text(0).starts_with("# ") || line.text(0).starts_with("```");
    if options.header == Some(false) {
        let is_title =
            |line: &&Line| line.fields.len() == 1 && width > 1 && line.text(0).contains(' ');
        return lines.iter().take_while(|line| is_remark(line) || is_title(line)).count();
    }
    let is_title = |line: &Line| {
        // A data frame's index column has no name.
        let after_index = line.text(0).is_empty() && line.filled() + 1 == reach;
        let sparse = line.filled() * 2 <= reach && !after_index;
        sparse || (is_remark(line) && (line.reach() != reach || reach == 1))
    };
    let could_head = |index: usize| looks_like_header(&lines[index], &lines[index + 1..]);
    let candidates = lines.len().min(MAX_TITLE_LINES);
    let first = lines.iter().take(candidates).take_while(|line| is_title(line)).count();
    if first == candidates {
        return 0;
    }
    // Lines as wide as the table are titles only if a gap sets them off from a clear header.
    let gap = (first + 1..candidates).find(|&index| lines[index].number > lines[index - 1].next.1);
    let set_off = gap.filter(|&index| {
        let (header, rows) = (&lines[index], &lines[index + 1..]);
        let narrower = lines[first..index].iter().all(|line| line.reach() < header.reach());
        let odd_above = index == first + 1 || !could_head(first);
        let typed_below = (0..header.reach()).any(|column| is_typed(rows, column));
        let whole_header = header.filled() == reach && could_head(index);
        whole_header
            && (narrower || (odd_above && typed_below && !looks_like_data(&lines[first], rows)))
    });
    set_off.unwrap_or(if could_head(first) { first } else { 0 })
}

/// Whether `column` has values in `rows`, and all are numbers, times or addresses.
fn is_typed(rows: &[Line], column: usize) -> bool {
    let values = rows.iter().map(|row| row.text(column));
    let mut values =
        values.filter(|text| !text.is_empty() && !USUAL_NULLS.contains(text)).take(20).peekable();
    values.peek().is_some() && values.all(is_value)
}

/// Whether `text` is something that few would call a column.
fn is_value(text: &str) -> bool {
    let is_email =
        text.split_once('@').is_some_and(|(name, host)| !name.is_empty() && host.contains('.'));
    let is_hex =
        text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    is_email || is_hex || is_digits || is_number_or_time(text)
}

fn looks_like_header(line: &Line, rows: &[Line]) -> bool {
    let is_word = |text: &str| !is_value(text) && !USUAL_NULLS.contains(&text);
    // A name does not come again in its own column, but in a whole header that is repeated.
    let recurs = |row: &Line| {
        let same =
            line.texts().zip(row.texts()).filter(|(name, text)| !name.is_empty() && name == text);
        (1..line.filled()).contains(&same.count())
    };
    line.texts().all(is_word) && !rows.iter().any(recurs)
}

fn looks_like_data(first: &Line, rows: &[Line]) -> bool {
    if rows.is_empty() {
        return first.texts().any(is_value);
    }
    let typed = (0..first.reach().min(MAX_COLUMNS)).filter(|&column| is_typed(rows, column));
    let mut names =
        typed.map(|column| first.text(column)).filter(|name| !name.is_empty()).peekable();
    names.peek().is_some() && names.all(|name| is_value(name) || USUAL_NULLS.contains(&name))
}

fn named_by_header(header: &Line, rows: &[Line]) -> (Vec<usize>, Vec<String>) {
    let taken: HashSet<String> = header.texts().map(fold).collect();
    let name = |(field, name): (usize, &str)| {
        let by_position = format!("column{}", field + 1);
        match name {
            "" if rows.iter().all(|row| row.text(field).is_empty()) => None,
            "" if taken.contains(&by_position) => Some((field, format!("{by_position}_unnamed"))),
            "" => Some((field, by_position)),
            _ => Some((field, name.to_owned())),
        }
    };
    header.texts().enumerate().filter_map(name).unzip()
}

/// Without a header, fields are the table's columns in order, or `column1` and so on.
fn named_by_position(
    first: &Line,
    rows: &[Line],
    destination: &Destination,
) -> (Vec<usize>, Vec<String>) {
    let known = destination.table.as_ref().map_or(&[][..], |table| table.schema.fields());
    let reach = rows.iter().chain([first]).map(Line::reach).max().unwrap_or(0);
    let name = |field: usize| match known.get(field) {
        Some(column) => column.name().clone(),
        None => format!("column{}", field + 1),
    };
    (0..reach.max(known.len()).min(first.fields.len())).map(|field| (field, name(field))).unzip()
}
