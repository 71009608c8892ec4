//! Removing the rows that have outlived their table's retention, and the values they leave behind.

use std::{fmt, str::FromStr, time::Duration};

use arrow::{
    array::timezone::Tz,
    datatypes::{DataType, Date32Type, TimeUnit},
};
use chrono::{DateTime, Days, DurationRound, Months, TimeDelta, Utc};
use headcount_catalog::{Correction, Edit, Table, TableId, Version};
use headcount_segment::Storage;
use tokio::time::timeout;
use tonic::Status;

use crate::{
    coordinator::Coordinator,
    correct::{Pass, Removal, Selection, Sweep, table_in},
};

/// The dictionaries are swept once the rows removed are this share of those that remain.
const SWEEP_AFTER_ONE_IN: u64 = 16;
/// New loads wait while a sweep waits for running ones, so it soon gives up until next time.
const WAIT_FOR_LOADS: Duration = Duration::from_millis(250);
const UNITS: [&str; 7] = ["second", "minute", "hour", "day", "week", "month", "year"];
const LONGEST: u32 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Retention {
    count: u32,
    unit: &'static str,
}

impl FromStr for Retention {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        let lower = text.to_lowercase();
        let parsed = lower.trim().split_once(' ').and_then(|(count, unit)| {
            let unit = unit.trim().strip_suffix('s').unwrap_or(unit.trim());
            let count = count.parse().ok().filter(|count| (1..=LONGEST).contains(count))?;
            Some(Self { count, unit: UNITS.into_iter().find(|known| *known == unit)? })
        });
        parsed.ok_or_else(|| {
            Status::invalid_argument(format!(
                "a retention is 1 to {LONGEST} seconds, minutes, hours, days, weeks, months or \
                 years, such as '90 days'"
            ))
        })
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}{}", self.count, self.unit, if self.count == 1 { "" } else { "s" })
    }
}

impl Retention {
    pub fn edit(self, table: &Table) -> Result<Edit, Status> {
        if table.time.is_none() {
            let message = format!("{} has no time column, so its rows have no age", table.name);
            return Err(Status::failed_precondition(message));
        }
        Ok(Correction::SetRetention(Some(self.to_string())).to(table.id))
    }

    /// Rows before this have expired. It moves a whole unit at a time, and a day for longer units,
    /// so that whole segments go.
    fn cutoff(self, now: DateTime<Tz>) -> Option<DateTime<Tz>> {
        let (count, today) = (self.count, now.date_naive());
        let short = |unit| now.checked_sub_signed(unit * count as i32)?.duration_trunc(unit).ok();
        let day = match self.unit {
            "second" => return short(TimeDelta::seconds(1)),
            "minute" => return short(TimeDelta::minutes(1)),
            "hour" => return short(TimeDelta::hours(1)),
            "day" => today.checked_sub_days(Days::new(count.into())),
            "week" => today.checked_sub_days(Days::new(u64::from(count) * 7)),
            "month" => today.checked_sub_months(Months::new(count)),
            _ => today.checked_sub_months(Months::new(count * 12)),
        }?;
        // Some zones skip midnight when their clocks change.
        let at = |hour| day.and_hms_opt(hour, 0, 0)?.and_local_timezone(now.timezone()).earliest();
        at(0).or_else(|| at(1))
    }
}

/// The condition that the table's expired rows meet, if its layouts show that it has any.
fn expired(table: &Table, now: DateTime<Utc>) -> Option<String> {
    let retention: Retention = table.custody.retention.as_ref()?.parse().ok()?;
    let cutoff = retention.cutoff(now.with_timezone(&table.timezone.parse::<Tz>().ok()?))?;
    let time = table.column(table.time?)?;
    let (stored, literal) = match time.data_type {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            (cutoff.timestamp_nanos_opt()?, cutoff.to_utc().to_rfc3339())
        }
        DataType::Timestamp(..) => (cutoff.timestamp_micros(), cutoff.to_utc().to_rfc3339()),
        _ => {
            let day = cutoff.date_naive();
            (Date32Type::from_naive_date(day).into(), day.to_string())
        }
    };
    let mut ranges = table.segments().filter_map(|it| it.layout.column(time.id)?.range);
    let has_any = ranges.any(|(least, _)| least < stored || time.storage != Some(Storage::Plain));
    has_any.then(|| format!("{} < '{literal}'", crate::query::quoted(&time.name)))
}

