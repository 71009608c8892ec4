//! Writes, and clusters whose parts come, go and fail.

mod admission;
mod coordinators;
mod corrections;
mod faults;
mod interleavings;
mod statements;
mod storage;
mod system;
mod upkeep;
mod workers;
mod writes;

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use headcount_client::ClientError;
use headcount_integration_tests::{Fleet, Layout, OpenLoad, Wired, wait_until};
use headcount_proto::v1::{LoadResponse, LoadStart};

/// Enough rows for a load to send a part before it ends.
const PART_ROWS: i64 = 250_000;
const COUNTS: &str = "SELECT count(*), count(DISTINCT id), count(DISTINCT tag) FROM t";

fn lone(workers: usize) -> Fleet {
    Fleet::start(Layout { coordinators: 1, workers, ..Layout::default() })
}

/// A row for each number, whose `id` is its own and whose `tag` is one of a thousand.
fn numbered(numbers: Range<i64>) -> RecordBatch {
    rows_of(numbers.map(|number| (format!("id{number}"), format!("tag{}", number % 1000), number)))
}

fn rows_of(rows: impl Iterator<Item = (String, String, i64)> + Clone) -> RecordBatch {
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(StringArray::from_iter_values(rows.clone().map(|row| row.0)))),
        ("tag", Arc::new(StringArray::from_iter_values(rows.clone().map(|row| row.1)))),
        ("n", Arc::new(Int64Array::from_iter_values(rows.map(|row| row.2)))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// The start of a load into `t`.
fn into_t(token: Option<&str>) -> LoadStart {
    let (key, token) = (Some("id".into()), token.map(Into::into));
    LoadStart { table: "t".into(), key, shards: Some(8), token, ..LoadStart::default() }
}

fn try_load(node: &Wired, numbers: Range<i64>) -> Result<LoadResponse, ClientError> {
    OpenLoad::start(&node.url(), into_t(None), &numbered(numbers)).finish("")
}

#[track_caller]
fn load(node: &Wired, numbers: Range<i64>) {
    try_load(node, numbers).unwrap();
}

/// Starts a load of more than one part, and waits until the first part's values are committed.
fn half_done_load(node: &Wired, token: Option<&str>, numbers: Range<i64>) -> OpenLoad {
    let stored_bytes = || node.status().unwrap().tables[0].stored_bytes;
    let before = stored_bytes();
    let load = OpenLoad::start(&node.url(), into_t(token), &numbered(numbers));
    wait_until("the first part's values are committed", || stored_bytes() > before);
    load
}

/// Stops a scope's threads even if the test panics.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Asks `sql` again and again during `events`, and requires `expected` every time.
fn under_queries<T>(node: &Wired, sql: &str, expected: &str, events: impl FnOnce() -> T) -> T {
    let (stop, answers) = (AtomicBool::new(false), AtomicU64::new(0));
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        let ask = || {
            while !stop.load(Ordering::Relaxed) {
                assert_eq!(node.sql(sql), expected);
                answers.fetch_add(1, Ordering::Relaxed);
            }
        };
        let readers = [scope.spawn(ask), scope.spawn(ask)];
        let wait_for_answers = || {
            let enough = answers.load(Ordering::Relaxed) + 6;
            wait_until("queries are answered", || {
                assert!(!readers.iter().any(|it| it.is_finished()), "a query failed");
                answers.load(Ordering::Relaxed) >= enough
            });
        };
        wait_for_answers();
        let result = events();
        wait_for_answers();
        result
    })
}
