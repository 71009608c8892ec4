//! Materialized views.

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use headcount_client::Client;
use headcount_integration_tests::*;
use headcount_proto::v1::LoadStart;

const BY_PLACE: &str =
    "SELECT country, city, count(DISTINCT id) AS n, count(*) AS visits FROM t GROUP BY 1, 2";
const BY_COUNTRY: &str = "SELECT country, count(DISTINCT id) FROM t GROUP BY 1 ORDER BY 1";

pub async fn uses_a_view(client: &Client, sql: &str) -> bool {
    let plan = rows(client, &format!("EXPLAIN {sql}")).await.unwrap_or_default();
    plan.iter().any(|line| line[0].starts_with("View ") && line[0].contains(" is used"))
}

/// Checks an answer, and that `EXPLAIN` says `note`.
#[track_caller]
fn check(cluster: &Cluster, sql: &str, answer: &str, note: &str) {
    assert_eq!(cluster.sql(sql), answer, "{sql}");
    let plan = cluster.sql(&format!("EXPLAIN {sql}"));
    assert!(plan.contains(note), "{sql}\n{plan}");
    assert_eq!(plan.contains("Scan 1"), !note.contains("is used"), "{sql}\n{plan}");
}

fn places(flags: &[&str]) -> Cluster {
    let cluster = Cluster::start_with(2, flags);
    cluster.sql("CREATE TABLE t (id TEXT, country TEXT, city TEXT) WITH (key = 'id')");
    cluster.sql("INSERT INTO t VALUES ('a', 'NO', 'Oslo'), ('a', 'NO', 'Bergen'), ('a', 'NO', 'Oslo'), ('b', 'SE', NULL)");
    cluster.sql(&format!("CREATE MATERIALIZED VIEW v AS {BY_PLACE}"));
    cluster
}

#[test]
fn distinct_counts_roll_up_exactly_and_other_queries_say_why_they_scan() {
    let cluster = places(&[]);
    let (used, unused) = ("View v is used", "View v is not used: ");
    check(&cluster, BY_COUNTRY, "NO,1\nSE,1", "v is used: its 3 groups are rolled up");
    check(&cluster, "SELECT count(DISTINCT id) FROM t WHERE city LIKE '%e%'", "1", used);
    check(&cluster, "SELECT count(DISTINCT id), count(*) FROM t WHERE city = 'Rome'", "0,0", used);
    check(&cluster, "SELECT intersect_count(id, city, 'Oslo', 'Bergen') FROM t", "1", used);
    check(
        &cluster,
        "SELECT city, n, visits FROM V WHERE country = 'NO' ORDER BY 1",
        "Bergen,1,1\nOslo,1,2",
        used,
    );
    check(&cluster, "WITH t AS (SELECT 1) SELECT sum(x.n) FROM v x, t", "3", used);
    let rollup = "SELECT country, count(DISTINCT id) FROM t GROUP BY ROLLUP (country) ORDER BY 1";
    check(&cluster, rollup, "NO,1\nSE,1\n,2", used);

    let lacks = format!("{unused}it lacks one of the query's aggregates");
    check(&cluster, "SELECT sum(CASE WHEN country = 'NO' THEN 1 END) FROM t", "3", &lacks);
    check(&cluster, "SELECT count(*) FROM t WHERE id = 'a'", "3", "the query's filter needs more");
    check(&cluster, "SELECT count(*) FROM t GROUP BY length(id)", "4", "groups cannot be made");

    let script = format!(
        "SET use_views = false; EXPLAIN {BY_COUNTRY}; SET use_views = on; EXPLAIN {BY_COUNTRY}"
    );
    let plans = cluster.run(&["sql", "--format", "csv", &script]).succeeds();
    assert_eq!((plans.matches("Scan 1").count(), plans.matches(used).count()), (1, 1), "{plans}");
    assert!(cluster.run(&["sql", "SET timezone = 'UTC'"]).fails().contains("use_views"));
}

#[test]
fn an_approximate_or_filtered_view_never_answers_for_more_than_it_holds() {
    let cluster = Cluster::start(1);
    cluster.sql("CREATE TABLE t (id BIGINT, odd BOOLEAN) WITH (key = 'id')");
    cluster.sql("INSERT INTO t SELECT value, value % 2 = 1 FROM range(100003)");
    let estimate = cluster.sql("SELECT approx_count_distinct(id) FROM t");
    cluster.sql(
        "CREATE MATERIALIZED VIEW a AS SELECT odd, approx_count_distinct(id) FROM t GROUP BY 1",
    );
    cluster.sql("CREATE MATERIALIZED VIEW b AS SELECT count(DISTINCT id) FROM t WHERE odd");
    check(&cluster, "SELECT count(DISTINCT id) FROM t", "100003", "b is not used: its WHERE");
    check(&cluster, "SELECT count(DISTINCT id) FROM t WHERE odd", "50001", "View b is used");
    check(&cluster, "SELECT approx_count_distinct(id) FROM t", &estimate, "View a is used");
}