/// Deletes the table's expired rows, and gives the version and their number if it had any.
/// The caller holds the table's rewrite lock.
pub(crate) async fn expire(
    coordinator: &Coordinator,
    id: TableId,
) -> Result<Option<(Version, u64)>, Status> {
    let lease = coordinator.leases.hold_head(&coordinator.log);
    let snapshot = coordinator.log.at(lease.version).await?;
    let table = table_in(&snapshot, id)?;
    let Some(condition) = expired(table, Utc::now()) else { return Ok(None) };
    let job = coordinator.jobs.start("retention", &table.name);
    let removed = async {
        let selection = Selection::parse(&table.name, &condition)?;
        let removal = Some(Removal::new(coordinator, &snapshot, &selection).await?);
        let mut pass = Pass { coordinator, job: &job, table: id, removal, sweep: None };
        pass.prepare().await?;
        let (snapshot, rows) = pass.commit(|_, _| Ok(Vec::new())).await?;
        job.progress(format!("deleted {rows} rows"));
        Ok(Some((snapshot.version, rows)))
    };
    let outcome = removed.await;
    job.finish(outcome)
}

/// Expires and sweeps every table that needs it. One table's failure does not stop the rest.
pub(super) async fn round(coordinator: &Coordinator) -> Result<(), Status> {
    let mut outcome = Ok(());
    for table in coordinator.log.head().tables() {
        if expired(table, Utc::now()).is_some() || needs_sweeping(table) {
            let both = async {
                expire(coordinator, table.id).await?;
                sweep(coordinator, table.id).await
            };
            let done = coordinator.writes.unless_claimed(table.id, both).await;
            outcome = outcome.and(done.unwrap_or(Ok(())));
        }
    }
    outcome
}

fn needs_sweeping(table: &Table) -> bool {
    let removed = table.custody.unswept_rows;
    removed > 0 && removed * SWEEP_AFTER_ONE_IN >= table.rows()
}

/// It commits only between loads, since a load that holds a retired code would have to fail.
async fn sweep(coordinator: &Coordinator, id: TableId) -> Result<(), Status> {
    let lease = coordinator.leases.hold_head(&coordinator.log);
    let snapshot = coordinator.log.at(lease.version).await?;
    let table = table_in(&snapshot, id)?;
    let loads = coordinator.writes.name_lock(&table.name);
    if !needs_sweeping(table) || timeout(WAIT_FOR_LOADS, loads.write()).await.is_err() {
        return Ok(());
    }
    let job = coordinator.jobs.start("dictionary sweep", &table.name);
    let swept = async {
        let sweep = Some(Sweep::default());
        let mut pass = Pass { coordinator, job: &job, table: id, removal: None, sweep };
        pass.prepare().await?;
        match timeout(WAIT_FOR_LOADS, loads.write()).await {
            Ok(_no_loads) => drop(pass.commit(|_, _| Ok(Vec::new())).await?),
            Err(_) => job.progress("put off until the table's loads end".into()),
        }
        Ok(())
    };
    let outcome = swept.await;
    job.finish(outcome)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cutoff(retention: &str, now: &str, zone: &str) -> String {
        let now = now.parse::<DateTime<Utc>>().unwrap().with_timezone(&zone.parse::<Tz>().unwrap());
        retention.parse::<Retention>().unwrap().cutoff(now).unwrap().to_utc().to_string()
    }

    #[test]
    fn rows_expire_in_whole_units_of_the_tables_zone() {
        let now = "2026-03-31T22:30:45Z";
        assert_eq!(cutoff("90 seconds", now, "UTC"), "2026-03-31 22:29:15 UTC");
        assert_eq!(cutoff("48 Hours", now, "UTC"), "2026-03-29 22:00:00 UTC");
        assert_eq!(cutoff("1 month", now, "UTC"), "2026-02-28 00:00:00 UTC");
        // It is 1 April in Berlin, and a week earlier its clocks had not yet changed.
        assert_eq!(cutoff("1 week", now, "Europe/Berlin"), "2026-03-24 23:00:00 UTC");
        // Havana has no midnight on 8 March 2026.
        assert_eq!(cutoff("23 days", now, "America/Havana"), "2026-03-08 05:00:00 UTC");
    }

    #[test]
    fn a_retention_needs_a_positive_number_and_a_unit() {
        for text in ["", "90", "0 days", "-1 days", "1.5 days", "90 dayz", "999999999 years"] {
            assert!(text.parse::<Retention>().is_err(), "{text}");
        }
    }
}
