//! Streams of rows in, and changes out.

mod appending;
mod commands;
mod faults;
mod watching;

use std::{pin::Pin, sync::Arc, time::Duration};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use headcount_client::{Client, ClientError, Event, text::formatters};
use headcount_integration_tests::*;
use tokio_stream::{Stream, StreamExt};

const CREATE: &str = "CREATE TABLE t (id TEXT, country TEXT, cents BIGINT) WITH (key = 'id')";

fn cluster_with_table(workers: usize) -> Cluster {
    let cluster = Cluster::start(workers);
    cluster.sql(CREATE);
    cluster
}

type Visit = (String, String, i64);

fn batch(visits: &[Visit]) -> RecordBatch {
    let texts = |part: fn(&Visit) -> &String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(visits.iter().map(part)))
    };
    let cents = Arc::new(Int64Array::from_iter_values(visits.iter().map(|visit| visit.2)));
    let columns = [("id", texts(|it| &it.0)), ("country", texts(|it| &it.1)), ("cents", cents)];
    RecordBatch::try_from_iter(columns).unwrap()
}

async fn run(client: &Client, sql: &str) {
    rows(client, sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
}

fn cells(batch: &RecordBatch) -> Vec<Vec<String>> {
    let columns = formatters(batch, "NULL").unwrap();
    let row = |row| columns.iter().map(|column| column.value(row).to_string()).collect();
    (0..batch.num_rows()).map(row).collect()
}

/// Rows with commas between their values, and semicolons between them.
fn text(rows: &[Vec<String>]) -> String {
    rows.iter().map(|row| row.join(",")).collect::<Vec<_>>().join("; ")
}

/// Replays a watch's events, as `docs/live.md` says to.
struct Watcher {
    events: Pin<Box<dyn Stream<Item = Result<Event, ClientError>> + Send>>,
    rows: Vec<Vec<String>>,
    version: u64,
}

impl Watcher {
    /// Returns once the snapshot is in.
    async fn start(client: &Client, sql: &str) -> Self {
        let mut watcher = Self { events: Box::pin(client.watch(sql)), rows: vec![], version: 0 };
        assert!(watcher.next().await.is_snapshot);
        watcher
    }

    async fn try_next(&mut self) -> Result<Event, ClientError> {
        let next = tokio::time::timeout(Duration::from_secs(120), self.events.next()).await;
        let event = next.expect("an event comes").expect("a watch ends only with an error")?;
        assert!(event.version >= self.version, "it went back in version");
        self.version = event.version;
        if event.is_snapshot {
            self.rows.clear();
        }
        for gone in cells(&event.deletes) {
            let place = self.rows.iter().position(|row| *row == gone);
            self.rows.remove(place.expect("a deleted row was there"));
        }
        let upserts = cells(&event.upserts);
        if event.key.len() < event.upserts.num_columns() {
            let same = |a: &[String], b: &[String]| event.key.iter().all(|&it| a[it] == b[it]);
            assert!(upserts.iter().all(|row| !self.rows.contains(row)), "a row did not change");
            self.rows.retain(|row| !upserts.iter().any(|new| same(row, new)));
        }
        for (row, &position) in upserts.into_iter().zip(&event.positions) {
            self.rows.insert(position as usize, row);
        }
        Ok(event)
    }

    async fn next(&mut self) -> Event {
        self.try_next().await.unwrap()
    }

    /// The answer after the next event.
    async fn answer(&mut self) -> String {
        self.next().await;
        text(&self.rows)
    }

    async fn until(&mut self, answer: &str) {
        while text(&self.rows) != answer {
            self.next().await;
        }
    }
}
