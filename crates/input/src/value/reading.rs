//! How the fields of one column of one file are read.

use std::sync::Arc;

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use headcount_segment::sql_name;

use super::{
    Cell, Convention, DateFormat, DateOrder, DecimalMark, Form, Moment, Nulls, USUAL_NULLS,
    number::{self, Number},
};
use crate::{error::excerpt, notes::sql_identifier};

/// What is the same for every column of a load.
#[derive(Clone, Debug)]
pub struct Spelling {
    pub nulls: Nulls,
    pub date_format: Option<DateFormat>,
    /// The zone of times that have no offset.
    pub zone: Tz,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Key,
    /// Named like an ID, so never read as a measure.
    Id,
    Time,
    Other,
}

/// Where a column's type came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// From the values seen. Only what would have given the same type fits.
    Inferred,
    /// No value was seen, so none fits.
    Unseen,
    /// From the table, or from a file that has types.
    Declared,
    /// Text that was once this type, whose values keep the spelling that they were given then.
    Widened(DataType),
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub data_type: DataType,
    pub basis: Basis,
    pub role: Role,
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
    /// The file quotes all of its text, so quotes do not tell text from NULL.
    pub always_quoted: bool,
    /// Some rows of the load have not been surveyed.
    pub is_provisional: bool,
    pub spelling: Arc<Spelling>,
}

impl Role {
    pub fn is_id(self) -> bool {
        matches!(self, Self::Key | Self::Id)
    }
}

impl Reading {
    fn is_inferred(&self) -> bool {
        self.basis == Basis::Inferred
    }

    /// The text of `cell`, if it may be taken for a number or a boolean.
    #[inline]
    fn untyped<'a>(&self, cell: Cell<'a>) -> Option<&'a str> {
        (cell.form != Form::String || !self.is_inferred()).then_some(cell.text)
    }

    pub(super) fn boolean(&self, cell: Cell) -> Option<bool> {
        let text = self.untyped(cell)?;
        super::boolean(text).or_else(|| match text.to_ascii_lowercase().as_str() {
            _ if self.basis != Basis::Declared => None,
            "1" | "t" | "y" | "yes" => Some(true),
            "0" | "f" | "n" | "no" => Some(false),
            _ => None,
        })
    }

    #[inline(always)]
    pub(super) fn integer(&self, cell: Cell) -> Option<i128> {
        let Some(value) = number::integer(self.untyped(cell)?) else {
            return self.whole_measure(cell);
        };
        // `3,0` is 3 either way, but it shows a mark by which other values may have to be read.
        let is_news = |mark| {
            self.is_provisional
                && self.mark != Some(mark)
                && cell.form != Form::Literal
                && self.data_type.is_integer()
        };
        (!number::mark_of_integer(cell.text).is_some_and(is_news)).then_some(value)
    }

    fn whole_measure(&self, cell: Cell) -> Option<i128> {
        let is_measure = !self.role.is_id() && self.data_type != DataType::UInt64;
        is_measure.then(|| self.number(cell, Number::whole))?.map(i128::from)
    }

    pub(super) fn real(&self, cell: Cell) -> Option<f64> {
        self.number(cell, Number::real).or_else(|| number::non_finite(self.untyped(cell)?))
    }

    pub(super) fn number<'a, T: PartialEq>(
        &self,
        cell: Cell<'a>,
        read: impl Fn(&Number<'a>) -> Option<T>,
    ) -> Option<T> {
        let text = self.untyped(cell)?;
        if matches!(cell.form, Form::Literal | Form::String) {
            return read(
                &Number::scan(text, DecimalMark::Point)
                    .filter(|number| cell.form == Form::Literal || !number.could_be_id())?,
            );
        }
        // Only a column that is known to hold fractions takes `+5` and `1e3` for numbers.
        let any_spelling = self.basis == Basis::Declared && !self.data_type.is_integer();
        DecimalMark::read(self.mark, |mark| {
            read(&Number::scan(text, mark).filter(|number| any_spelling || !number.could_be_id())?)
        })
    }

    #[inline]
    pub(super) fn moment(&self, cell: Cell) -> Option<Moment> {
        let format = self.spelling.date_format.as_ref();
        DateFormat::written(format, cell.text, self.order).or_else(|| {
            (self.basis == Basis::Declared).then(|| DateFormat::counted(format, cell.text))?
        })
    }

    pub(super) fn date(&self, cell: Cell) -> Option<i32> {
        let moment = self.moment(cell)?;
        let fits = moment.clock.is_none() || (!self.is_inferred() && moment.is_midnight());
        fits.then_some(moment.days)
    }

    pub(super) fn micros(&self, cell: Cell) -> Option<i64> {
        let moment =
            self.moment(cell).filter(|moment| !moment.has_nanos() || !self.is_inferred())?;
        moment.instant::<1_000_000>(self.spelling.zone)
    }

    /// Why `cell` does not fit, and what to do about it.
    pub fn explain(&self, cell: Cell, table: &str, column: &str) -> String {
        let (value, type_name) = (excerpt(cell.text), sql_name(&self.data_type));
        if self.role == Role::Key && number::is_rounded(cell.text) {
            return format!(
                "{value} is an ID that a spreadsheet has rounded, so different IDs may have become \
                 one; export the file again with this column formatted as text"
            );
        }
        let mut ways = Vec::new();
        if USUAL_NULLS.contains(&cell.text) || !cell.text.contains(|c: char| c.is_ascii_digit()) {
            ways.push("if it means NULL, name it with --null".into());
        } else if self.data_type.is_temporal() {
            ways.push("if it is a time, name its form with --date-format".into());
        }
        if self.role != Role::Time {
            let is_fraction = self.data_type == DataType::Int64
                && !self.role.is_id()
                && self.number(cell, Number::real).is_some();
            let alter = |wider| {
                let (table, column) = (sql_identifier(table), sql_identifier(column));
                format!("ALTER TABLE {table} ALTER COLUMN {column} TYPE {wider}")
            };
            ways.extend(
                is_fraction.then(|| format!("to hold fractions, run: {}", alter("DOUBLE"))),
            );
            ways.push(format!("to hold any value, run: {}", alter("TEXT")));
        }
        format!("{value} is not a {type_name}; {}", ways.join("; "))
    }
}
