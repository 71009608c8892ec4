//! Made-up web traffic for the demo.

use std::{f64::consts::TAU, ops::Range, sync::Arc, time::SystemTime};

use arrow::array::{
    ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use rand::{RngExt, SeedableRng, rngs::SmallRng};

pub const DAYS: u64 = 14;
/// 2026-03-01T00:00:00Z.
const START_MICROS: i64 = 1_772_323_200_000_000;
const DAY_MICROS: i64 = 86_400_000_000;
const ROWS_PER_VISITOR: u64 = 10;
const COUNTRIES: [&str; 8] = ["US", "IN", "BR", "DE", "JP", "NG", "FR", "NZ"];
const CHANNELS: [&str; 4] = ["search", "direct", "social", "email"];

/// Page views spread over [`DAYS`], in order of time.
#[derive(Clone, Copy)]
pub struct Visits {
    pub total: u64,
    start_micros: i64,
    /// The share of the time that has passed, given the share of the rows.
    pace: fn(f64) -> f64,
}

impl Visits {
    pub fn in_march(total: u64) -> Self {
        Self { total, start_micros: START_MICROS, pace: |share| share }
    }

    /// Traffic that grows, in two waves.
    pub fn until_now(total: u64) -> Self {
        let pace = |share: f64| share.powf(0.7) + (share * 2.0 * TAU).sin() / 60.0;
        Self { total, start_micros: now() - DAYS as i64 * DAY_MICROS, pace }
    }

    pub fn batch(self, rows: Range<u64>) -> RecordBatch {
        let passed = |row| (self.pace)(row as f64 / self.total as f64) * DAYS as f64;
        batch(rows, self.total, |row| self.start_micros + (passed(row) * DAY_MICROS as f64) as i64)
    }
}

/// In microseconds since 1970.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

/// The rows numbered `rows` out of `total`.
pub fn batch(rows: Range<u64>, total: u64, time_of: impl Fn(u64) -> i64) -> RecordBatch {
    let mut rng = SmallRng::seed_from_u64(rows.start);
    // Squaring makes low numbers common, as a few visitors and countries are.
    let mut skewed = |below: u64| (rng.random::<f64>().powi(2) * below as f64) as u64;
    let people: Vec<_> = rows.clone().map(|_| skewed(total.div_ceil(ROWS_PER_VISITOR))).collect();
    let scrambled = || people.iter().map(|person| (person + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));

    let times = rows.map(time_of);
    let visitors = people.iter().map(|person| format!("visitor-{person}@example.com"));
    let countries = scrambled().map(|id| COUNTRIES[((id >> 56).pow(2) >> 13) as usize]);
    let channels = people.iter().map(|_| CHANNELS[skewed(CHANNELS.len() as u64) as usize]);
    let channels = StringArray::from_iter_values(channels);
    let cents = people.iter().map(|_| (skewed(100) > 90).then(|| 500 + skewed(20_000) as i32));

    let columns: [(&str, ArrayRef); 6] = [
        ("ts", Arc::new(TimestampMicrosecondArray::from_iter_values(times).with_timezone("UTC"))),
        ("visitor", Arc::new(StringArray::from_iter_values(visitors))),
        ("device_id", Arc::new(Int64Array::from_iter_values(scrambled().map(|id| id as i64)))),
        ("country", Arc::new(StringArray::from_iter_values(countries))),
        ("channel", Arc::new(channels)),
        ("cents", Arc::new(Int32Array::from_iter(cents))),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, values)| (name, values, true)))
        .expect("the columns have one length")
}
