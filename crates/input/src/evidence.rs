//! What the values of one column of one file show about its type.
//!
//! Each value rules out the types that could not hold it unchanged, and the column takes the first
//! type left. So a type chosen from the first rows is right for the whole file if every later value
//! fits it, which the load checks anyway.

use arrow::datatypes::{DataType, TimeUnit};
use chrono_tz::Tz;

use crate::value::{
    self, Cell, Convention, DateFormat, DateOrder, DecimalMark, Form, Moment, Spelling,
    USUAL_NULLS,
    number::{self, Number},
};

/// How many values show whether a column that is named like a time is meant to be one.
pub const FIRST_VALUES: usize = 32;

/// A set of types. Those that depend on a convention have a bit for each of its two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fits(u16);

const BOOLEAN: u16 = 1;
const INTEGER: u16 = 1 << 1;
const UNSIGNED: u16 = 1 << 2;
const WHOLE: u16 = 0b11 << 3;
const REAL: u16 = 0b11 << 5;
const DATE: u16 = 0b11 << 7;
const MICROS: u16 = 0b11 << 9;
const NANOS: u16 = 0b11 << 11;
const MEASURES: u16 = WHOLE | REAL;
const TIMES: u16 = DATE | MICROS | NANOS;
/// The bits of the first and of the second convention.
const SIDES: [u16; 2] = [0b01_0101_0101 << 3, 0b10_1010_1010 << 3];

impl Fits {
    pub const ALL: Self = Self(u16::MAX);

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn has_measure(self) -> bool {
        self.0 & MEASURES != 0
    }

    pub fn has_time(self) -> bool {
        self.0 & TIMES != 0
    }

    pub fn without_measures(self) -> Self {
        Self(self.0 & !MEASURES)
    }

    pub fn only_integers(self) -> Self {
        Self(self.0 & (INTEGER | UNSIGNED))
    }

    /// What fits under these conventions, in a form that combines with other files' conventions.
    pub fn under(self, mark: Option<DecimalMark>, order: Option<DateOrder>) -> Self {
        let allowed = (MEASURES & side(mark)) | (TIMES & side(order));
        let pairs = [WHOLE, REAL, DATE, MICROS, NANOS].into_iter();
        let kept: u16 = pairs.filter(|pair| self.0 & allowed & pair != 0).sum();
        Self((self.0 & (BOOLEAN | INTEGER | UNSIGNED)) | kept)
    }

    pub fn narrowest(self, timezone: &str) -> DataType {
        let timestamp = |unit| DataType::Timestamp(unit, Some(timezone.into()));
        match self.0 {
            bits if bits & BOOLEAN != 0 => DataType::Boolean,
            bits if bits & (INTEGER | WHOLE) != 0 => DataType::Int64,
            bits if bits & UNSIGNED != 0 => DataType::UInt64,
            bits if bits & REAL != 0 => DataType::Float64,
            bits if bits & DATE != 0 => DataType::Date32,
            bits if bits & MICROS != 0 => timestamp(TimeUnit::Microsecond),
            bits if bits & NANOS != 0 => timestamp(TimeUnit::Nanosecond),
            _ => DataType::Utf8,
        }
    }
}

fn side<C: Convention>(convention: Option<C>) -> u16 {
    convention.map_or(u16::MAX, |convention| SIDES[usize::from(convention != C::BOTH[0])])
}

fn when(condition: bool, bits: u16) -> u16 {
    if condition { bits } else { 0 }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub line: u64,
    pub value: String,
}

fn keep_first(slot: &mut Option<Example>, line: u64, value: &str) {
    slot.get_or_insert_with(|| Example { line, value: value.chars().take(100).collect() });
}

/// What values show about a convention.
#[derive(Clone, Debug)]
pub struct Clues<C> {
    /// The convention of the first value that could be read only one way.
    pub shown: Option<C>,
    /// The first value that means two different things.
    pub doubt: Option<Example>,
}

impl<C: Convention> Clues<C> {
    const NONE: Self = Self { shown: None, doubt: None };

    fn observe<T: PartialEq>(&mut self, readings: &[Option<T>; 2], line: u64, text: &str) {
        match readings {
            [Some(first), Some(second)] if first != second => {
                keep_first(&mut self.doubt, line, text)
            }
            [Some(_), None] => self.shown = self.shown.or(Some(C::BOTH[0])),
            [None, Some(_)] => self.shown = self.shown.or(Some(C::BOTH[1])),
            _ => {}
        }
    }

    fn merge(&mut self, later: Self) {
        self.shown = self.shown.or(later.shown);
        self.doubt = self.doubt.take().or(later.doubt);
    }
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub fits: Fits,
    /// How many fields were neither empty nor a word for NULL.
    pub values: u64,
    /// How many of those were numbers (even with a unit), and times.
    pub numbers: u64,
    pub times: u64,
    /// For each of the first values, whether it could be a row's time. Later rows cannot change this.
    pub first_are_times: Vec<bool>,
    /// Which of [`USUAL_NULLS`] appear.
    pub usual_nulls: [bool; 3],
    pub marks: Clues<DecimalMark>,
    pub orders: Clues<DateOrder>,
    /// The value that left only text.
    pub made_text: Option<Example>,
    pub rounded: Option<Example>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            fits: Fits::ALL,
            values: 0,
            numbers: 0,
            times: 0,
            first_are_times: Vec::new(),
            usual_nulls: [false; 3],
            marks: Clues::NONE,
            orders: Clues::NONE,
            made_text: None,
            rounded: None,
        }
    }
}