#[test]
fn hours_roll_up_to_the_tables_own_days_and_no_others() {
    let cluster = Cluster::start(1);
    cluster.sql("CREATE TABLE t (id TEXT, ts TIMESTAMP) WITH (key = 'id', time = 'ts')");
    cluster.sql("INSERT INTO t VALUES ('a', '2026-03-31T18:15:00Z'), ('b', '2026-03-31T18:45:00Z'), ('a', '2026-04-01T09:00:00Z')");
    for (name, unit) in [("hours", "hour"), ("weeks", "week")] {
        let view = format!("SELECT date_trunc('{unit}', ts), count(DISTINCT id) FROM t GROUP BY 1");
        cluster.sql(&format!("CREATE MATERIALIZED VIEW {name} AS {view}"));
    }
    let by = |group: &str| format!("SELECT count(DISTINCT id) FROM t GROUP BY {group} ORDER BY 1");
    check(&cluster, &by("CAST(ts AS DATE)"), "1\n2", "View hours is used");
    check(&cluster, &by("date_trunc('month', ts)"), "1\n2", "View hours is used");
    check(&cluster, &by("date_trunc('week', ts)"), "2", "View weeks is used");
    let in_kolkata = by("CAST(ts AT TIME ZONE 'Asia/Kolkata' AS DATE)");
    check(&cluster, &in_kolkata, "1\n2", "groups cannot be made");
    let early = in_kolkata.replace("FROM t", "FROM t WHERE ts < '2026-04-01'");
    check(&cluster, &early, "1\n1", "groups cannot be made");

    let count = |test: &str| format!("SELECT count(DISTINCT id) FROM t WHERE {test}");
    check(&cluster, &count("ts >= '2026-04-01'"), "1", "View hours is used");
    check(&cluster, &count("ts < '2026-03-31 18:30:00'"), "1", "falls inside a group");
    let between = "ts > '2026-03-31 18:20:00' AND ts < '2026-03-31 18:25:00' OR ts > '2027-01-01'";
    check(&cluster, &count(&format!("NOT ({between})")), "2", "falls inside a group");
}

fn collections(cluster: &Cluster) -> u64 {
    let jobs = block_on(async { cluster.client().status().await }).unwrap().jobs;
    let done = jobs.iter().filter(|it| it.kind == "garbage collection" && it.state == "done");
    done.map(|job| job.id).max().unwrap_or(0)
}

#[test]
fn a_view_stays_right_through_writes_collections_restarts_and_changes_of_schema() {
    let mut cluster = places(&["--upkeep-interval", "0.02"]);
    let is_ready =
        |cluster: &Cluster| cluster.sql("SHOW MATERIALIZED VIEWS").starts_with("v,t,ready,");
    for round in 1..=3 {
        let before = collections(&cluster);
        cluster
            .sql(&format!("INSERT INTO t VALUES ('a', 'NO', 'Oslo'), ('u{round}', 'NO', 'Bodø')"));
        if round > 1 {
            wait_until("garbage has been collected", || collections(&cluster) > before);
        }
        cluster.restart();
        check(&cluster, BY_COUNTRY, &format!("NO,{}\nSE,1", round + 1), "View v is used");
    }
    for (change, answer) in [
        ("DELETE FROM t WHERE id = 'a'", "NO,3\nSE,1"),
        ("UPDATE t SET country = 'SE' WHERE id = 'u1'", "NO,2\nSE,2"),
        ("ALTER TABLE t ADD COLUMN age BIGINT", "NO,2\nSE,2"),
        ("ALTER TABLE t ALTER COLUMN age TYPE TEXT", "NO,2\nSE,2"),
    ] {
        cluster.sql(change);
        assert_eq!(cluster.sql(BY_COUNTRY), answer, "{change}");
        wait_until("the view is filled again", || is_ready(&cluster));
        check(&cluster, BY_COUNTRY, answer, "View v is used");
    }
    assert!(cluster.run(&["sql", "ALTER TABLE t DROP COLUMN city"]).fails().contains("view v"));
    cluster.sql("DROP MATERIALIZED VIEW v");
    assert_eq!(cluster.sql("SHOW MATERIALIZED VIEWS"), "");
    check(&cluster, BY_COUNTRY, "NO,2\nSE,2", "Scan 1");
}

