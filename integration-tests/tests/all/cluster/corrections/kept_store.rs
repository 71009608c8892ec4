//! A small store with every kind of object, which every later release must open.
//!
//! Until its format is released, `WRITE_KEPT_STORE=1 cargo xtask test kept_store` writes it afresh.

use std::{fs, path::Path};

use headcount_integration_tests::{Cluster, Sandbox, repository};

use super::{files_under, write};

const COLUMNS: &str = "(id TEXT, ts TIMESTAMP, tag TEXT, n BIGINT, wide BIGINT UNSIGNED, \
    rare DOUBLE, flag BOOLEAN, day DATE, price DECIMAL(30, 2), spare TEXT)";
/// The columns' values suit each of the codecs.
const ROWS: &str = "SELECT 'u' || (n % 700), to_timestamp(1772409600 + n * 60), 't' || (n % 3), \
    CASE n % 3 WHEN 0 THEN 1 WHEN 1 THEN 1000 ELSE 77777 END, n * n * 1000000007, \
    CASE WHEN n % 500 = 1 THEN n / 2.0 END, n % 2 = 0, DATE '2026-03-02', n % 5, 'x' \
    FROM range(3000) AS r(n)";
const BY_TAG: &str = "SELECT tag, count(*) AS n, count(DISTINCT id) AS ids FROM t GROUP BY tag";

fn copy(from: &Path, to: &Path) {
    for file in files_under(from).iter().filter(|it| !it.ends_with("server.lock")) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

/// The erasure leaves a checkpoint and a floor, and what follows it stays in the log.
fn write_afresh(kept: &Path) {
    let mut cluster = Cluster::start_with(1, &["--upkeep-interval", "1000"]);
    let options = "WITH (time = 'ts', shards = 2, timezone = 'Europe/Berlin')";
    for sql in [
        &format!("CREATE TABLE visits {COLUMNS} {options}"),
        &format!("INSERT INTO visits {ROWS}"),
        "ERASE FROM visits WHERE id = 'u7'",
        "ALTER TABLE visits DROP COLUMN spare, ADD COLUMN note TEXT, RENAME COLUMN n TO amount",
        "ALTER TABLE visits SET (retention = '1000 years'), RENAME TO t",
        "DELETE FROM t WHERE id = 'u8'",
        "UPDATE t SET note = '東京' WHERE id = 'u9'",
        "CREATE TABLE tags AS SELECT DISTINCT tag, length(tag) AS width FROM t",
        "ALTER TABLE tags ALTER COLUMN width TYPE TEXT",
        "ALTER TABLE tags ADD COLUMN loud GENERATED ALWAYS AS (upper(tag))",
        "CREATE VIEW first_tag AS SELECT min(loud) FROM tags",
        &format!("CREATE MATERIALIZED VIEW by_tag AS {BY_TAG}"),
    ] {
        write(&cluster.server, sql);
    }
    cluster.sandbox.write("tags.csv", "tag,width\nloaded,6\n");
    cluster.run(&["load", "tags", "tags.csv", "--load-id", "once"]).succeeds();
    cluster.server.terminate();
    drop(fs::remove_dir_all(kept));
    copy(&cluster.sandbox.path("headcount-data"), kept);
}

#[test]
fn the_kept_store_opens_answers_and_takes_writes() {
    let kept = repository().join("integration-tests/stores/format-1");
    if std::env::var_os("WRITE_KEPT_STORE").is_some() {
        write_afresh(&kept);
    }
    let sandbox = Sandbox::new();
    copy(&kept, &sandbox.path("headcount-data"));
    sandbox.run(&["verify"]).succeeds();
    let ask = |sql: &str| {
        let csv = sandbox.run(&["sql", "--format", "csv", sql]).succeeds();
        csv.lines().skip(1).collect::<Vec<_>>().join("\n")
    };
    let kept_rows = || (0..3000_u64).filter(|n| !matches!(n % 700, 7 | 8));
    let amount: u64 = kept_rows().map(|n| [1, 1000, 77777][n as usize % 3]).sum();
    let flags = kept_rows().filter(|n| n % 2 == 0).count();
    let everything = "SELECT count(*), count(DISTINCT id), count(DISTINCT ts), sum(amount), \
        max(wide), sum(rare), count(*) FILTER (WHERE flag), max(day), max(price), max(note) FROM t";
    let wide = 2999 * 2999 * 1_000_000_007_u64;
    let expected = format!("2990,698,2990,{amount},{wide},3753.0,{flags},2026-03-02,4.00,東京");
    assert_eq!(ask(everything), expected);
    assert_eq!(ask("SELECT sum(n), max(ids) FROM by_tag"), "2990,698");
    assert_eq!(ask("SELECT count(*), max(width) FROM tags"), "4,6");
    assert_eq!(ask("SELECT * FROM first_tag"), "LOADED");

    // Old values keep their shards and codes, and an erased one starts afresh.
    let again = "INSERT INTO t (id, ts) SELECT 'u' || n, now() FROM range(700) AS r(n)";
    ask(again);
    assert_eq!(ask("SELECT count(*), count(DISTINCT id) FROM t"), "3690,700");
}
