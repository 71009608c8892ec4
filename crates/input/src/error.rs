//! Why input could not be read.

use std::fmt;

use crate::limits::{MAX_COLUMNS, MAX_NAME_BYTES, MAX_NESTING, MAX_ROW_BYTES};

pub(crate) type Result<T, E = InputError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read {file}: {reason}")]
    Unreadable { file: String, reason: String },
    #[error("{file}, line {line}: {flaw}")]
    Malformed { file: String, line: u64, flaw: Flaw },
    #[error("{0}")]
    BadRow(Box<BadRow>),
    #[error("{file}, line {line}, column {column}: {} {question}", excerpt(.value))]
    Ambiguous { file: String, line: u64, column: String, value: String, question: &'static str },
    #[error("{file} has no column {column}, which is the {role}; its columns are {found}")]
    MissingColumn { file: String, column: String, role: &'static str, found: String },
    #[error("there is nothing to make a table from: the input has no columns")]
    NoColumns,
    #[error("the input has more than {MAX_COLUMNS} columns, which is the limit")]
    TooManyColumns,
    #[error(
        "{file} has changed since it was loaded, and {overlap}, so its rows could count twice. \
         Load it with --replace CONDITION to swap the old rows for it, or with --load-id TOKEN to \
         keep both versions"
    )]
    Changed { file: String, overlap: &'static str },
    /// A row contradicts a plan that was made from the first rows. Survey, then read again.
    #[error("the first rows did not show the columns' types")]
    SampleMisled,
    /// Whoever took the rows wants no more.
    #[error("the load was stopped")]
    Stopped,
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
}

impl InputError {
    pub(crate) fn unreadable(file: &str, reason: impl fmt::Display) -> Self {
        Self::Unreadable { file: file.into(), reason: reason.to_string() }
    }
}

/// A fault in a file's text after which its rows cannot be told apart.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("the row is longer than the limit of {} MiB, or a quote is never closed", MAX_ROW_BYTES >> 20)]
    RowTooLong,
    #[error("there are more than {MAX_COLUMNS} columns, which is the limit")]
    TooManyColumns,
    #[error("a column's name is longer than the limit of {MAX_NAME_BYTES} bytes")]
    NameTooLong,
    #[error("values nest deeper than the limit of {MAX_NESTING} levels")]
    TooDeep,
    #[error("a quote opens here and is never closed; the file may be cut short")]
    UnclosedQuote,
    #[error("the JSON array is never closed; the file may be cut short")]
    UnclosedArray,
    #[error("the text is not {0}; name its encoding, as in --encoding windows-1252")]
    Encoding(&'static str),
    #[error("the text has NUL bytes; if it is UTF-16 without a mark, pass --encoding utf-16le")]
    NulBytes,
    #[error(
        "the first row looks like data; pass --no-header if it is, or --header if it names the columns"
    )]
    HeaderLooksLikeData,
    #[error("invalid JSON: {0}")]
    Json(String),
}

/// A flaw and the line that it is on.
#[derive(Debug, PartialEq)]
pub(crate) struct FlawAt(pub u64, pub Flaw);

impl FlawAt {
    pub fn in_file(self, file: &str) -> InputError {
        InputError::Malformed { file: file.into(), line: self.0, flaw: self.1 }
    }
}

/// A row that cannot be loaded, though the rows around it can.
#[derive(Clone, Debug, PartialEq)]
pub struct BadRow {
    pub file: String,
    pub position: Position,
    pub column: Option<String>,
    pub problem: String,
    /// The row as the file has it.
    pub text: String,
}

/// Where a row is in its file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    Line(u64),
    /// In a file that has no lines.
    Row(u64),
}

impl fmt::Display for BadRow {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Position::Line(line) => write!(out, "{}, line {line}", self.file)?,
            Position::Row(row) => write!(out, "{}, row {row}", self.file)?,
        }
        if let Some(column) = &self.column {
            write!(out, ", column {column}")?;
        }
        write!(out, ": {}", self.problem)
    }
}

/// A user's value, quoted and short enough for a message.
pub(crate) fn excerpt(value: &str) -> String {
    match value.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &value[..end]),
        None => format!("{value:?}"),
    }
}
