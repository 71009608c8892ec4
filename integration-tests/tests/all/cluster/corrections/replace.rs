//! `load --replace`, and what a table remembers of its files when rows leave it.

use headcount_integration_tests::Cluster;

use super::{files_under, write};

const MONDAY: &str = "CAST(ts AS DATE) = '2026-03-02'";
const VISITORS: &str = "SELECT string_agg(visitor, '' ORDER BY visitor) FROM visits";

fn with_two_days() -> Cluster {
    let cluster = Cluster::start(2);
    let file = |name, rows: &str| cluster.sandbox.write(name, format!("visitor,ts\n{rows}"));
    file("mon.csv", "a,2026-03-02 10:00:00\nb,2026-03-02 11:00:00\nc,2026-03-02 12:00:00\n");
    file("tue.csv", "b,2026-03-03 10:00:00\n");
    cluster.run(&["load", "visits", "mon.csv", "tue.csv", "--key", "visitor"]).succeeds();
    cluster
}

#[test]
fn a_day_is_swapped_in_one_commit_however_often_it_is_run() {
    let cluster = with_two_days();
    cluster.sandbox.write("mon.csv", "visitor,ts,note\nx,2026-03-02 10:00:00,new\n");
    assert!(cluster.run(&["load", "visits", "mon.csv"]).fails().contains("--replace"));
    for went in ["3 rows", "1 row"] {
        let ran = cluster.run(&["load", "visits", "mon.csv", "--replace", MONDAY]);
        let report = format!("Loaded 1 row into visits in place of {went} in");
        assert!(ran.stderr.contains(&report), "{}", ran.stderr);
        assert_eq!(cluster.sql(VISITORS), "bx");
    }
    assert!(cluster.run(&["load", "visits", "mon.csv"]).stderr.contains("already loaded"));
}

#[test]
fn bad_input_replaces_nothing() {
    let cluster = with_two_days();
    cluster.sandbox.write("empty.csv", "");
    cluster.sandbox.write("header.csv", "visitor,ts\n");
    cluster.sandbox.write("timeless.csv", "visitor,ts\nx,2026-03-02 10:00:00\ny,\n");
    for (file, condition, complaint) in [
        ("tue.csv", MONDAY, "1 of the input's 1 rows do not match"),
        ("timeless.csv", MONDAY, "1 of the input's 2 rows do not match"),
        ("header.csv", "true", "no rows"),
        ("empty.csv", "true", "no rows"),
        ("mon.csv", "nosuch = 1", "no column named nosuch"),
        ("mon.csv", "true; DROP TABLE visits", "one statement"),
        ("mon.csv", "", "syntax error"),
    ] {
        let error = cluster.run(&["load", "visits", file, "--replace", condition]).fails();
        assert!(error.contains(complaint), "{file}, {condition}: {error}");
    }
    assert_eq!(cluster.sql(VISITORS), "abbc");
}

#[test]
fn replacing_everything_creates_or_refreshes_a_table() {
    let cluster = Cluster::start(1);
    for (names, condition) in [("ann\nbo", "id <> ''"), ("cy", "true"), ("ann\nbo", "true")] {
        cluster.sandbox.write("users.csv", format!("id\n{names}\n"));
        cluster.run(&["load", "users", "users.csv", "--header", "--replace", condition]).succeeds();
        assert_eq!(cluster.sql("SELECT id FROM users ORDER BY id"), names);
    }
}

#[test]
fn files_stay_loaded_until_the_table_is_emptied() {
    let cluster = with_two_days();
    let load_again = || cluster.run(&["load", "visits", "mon.csv", "tue.csv"]).succeeds();
    write(&cluster.server, "DELETE FROM visits WHERE visitor = 'a'");
    load_again();
    assert_eq!(cluster.sql(VISITORS), "bbc");
    for empty in ["TRUNCATE TABLE visits", "DELETE FROM visits"] {
        write(&cluster.server, empty);
        load_again();
        assert_eq!(cluster.sql(VISITORS), "abbc");
    }
}

#[test]
fn whole_segments_go_without_being_read() {
    let mut cluster = Cluster::start(1);
    write(&cluster.server, "CREATE TABLE t (id TEXT, ts TIMESTAMP) WITH (time = 'ts', shards = 2)");
    let insert = |day| format!("INSERT INTO t SELECT 'u' || n, '{day}' FROM range(5000) AS r(n)");
    write(&cluster.server, &insert("2026-03-02 10:00:00"));
    write(&cluster.server, &insert("2026-03-03 10:00:00"));
    cluster.server.kill();
    let objects = files_under(&cluster.sandbox.path("headcount-data/data"));
    objects.iter().for_each(|object| std::fs::write(object, "unreadable").unwrap());
    cluster.restart();
    assert_eq!(write(&cluster.server, &format!("DELETE FROM t WHERE {MONDAY}")).rows, 5000);
    assert_eq!(write(&cluster.server, "DELETE FROM t WHERE ts >= '2026-03-03'").rows, 5000);
}

#[test]
fn what_a_materialized_view_depends_on_is_refused_by_its_name() {
    let cluster = with_two_days();
    write(&cluster.server, "ALTER TABLE visits ADD COLUMN page TEXT, ADD COLUMN spare TEXT");
    let view = "CREATE MATERIALIZED VIEW by_page AS SELECT page, count(*) FROM visits GROUP BY 1";
    write(&cluster.server, view);
    for change in ["DROP COLUMN page", "RENAME COLUMN page TO url", "RENAME TO hits"] {
        let error = cluster.run(&["sql", &format!("ALTER TABLE visits {change}")]).fails();
        assert!(error.contains("by_page"), "{error}");
    }
    write(&cluster.server, "ALTER TABLE visits DROP COLUMN spare");
    assert_eq!(cluster.sql("SELECT * FROM by_page"), ",4");
}
