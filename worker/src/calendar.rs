//! Decides where in time a table's rows are cut into segments.

use std::{collections::BTreeMap, ops::Range};

use arrow::{
    array::{Int64Array, timezone::Tz},
    datatypes::{DataType, TimeUnit},
};
use chrono::{DateTime, Offset, TimeZone};
use headcount_catalog::Table;

/// A day with this many rows in each shard has its own segments. Smaller days share.
const DAY_ROWS_PER_SHARD: usize = 1 << 12;
const DAY_SECONDS: i64 = 86_400;

/// Counts rows by day, in the zone of their column.
pub(crate) struct Calendar {
    /// The column's units in a second, or `None` if it counts days.
    per_second: Option<i64>,
    zone: Option<Tz>,
    /// Each day's end and rows, by its start.
    days: BTreeMap<i64, (i64, usize)>,
}

impl Calendar {
    /// `None` if the table has no time column.
    pub fn of(table: &Table) -> Option<Self> {
        Self::new(&table.column(table.time?)?.data_type)
    }

    fn new(data_type: &DataType) -> Option<Self> {
        let (per_second, zone) = match data_type {
            DataType::Date32 => (None, &None),
            DataType::Timestamp(TimeUnit::Nanosecond, zone) => (Some(1_000_000_000), zone),
            DataType::Timestamp(_, zone) => (Some(1_000_000), zone),
            _ => return None,
        };
        Some(Self {
            per_second,
            zone: zone.as_ref().and_then(|zone| zone.parse().ok()),
            days: BTreeMap::new(),
        })
    }

    pub fn count(&mut self, times: &Int64Array) {
        let (mut day, mut rows) = (0..0, 0);
        for time in times.iter().flatten() {
            if !day.contains(&time) {
                self.add(day, std::mem::take(&mut rows));
                day = self.day_of(time);
            }
            rows += 1;
        }
        self.add(day, rows);
    }

    fn add(&mut self, day: Range<i64>, rows: usize) {
        if rows > 0 {
            self.days.entry(day.start).or_insert((day.end, 0)).1 += rows;
        }
    }

    fn day_of(&self, time: i64) -> Range<i64> {
        if let Some((&start, &(end, _))) = self.days.range(..=time).next_back()
            && time < end
        {
            return start..end;
        }
        let Some(per_second) = self.per_second else { return time..time + 1 };
        let offset = |second: i64| {
            let (zone, utc) = (self.zone?, DateTime::from_timestamp(second, 0)?.naive_utc());
            Some(i64::from(zone.offset_from_utc_datetime(&utc).fix().local_minus_utc()))
        };
        let second = time.div_euclid(per_second);
        let now = offset(second).unwrap_or(0);
        let midnight = (second + now).div_euclid(DAY_SECONDS) * DAY_SECONDS;
        let in_utc =
            |local: i64| (local - offset(local - now).unwrap_or(0)).saturating_mul(per_second);
        in_utc(midnight).min(time)..in_utc(midnight + DAY_SECONDS).max(time.saturating_add(1))
    }

    /// The times at which a new segment starts, for the rows counted in `shards` shards.
    pub fn cuts(&self, shards: usize) -> Vec<i64> {
        let large = DAY_ROWS_PER_SHARD * shards;
        let (mut cuts, mut gathered) = (Vec::new(), 0);
        for (&start, &(_, rows)) in &self.days {
            if gathered >= large || gathered > 0 && rows >= large {
                cuts.push(start);
                gathered = 0;
            }
            gathered += rows;
        }
        cuts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000_000;

    fn cuts(zone: &str, hours_and_rows: &[(i64, usize)]) -> Vec<i64> {
        let data_type = DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into()));
        let mut calendar = Calendar::new(&data_type).unwrap();
        calendar.count(
            &hours_and_rows.iter().flat_map(|&(hour, rows)| vec![hour * HOUR; rows]).collect(),
        );
        calendar.cuts(1).into_iter().map(|cut| cut / HOUR).collect()
    }

    #[test]
    fn a_large_day_stands_alone_and_starts_at_local_midnight() {
        let rows = [(1, 5), (30, 5000), (50, 5), (75, 5)];
        assert_eq!(cuts("UTC", &rows), [24, 48]);
        assert_eq!(cuts("Asia/Tokyo", &rows), [15, 39]);
    }

    #[test]
    fn small_days_share_a_segment() {
        let days: Vec<_> = (0..1000).map(|day| (day * 24, 8)).collect();
        assert_eq!(cuts("UTC", &days), [512 * 24]);
    }
}