impl Evidence {
    /// Takes in cells with their lines. Numbers are tried as times only if `could_be_time`.
    pub fn observe<'a>(
        &mut self,
        cells: impl Iterator<Item = (Cell<'a>, u64)>,
        spelling: &Spelling,
        could_be_time: bool,
    ) {
        for (cell, line) in cells {
            let cell = Cell { text: cell.text.trim_ascii(), ..cell };
            if cell.text.is_empty() || (spelling.nulls.given && spelling.nulls.contain(cell, true))
            {
                continue;
            }
            if cell.form == Form::Bare
                && !spelling.nulls.given
                && let Some(word) = USUAL_NULLS.iter().position(|word| *word == cell.text)
            {
                self.usual_nulls[word] = true;
                continue;
            }
            let as_number = if cell.form == Form::String { 0 } else { self.as_number(cell, line) };
            let has_pattern = matches!(spelling.date_format, Some(DateFormat::Pattern(_)));
            let try_time = as_number == 0 || (has_pattern && could_be_time);
            let as_time = if try_time { self.as_time(cell.text, line, spelling) } else { 0 };
            self.values += 1;
            self.numbers +=
                u64::from(as_number != 0 || (as_time == 0 && number::has_unit(cell.text)));
            self.times += u64::from(as_time != 0);
            if could_be_time && self.first_are_times.len() < FIRST_VALUES {
                self.first_are_times.push(
                    as_time != 0
                        || value::is_likely_count(spelling.date_format.as_ref(), cell.text),
                );
            }
            self.fits.0 &= if as_time != 0 { as_time } else { as_number };
            if self.fits.0 == 0 {
                keep_first(&mut self.made_text, line, cell.text);
            }
        }
    }

    fn as_number(&mut self, Cell { text, form }: Cell, line: u64) -> u16 {
        if let Some(value) = number::integer(text) {
            // A fraction of zeros is a measure only under its own mark.
            let mark = number::mark_of_integer(text).filter(|_| form != Form::Literal);
            self.marks.shown = self.marks.shown.or(mark);
            return when(i64::try_from(value).is_ok(), INTEGER | WHOLE)
                | when(value >= 0, UNSIGNED)
                | when(value.abs() <= 1 << 53, REAL & side(mark));
        }
        if value::boolean(text).is_some() {
            return BOOLEAN;
        }
        if number::non_finite(text).is_some() {
            return REAL;
        }
        if number::is_rounded(text) {
            keep_first(&mut self.rounded, line, text);
        }
        let numbers = DecimalMark::BOTH.map(|mark| match form {
            Form::Literal => Number::scan(text, DecimalMark::Point),
            _ => Number::scan(text, mark).filter(|number| !number.could_be_id()),
        });
        let reals = numbers.map(|number| number?.real());
        let wholes = numbers.map(|number| number?.whole());
        let either = [0, 1].map(|side| reals[side].or(wholes[side].map(|whole| whole as f64)));
        self.marks.observe(&either, line, text);
        let fits =
            |side: usize| when(wholes[side].is_some(), WHOLE) | when(reals[side].is_some(), REAL);
        (fits(0) & SIDES[0]) | (fits(1) & SIDES[1])
    }

    fn as_time(&mut self, text: &str, line: u64, spelling: &Spelling) -> u16 {
        let format = spelling.date_format.as_ref();
        let moments = DateOrder::BOTH.map(|order| DateFormat::written(format, text, Some(order)));
        self.orders.observe(&moments, line, text);
        let fits = |moment: Moment| {
            when(moment.clock.is_none(), DATE)
                | when(!moment.has_nanos(), MICROS)
                | when(moment.instant::<1_000_000_000>(Tz::UTC).is_some(), NANOS)
        };
        (moments[0].map_or(0, fits) & SIDES[0]) | (moments[1].map_or(0, fits) & SIDES[1])
    }

    /// Takes in the evidence of the rows that follow.
    pub fn merge(&mut self, later: Self) {
        self.fits = self.fits.and(later.fits);
        self.values += later.values;
        self.numbers += later.numbers;
        self.times += later.times;
        self.first_are_times.extend(later.first_are_times);
        self.first_are_times.truncate(FIRST_VALUES);
        self.usual_nulls = [0, 1, 2].map(|word| self.usual_nulls[word] || later.usual_nulls[word]);
        self.marks.merge(later.marks);
        self.orders.merge(later.orders);
        self.made_text = self.made_text.take().or(later.made_text);
        self.rounded = self.rounded.take().or(later.rounded);
    }
}