#[test]
fn a_load_that_began_before_the_view_is_counted() {
    let cluster = places(&[]);
    let column = |value| std::sync::Arc::new(StringArray::from(vec![value])) as ArrayRef;
    let rows =
        RecordBatch::try_from_iter([("id", column("z")), ("country", column("SE"))]).unwrap();
    let start = LoadStart { table: "t".into(), ..Default::default() };
    let load = OpenLoad::start(&cluster.server.url(), start, &rows);
    cluster.sql(&format!("CREATE MATERIALIZED VIEW w AS {BY_COUNTRY}"));
    load.finish("z").unwrap();
    check(&cluster, BY_COUNTRY, "NO,1\nSE,2", "View w is used");
}

#[test]
fn a_backfill_that_was_cut_short_is_resumed_after_a_restart() {
    let mut cluster = places(&["--upkeep-interval", "0.05"]);
    let workers = cluster.worker_pids();
    workers.iter().for_each(|&pid| signal(pid, Signal::SIGSTOP));
    let create = format!("CREATE MATERIALIZED VIEW w AS {BY_COUNTRY}");
    let _creating = Process::spawn(cluster.command(&["sql", &create]));
    let state = |cluster: &Cluster, state| cluster.sql("SHOW MATERIALIZED VIEWS").contains(state);
    wait_until("the view is defined", || state(&cluster, "w,t,filling"));
    cluster.server.kill();
    workers.iter().filter(|&&pid| is_running(pid)).for_each(|&pid| signal(pid, Signal::SIGKILL));
    cluster.restart();
    wait_until("the view is filled", || state(&cluster, "w,t,ready"));
    check(&cluster, BY_COUNTRY, "NO,1\nSE,1", "View w is used");
}

#[test]
fn commands_with_no_server_keep_a_view_current() {
    let sandbox = Sandbox::new();
    let sql = |sql: &str| sandbox.run(&["sql", "--format", "csv", sql]).succeeds();
    sql("CREATE TABLE t (id TEXT, country TEXT, city TEXT) WITH (key = 'id')");
    sql(&format!("CREATE MATERIALIZED VIEW v AS {BY_PLACE}"));
    for count in 1..=3 {
        sql(&format!("INSERT INTO t VALUES ('u1', 'NO', 'Oslo'), ('u{count}', 'NO', NULL)"));
        assert!(sql(BY_COUNTRY).ends_with(&format!("\nNO,{count}\n")));
        assert!(sql(&format!("EXPLAIN {BY_COUNTRY}")).contains("View v is used"));
    }
}

#[test]
fn a_view_that_cannot_be_kept_is_refused_and_one_that_breaks_stops_no_query() {
    let cluster = places(&[]);
    let refusal = |sql: &str| cluster.run(&["sql", sql]).fails();
    for (query, why) in [
        ("SELECT * FROM t", "groups its table"),
        ("SELECT id, count(*) FROM t GROUP BY 1", "by other columns than the key"),
        ("SELECT count(*) FROM t WHERE city < CAST(now() AS TEXT)", "the current time"),
        ("SELECT sum(n) FROM v", "not another view"),
        ("SELECT 1", "exactly one table"),
        ("SELECT sum(CAST(city AS BIGINT)) FROM t", "Cannot cast"),
    ] {
        let error = refusal(&format!("CREATE MATERIALIZED VIEW w AS {query}"));
        assert!(error.contains(why), "{query}: {error}");
    }
    for taken in
        [format!("CREATE MATERIALIZED VIEW T AS {BY_PLACE}"), "CREATE TABLE v (id TEXT)".into()]
    {
        assert!(refusal(&taken).contains("already exists"));
    }
    assert!(refusal("DROP MATERIALIZED VIEW w").contains("no materialized view named w"));

    let view = "SELECT count(*), sum(1 / (length(city) - 3)) FROM t";
    cluster.sql(&format!("CREATE MATERIALIZED VIEW w AS {view}"));
    cluster.sql("DROP MATERIALIZED VIEW v");
    cluster.sql("INSERT INTO t VALUES ('c', 'NO', 'Ski')");
    check(&cluster, "SELECT count(*) FROM t", "5", "View w is not used: Divide by zero");
    assert!(cluster.sql("SHOW MATERIALIZED VIEWS").contains("failed: Divide by zero"));
}
