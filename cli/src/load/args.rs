//! The flags of `load`.

use std::path::PathBuf;

use chrono_tz::Tz;
use encoding_rs::Encoding;
use headcount_input::{DateFormat, DecimalMark, Options, TimeChoice};

use crate::connection::Target;

const NEW_TABLE: &str = "For a new table";
const READING: &str = "How to read the files (worked out from them by default)";

#[derive(clap::Args)]
pub struct LoadArgs {
    /// The table, which is created if need be
    pub table: String,
    /// CSV, JSON or Parquet files, folders, globs or s3:// URLs; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<String>,
    /// Load the files even if the table holds them, once for each token
    #[arg(long, value_name = "TOKEN", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub load_id: Option<String>,
    /// In the same commit, delete the rows that match this SQL condition, as all the files' rows must
    #[arg(long, value_name = "CONDITION", conflicts_with = "load_id")]
    pub replace: Option<String>,
    /// Load the good rows, and write the others to this file as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Check the files and show the columns, types, key and first rows, but change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Commit the CSV or JSON Lines of standard input as they come, until it ends
    #[arg(long, conflicts_with_all = ["dry_run", "load_id"])]
    pub follow: bool,

    /// The column to shard by [default: the one most like a person's ID]
    #[arg(long, value_name = "COLUMN", help_heading = NEW_TABLE)]
    pub key: Option<String>,
    /// The time of each row [default: the most likely column of dates or times]
    #[arg(long, value_name = "COLUMN", help_heading = NEW_TABLE)]
    pub time: Option<String>,
    /// Give the table no time column
    #[arg(long, conflicts_with = "time", help_heading = NEW_TABLE)]
    no_time: bool,
    /// The number of shards [default: 64]
    #[arg(long, value_name = "N", help_heading = NEW_TABLE)]
    pub shards: Option<u32>,

    /// The zone of times without an offset, and of a new table [default: the table's, or UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone, help_heading = READING)]
    timezone: Option<Tz>,
    /// day-first, month-first, epoch-seconds, epoch-milliseconds, spreadsheet, or a pattern such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT", help_heading = READING)]
    date_format: Option<DateFormat>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK", help_heading = READING)]
    decimal: Option<DecimalMark>,
    /// A word that means NULL; repeat it for more, or give '' for none but an empty field
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = READING)]
    null: Option<Vec<String>>,
    /// The encoding of text that is neither UTF-8 nor marked, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = encoding, help_heading = READING)]
    encoding: Option<&'static Encoding>,
    /// The character between fields, or tab, or none for a single column
    #[arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = READING)]
    delimiter: Option<u8>,
    /// The first row is data
    #[arg(long, help_heading = READING)]
    no_header: bool,
    /// The first row names the columns, though it looks like data
    #[arg(long, conflicts_with = "no_header", help_heading = READING)]
    header: bool,
    /// The number of lines above the header
    #[arg(long, value_name = "N", help_heading = READING)]
    skip_lines: Option<u64>,

    #[command(flatten)]
    pub target: Target,
}

impl LoadArgs {
    pub fn options(&self) -> Options {
        let unnamed = if self.no_time { TimeChoice::None } else { TimeChoice::Guess };
        Options {
            key: self.key.clone(),
            time: self.time.clone().map_or(unnamed, TimeChoice::Column),
            timezone: self.timezone,
            date_format: self.date_format.clone(),
            decimal_mark: self.decimal,
            nulls: self.null.clone(),
            encoding: self.encoding,
            delimiter: self.delimiter,
            header: (self.header || self.no_header).then_some(self.header),
            skip_lines: self.skip_lines,
            keep_going: self.rejects.is_some(),
            reload: self.load_id.is_some() || self.replace.is_some(),
        }
    }
}

fn zone(name: &str) -> Result<Tz, &'static str> {
    name.parse().map_err(|_| "expected a zone such as Europe/Berlin or UTC")
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    let encoding = Encoding::for_label_no_replacement(name.as_bytes());
    let encoding =
        encoding.or_else(|| Encoding::for_label_no_replacement(name.replace('-', "").as_bytes()));
    encoding.ok_or("expected an encoding such as windows-1252, utf-16le or shift_jis")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"none" => Ok(b'\n'),
        &[byte] if !matches!(byte, b'"' | b'\r') => Ok(byte),
        _ => Err("expected one ASCII character, tab or none"),
    }
}
