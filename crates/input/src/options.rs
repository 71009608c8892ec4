//! What the user says about the input, and what the table already knows.

use std::collections::BTreeMap;

use arrow::datatypes::SchemaRef;
use chrono_tz::Tz;
use encoding_rs::Encoding;

use crate::value::{DateFormat, DecimalMark};

/// Whatever is left unset is worked out from the input.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub key: Option<String>,
    pub time: TimeChoice,
    /// The zone of times that have no offset.
    pub timezone: Option<Tz>,
    pub date_format: Option<DateFormat>,
    pub decimal_mark: Option<DecimalMark>,
    /// The spellings of NULL, beside an empty field.
    pub nulls: Option<Vec<String>>,
    pub encoding: Option<&'static Encoding>,
    /// An ASCII character.
    pub delimiter: Option<u8>,
    pub header: Option<bool>,
    /// The number of lines above the header.
    pub skip_lines: Option<u64>,
    /// Bad rows are handed over beside the good ones, and do not fail the read.
    pub keep_going: bool,
    /// Files are read even if the table holds them.
    pub reload: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum TimeChoice {
    #[default]
    Guess,
    Column(String),
    None,
}

/// The table that the rows are for.
#[derive(Clone, Debug)]
pub struct Destination {
    pub name: String,
    /// `None` if this load creates the table.
    pub table: Option<Table>,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub schema: SchemaRef,
    pub key: String,
    pub time: Option<String>,
    pub timezone: Tz,
    /// What earlier loads left in [`crate::Plan::remember`].
    pub remembered: BTreeMap<String, String>,
    pub files: Vec<FileRecord>,
}

/// What a table keeps about a file that it holds.
#[derive(Clone, Debug, PartialEq)]
pub struct FileRecord {
    pub name: String,
    pub digest: String,
    pub rows: u64,
    /// The first and last time, in microseconds since 1970.
    pub times: Option<(i64, i64)>,
}
