//! Rows that expire, and the space that comes back.

use std::fs;

use headcount_integration_tests::{Cluster, wait_until};

use super::{EAGER, files_under, traces, write};

const COUNTS: &str = "SELECT count(*), count(DISTINCT id), count(DISTINCT session) FROM t";

/// One-time IDs that compress badly, so that the dictionaries are most of the table.
fn insert(batch: u32, days_ago: u32) -> String {
    format!(
        "INSERT INTO t SELECT 'batch{batch}-' || (n * 2654435761 % 1000003 * 999999937), \
         's{batch}-' || (n / 2 * 2654435761 % 1000003 * 999999937), \
         now() - INTERVAL '{days_ago} days' FROM range(6000) AS r(n)"
    )
}

fn stored_bytes(cluster: &Cluster) -> u64 {
    let objects = files_under(&cluster.sandbox.path("headcount-data/data"));
    objects.iter().filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum()
}

#[test]
fn a_table_of_one_time_ids_stays_the_same_size() {
    let cluster = Cluster::start_with(2, &EAGER);
    let columns = "(id TEXT, session TEXT, ts TIMESTAMP) WITH (time = 'ts', shards = 1)";
    write(&cluster.server, &format!("CREATE TABLE t {columns}"));
    write(&cluster.server, &insert(0, 200));
    let one_batch = stored_bytes(&cluster);
    write(&cluster.server, &insert(1, 10));
    let set = write(&cluster.server, "ALTER TABLE t SET (retention = '90 days')");
    assert_eq!(set.message, "t keeps its rows for 90 days. Deleted 6000 rows");

    for batch in 2..5 {
        write(&cluster.server, &insert(batch, 100));
        wait_until("the late rows expire", || cluster.sql(COUNTS) == "6000,6000,3000");
    }
    wait_until("the space comes back", || stored_bytes(&cluster) < one_batch * 3 / 2);
    let data = cluster.sandbox.path("headcount-data");
    assert!(!traces(&data, b"batch1-").is_empty());

    // Codes now have wide gaps, which scans and compaction must step over.
    write(&cluster.server, "ALTER TABLE t SET (retention = NULL)");
    write(&cluster.server, &insert(0, 200));
    write(&cluster.server, &insert(1, 0));
    assert_eq!(cluster.sql(COUNTS), "18000,12000,6000");
    let by_visits = "SELECT n, count(*), count(DISTINCT left(id, 7)) FROM \
        (SELECT id, count(*) AS n FROM t GROUP BY id) GROUP BY n ORDER BY n";
    assert_eq!(cluster.sql(by_visits), "1,6000,1\n2,6000,1");
}

#[test]
fn a_date_column_expires_by_whole_days_and_rows_with_no_time_stay() {
    let cluster = Cluster::start_with(1, &EAGER);
    let options = "WITH (time = 'day', retention = '1 week')";
    write(&cluster.server, &format!("CREATE TABLE t (id BIGINT, day DATE) {options}"));
    let rows = "(1, current_date - INTERVAL '9 days'), (2, current_date), (3, NULL)";
    write(&cluster.server, &format!("INSERT INTO t VALUES {rows}"));
    wait_until("the old row expires", || cluster.sql("SELECT id FROM t ORDER BY id") == "2\n3");
}
