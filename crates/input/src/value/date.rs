//! Dates as people write them.

use chrono::{Month, NaiveDate, Weekday};

use super::{
    Convention,
    clock::{Moment, small},
    number::split_digits,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl Convention for DateOrder {
    const BOTH: [Self; 2] = [Self::DayFirst, Self::MonthFirst];
}

/// A date, with or without a time. With no `order`, a date that needs one is not read.
#[inline]
pub fn moment(text: &str, order: Option<DateOrder>) -> Option<Moment> {
    match iso_date(text) {
        Some((date, rest)) => Moment::with_rest(date, rest),
        None => DateOrder::read(order, |order| any_moment(text, order)),
    }
}

#[inline]
fn iso_date(text: &str) -> Option<(NaiveDate, &str)> {
    let (month, day, rest) = match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _, ..] => (5..7, 8..10, 10),
        [_, _, _, _, _, _, _, _, b'T', ..] => (4..6, 6..8, 8),
        _ => return None,
    };
    let part = |range| small(text.get(range)?);
    let year = part(0..2)? * 100 + part(2..4)?;
    Some((NaiveDate::from_ymd_opt(year as i32, part(month)?, part(day)?)?, text.get(rest..)?))
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Digits(&'a str),
    Month(u32),
}

fn any_moment(text: &str, order: DateOrder) -> Option<Moment> {
    use Part::{Digits, Month};
    let (first, rest) = part(without_weekday(text))?;
    let (gap, rest) = split_gap(rest);
    let (second, rest) = part(rest)?;
    let (second_gap, rest) = split_gap(rest);
    let (third, rest) = part(rest)?;

    let (year, month, day) = match (first, second, third) {
        // SAS writes 01MAR2026, but 1MAR26 could be any code.
        (_, _, Digits(year)) if gap.is_empty() && year.len() != 4 => return None,
        (Digits(year), Month(month), Digits(day)) if year.len() == 4 => (year, month, day),
        (Digits(day), Month(month), Digits(year)) | (Month(month), Digits(day), Digits(year)) => {
            (year, month, day)
        }
        (Digits(_), Digits(_), Digits(_)) if gap != second_gap => return None,
        (Digits(_), Digits(_), Digits(_)) if !matches!(gap, "/" | "-" | "." | ". ") => return None,
        (Digits(year), Digits(month), Digits(day)) if year.len() == 4 => (year, small(month)?, day),
        (Digits(left), Digits(right), Digits(year)) => {
            // Versions and codes look like 1.2.10 and 10-11-12.
            let padded = gap == "." && left.len() == 2 && right.len() == 2;
            if year.len() == 2 && rest.is_empty() && gap != "/" && !padded {
                return None;
            }
            match order {
                DateOrder::DayFirst => (year, small(right)?, left),
                DateOrder::MonthFirst => (year, small(left)?, right),
            }
        }
        _ => return None,
    };
    let year = match (year.len(), year.parse().ok()?) {
        (4, year @ 1000..) => year,
        // As POSIX reads them.
        (2, year @ 69..) => 1900 + year,
        (2, year) => 2000 + year,
        _ => return None,
    };
    Moment::with_rest(NaiveDate::from_ymd_opt(year, month, small(day)?)?, rest)
}

fn part(text: &str) -> Option<(Part<'_>, &str)> {
    let (digits, rest) = split_digits(text);
    if !digits.is_empty() {
        let ordinal = ["st", "nd", "rd", "th"].iter().find_map(|ending| rest.strip_prefix(ending));
        return Some((Part::Digits(digits), ordinal.unwrap_or(rest)));
    }
    let (word, rest) = split_word(text);
    let month =
        if word.eq_ignore_ascii_case("sept") { Month::September } else { word.parse().ok()? };
    Some((Part::Month(month.number_from_month()), rest))
}

fn without_weekday(text: &str) -> &str {
    let (word, rest) = split_word(text);
    if word.parse::<Weekday>().is_ok() { split_gap(rest).1 } else { text }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count())
}

fn split_gap(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take(2).take_while(|byte| b"/-., ".contains(byte)).count())
}
