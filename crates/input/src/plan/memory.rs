//! What a table remembers about how its files are read.

use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use headcount_segment::sql_name;

use super::{Column, Conventions};
use crate::{
    options::{Options, Table},
    value::{Basis, DateFormat, DecimalMark, Nulls, Spelling},
};

const DATE_FORMAT: &str = "date_format";
const DECIMAL_MARK: &str = "decimal_mark";
/// Each is a JSON list: the words for NULL that the user named, and those that files showed.
const NULLS_GIVEN: &str = "nulls_given";
const NULLS_SHOWN: &str = "nulls_shown";

/// The server sets this when it widens a column.
fn widened_from(column: &str) -> String {
    format!("widened_from:{column}")
}

pub(super) fn date_format(table: &Table) -> Option<DateFormat> {
    table.remembered.get(DATE_FORMAT)?.parse().ok()
}

pub(super) fn decimal_mark(table: &Table) -> Option<DecimalMark> {
    table.remembered.get(DECIMAL_MARK)?.parse().ok()
}

/// The type by whose rules a text column that was widened goes on reading its values.
pub(super) fn former_type(table: &Table, column: &str) -> Option<DataType> {
    use DataType::*;
    let name = table.remembered.get(&widened_from(column))?;
    let named = [Int64, UInt64, Float64, Float32, Boolean, Date32]
        .into_iter()
        .find(|t| sql_name(t) == *name);
    let scale =
        name.strip_prefix("DECIMAL(").and_then(|rest| rest.strip_suffix(')')?.split_once(", "));
    named.or_else(|| Some(Decimal128(38, scale?.1.parse().ok()?)))
}

/// What the user says, or else what the table remembers.
pub fn spelling(options: &Options, table: Option<&Table>) -> Spelling {
    let list = |key| serde_json::from_str::<Vec<String>>(table?.remembered.get(key)?).ok();
    let nulls = match options.nulls.clone().or_else(|| list(NULLS_GIVEN)) {
        Some(words) => Nulls { words, given: true },
        None => Nulls { words: list(NULLS_SHOWN).unwrap_or_default(), given: false },
    };
    Spelling {
        nulls,
        date_format: options.date_format.clone().or_else(|| date_format(table?)),
        zone: options.timezone.or(table.map(|table| table.timezone)).unwrap_or(Tz::UTC),
    }
}

pub(super) fn keep(
    spelling: &Spelling,
    conventions: &Conventions,
    columns: &[Column],
) -> BTreeMap<String, String> {
    let mut kept = BTreeMap::new();
    let shown = conventions.orders.to_remember().map(DateFormat::Order);
    let date_format = spelling.date_format.clone().or(shown);
    kept.extend(date_format.map(|format| (DATE_FORMAT.into(), format.to_string())));
    kept.extend(
        conventions.marks.to_remember().map(|mark| (DECIMAL_MARK.into(), mark.name().into())),
    );
    let Nulls { words, given } = &spelling.nulls;
    if *given || !words.is_empty() {
        let key = if *given { NULLS_GIVEN } else { NULLS_SHOWN };
        kept.insert(key.into(), serde_json::Value::from(words.clone()).to_string());
    }
    // A column that is text only for want of values must not split 17850.0 from 17850 later.
    for column in columns.iter().filter(|column| column.basis == Basis::Unseen) {
        kept.insert(widened_from(&column.name), sql_name(&DataType::Int64));
    }
    kept
}
