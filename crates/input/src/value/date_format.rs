//! Ways to write a time that the user names, and times written as numbers.

use std::{fmt, str::FromStr};

use chrono::{
    NaiveDate, Timelike,
    format::{Parsed, StrftimeItems, parse_and_remainder},
};

use super::{
    Convention, DateOrder, DecimalMark,
    clock::{Clock, Moment},
    moment,
    number::{Number, split_digits},
};

#[derive(Clone, Debug, PartialEq)]
pub enum DateFormat {
    Order(DateOrder),
    /// As `strftime` takes it.
    Pattern(String),
    EpochSeconds,
    EpochMilliseconds,
    /// Days since the end of 1899, in local time.
    Spreadsheet,
}

const NAMED: [(&str, DateFormat); 5] = [
    ("day-first", DateFormat::Order(DateOrder::DayFirst)),
    ("month-first", DateFormat::Order(DateOrder::MonthFirst)),
    ("epoch-seconds", DateFormat::EpochSeconds),
    ("epoch-milliseconds", DateFormat::EpochMilliseconds),
    ("spreadsheet", DateFormat::Spreadsheet),
];

impl FromStr for DateFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected day-first, month-first, epoch-seconds, \
            epoch-milliseconds, spreadsheet, or a pattern with a year, month and day such as %d/%m/%Y";
        if let Some((_, format)) = NAMED.into_iter().find(|(name, _)| *name == text) {
            return Ok(format);
        }
        let date = NaiveDate::from_ymd_opt(2001, 2, 3).ok_or(EXPECTED)?;
        let mut example = String::new();
        let time = date.and_hms_opt(16, 5, 6).ok_or(EXPECTED)?.and_utc();
        time.format(text).write_to(&mut example).map_err(|_| EXPECTED)?;
        let meant = by_pattern(&example, text).ok_or(EXPECTED)?;
        // A pattern that only settles the order is kept as that order, so that a later file which
        // shows another order is still read.
        let mut orders = DateOrder::BOTH.into_iter();
        Ok(match orders.find(|&order| moment(&example, Some(order)) == Some(meant)) {
            Some(order) if moment(&example, None).is_none() => Self::Order(order),
            _ => Self::Pattern(text.into()),
        })
    }
}

impl fmt::Display for DateFormat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern(pattern) => out.write_str(pattern),
            _ => NAMED.iter().filter(|named| named.1 == *self).try_for_each(|n| out.write_str(n.0)),
        }
    }
}

impl DateFormat {
    /// A time written in words or with separators.
    #[inline]
    pub(crate) fn written(
        format: Option<&Self>,
        text: &str,
        order: Option<DateOrder>,
    ) -> Option<Moment> {
        match format {
            // With no order, a date that misses the pattern cannot be read the other way round.
            Some(Self::Pattern(pattern)) => {
                by_pattern(text, pattern).or_else(|| moment(text, None))
            }
            _ => moment(text, order),
        }
    }

    /// A time written as one number. Without a format, its size must show its unit.
    pub(crate) fn counted(format: Option<&Self>, text: &str) -> Option<Moment> {
        let mut marks = DecimalMark::BOTH.into_iter();
        let number = marks.find_map(|mark| Number::scan(text, mark))?;
        let digits = split_digits(text).0;
        let unit_digits = match (format, digits.len()) {
            (Some(Self::Spreadsheet), _) => {
                let millis = ((number.real()? - 25_569.0) * 86_400_000.0).round() as i64;
                return Moment::from_nanos(i128::from(millis) * 1_000_000, None);
            }
            (Some(Self::EpochSeconds), _) => 9,
            (Some(Self::EpochMilliseconds), _) => 6,
            (_, 8) => return by_pattern(text, "%Y%m%d").filter(|_| is_near_century(text)),
            (_, 14) => return by_pattern(text, "%Y%m%d%H%M%S").filter(|_| is_near_century(text)),
            (_, 9 | 10) => 9,
            (_, 12 | 13) => 6,
            (_, 15 | 16) => 3,
            (_, 18 | 19) => 0,
            _ if text == "0" => 0,
            _ => return None,
        };
        Moment::from_nanos(number.scaled(unit_digits)?, Some(0))
    }
}

fn is_near_century(text: &str) -> bool {
    text.starts_with("19") || text.starts_with("20")
}

/// Whether `text` is a number that counts time: by the user's word, or as it falls in 1990 to 2099.
pub fn is_likely_count(format: Option<&DateFormat>, text: &str) -> bool {
    let is_named = !matches!(format, None | Some(DateFormat::Order(_) | DateFormat::Pattern(_)));
    DateFormat::counted(format, text)
        .is_some_and(|moment| is_named || (7305..47_482).contains(&moment.days))
}

fn by_pattern(text: &str, pattern: &str) -> Option<Moment> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(pattern)).ok()?;
    if parsed.hour_mod_12().is_none() && parsed.timestamp().is_none() {
        return Moment::with_rest(parsed.to_naive_date().ok()?, rest);
    }
    if parsed.minute().is_none() && parsed.timestamp().is_none() {
        parsed.set_minute(0).ok()?;
    }
    let offset = parsed.offset().or(parsed.timestamp().map(|_| 0));
    let time = parsed.to_naive_datetime_with_offset(offset.unwrap_or(0)).ok()?;
    let nanos = time.nanosecond() % 1_000_000_000;
    let clock = Clock { seconds: time.num_seconds_from_midnight(), nanos, offset };
    rest.is_empty().then(|| Moment::new(time.date(), Some(clock)))
}
