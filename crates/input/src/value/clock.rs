//! Times of day, offsets and zones.

use chrono::{DateTime, NaiveDate, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;

use super::number::split_digits;

const DAY_SECONDS: i64 = 86_400;

/// A date as it was written, with any time and offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Since 1970.
    pub days: i32,
    pub clock: Option<Clock>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock {
    pub seconds: u32,
    pub nanos: u32,
    /// In seconds east of UTC.
    pub offset: Option<i32>,
}

impl Moment {
    pub(super) fn new(date: NaiveDate, clock: Option<Clock>) -> Self {
        Self { days: date.to_epoch_days(), clock }
    }

    /// `date`, at the time that the `rest` of its text gives.
    pub(super) fn with_rest(date: NaiveDate, rest: &str) -> Option<Self> {
        if rest.is_empty() {
            return Some(Self::new(date, None));
        }
        let time = ["T", " at ", " ", ", ", ":"].iter().find_map(|gap| rest.strip_prefix(gap))?;
        Some(Self::new(date, Some(Clock::parse(time.trim_ascii_start())?)))
    }

    pub(super) fn from_nanos(since_1970: i128, offset: Option<i32>) -> Option<Self> {
        let seconds = i64::try_from(since_1970.div_euclid(1_000_000_000)).ok()?;
        let date = DateTime::from_timestamp(seconds, 0)?.date_naive();
        let nanos = since_1970.rem_euclid(1_000_000_000) as u32;
        let seconds = seconds.rem_euclid(DAY_SECONDS) as u32;
        Some(Self::new(date, Some(Clock { seconds, nanos, offset })))
    }

    pub fn has_nanos(&self) -> bool {
        self.clock.is_some_and(|clock| clock.nanos % 1000 != 0)
    }

    pub fn is_midnight(&self) -> bool {
        self.clock.is_none_or(|clock| clock.seconds == 0 && clock.nanos == 0)
    }

    /// The instant, in units of which a second has `PER_SECOND`.
    #[inline]
    pub fn instant<const PER_SECOND: u32>(&self, zone: Tz) -> Option<i64> {
        let clock = self.clock.unwrap_or_default();
        let written = i64::from(self.days) * DAY_SECONDS + i64::from(clock.seconds);
        let seconds = match clock.offset {
            Some(offset) => written - i64::from(offset),
            None => instant_of_local(written, zone)?,
        };
        let fraction = clock.nanos / (1_000_000_000 / PER_SECOND);
        seconds.checked_mul(PER_SECOND.into())?.checked_add(fraction.into())
    }
}

/// The instant at which the clocks of `zone` show `seconds`. A time that they show twice is the
/// earlier one, and one that they skip is read by the offset before the change.
#[inline]
pub fn instant_of_local(seconds: i64, zone: Tz) -> Option<i64> {
    if zone == Tz::UTC {
        return Some(seconds);
    }
    let local = DateTime::from_timestamp(seconds, 0)?.naive_utc();
    let offset = match zone.offset_from_local_datetime(&local).earliest() {
        Some(offset) => offset,
        None => zone.offset_from_utc_datetime(&local.checked_sub_signed(TimeDelta::days(1))?),
    };
    Some(seconds - i64::from(offset.fix().local_minus_utc()))
}

impl Clock {
    /// Such as `08:26`, `8:26:00.5 PM`, `3 pm` or `082600+01:00`.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, mut rest) = split_digits(text);
        let (mut hour, mut minute, mut second) = (small(first), None, None);
        if first.len() == 6 {
            (hour, minute, second) = (small(&first[..2]), small(&first[2..4]), small(&first[4..]));
        } else if let Some((value, after)) = after_colon(rest) {
            (minute, rest) = (Some(value), after);
            if let Some((value, after)) = after_colon(rest) {
                (second, rest) = (Some(value), after);
            }
        }
        let mut hour = hour?;

        let mut nanos = 0;
        if let (Some(_), [b'.' | b',', ..]) = (second, rest.as_bytes()) {
            let fraction;
            (fraction, rest) = split_digits(&rest[1..]);
            let kept = &fraction[..fraction.len().min(9)];
            nanos = kept.parse::<u32>().ok()? * 10u32.pow(9 - kept.len() as u32);
        }
        if let Some((afternoon, after)) = half_of_day(rest) {
            hour =
                (1..=12).contains(&hour).then_some(hour % 12 + if afternoon { 12 } else { 0 })?;
            (minute, rest) = (minute.or(Some(0)), after);
        }
        let (minute, second) = (minute?, second.unwrap_or(0));
        if hour > 23 || minute > 59 || second > 60 {
            return None;
        }
        let offset = if rest.is_empty() { None } else { Some(offset(rest.trim_ascii_start())?) };
        // A leap second belongs to the minute that it ends.
        Some(Self { seconds: hour * 3600 + minute * 60 + second.min(59), nanos, offset })
    }
}

/// A number of one or two digits.
#[inline]
pub(super) fn small(digits: &str) -> Option<u32> {
    match *digits.as_bytes() {
        [ones @ b'0'..=b'9'] => Some(u32::from(ones - b'0')),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => {
            Some(u32::from((tens - b'0') * 10 + ones - b'0'))
        }
        _ => None,
    }
}

#[inline]
fn after_colon(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.strip_prefix(':')?.split_at_checked(2)?;
    Some((small(digits)?, rest))
}

/// Whether `text` starts with PM or with AM, and what follows.
fn half_of_day(text: &str) -> Option<(bool, &str)> {
    if text.len() < 2 {
        return None;
    }
    let text = text.trim_start();
    [("am", false), ("pm", true), ("a.m.", false), ("p.m.", true)].into_iter().find_map(
        |(word, afternoon)| {
            let (start, rest) = text.split_at_checked(word.len())?;
            start.eq_ignore_ascii_case(word).then_some((afternoon, rest))
        },
    )
}

fn offset(text: &str) -> Option<i32> {
    if matches!(text, "Z" | "z" | "UTC" | "GMT") {
        return Some(0);
    }
    let text = ["UTC", "GMT"].iter().find_map(|name| text.strip_prefix(name)).unwrap_or(text);
    let (digits, rest) = split_digits(text.strip_prefix(['+', '-'])?);
    let (hours, minutes, rest) = match after_colon(rest) {
        Some((minutes, rest)) => (small(digits)?, minutes, rest),
        None if digits.len() == 4 => (small(&digits[..2])?, small(&digits[2..])?, rest),
        None => (small(digits)?, 0, rest),
    };
    // Go prints the zone's abbreviation after the offset.
    let only_a_name = rest.trim_ascii_start().bytes().all(|byte| byte.is_ascii_uppercase());
    let size =
        (only_a_name && hours < 24 && minutes < 60).then_some(hours * 3600 + minutes * 60)?;
    Some(if text.starts_with('-') { -(size as i32) } else { size as i32 })
}
