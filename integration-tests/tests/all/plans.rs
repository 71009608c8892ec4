//! What `EXPLAIN` says of each kind of query, and what each sends.

use headcount_integration_tests::*;

fn cluster() -> Cluster {
    let cluster = Cluster::start(2);
    let columns = "visitor TEXT, user_id BIGINT, country TEXT, cents BIGINT, ts TIMESTAMP";
    cluster.sql(&format!(
        "CREATE TABLE v ({columns}) WITH (key = 'visitor', time = 'ts', shards = 4)"
    ));
    cluster.sql(
        "INSERT INTO v SELECT 'v' || (n % 20000), n % 20000 * 92233720368547, 'c' || (n % 5), n, \
         to_timestamp(1772323200 + n * 4) FROM range(100000) AS r(n)",
    );
    cluster
}

/// What `EXPLAIN ANALYZE` says that a query's one scan sent.
fn bytes_sent(cluster: &Cluster, sql: &str) -> u64 {
    let plan = cluster.sql(&format!("EXPLAIN ANALYZE {sql}"));
    plan.split_once("Sent ").unwrap().1.split_once(' ').unwrap().0.parse().unwrap()
}

#[test]
fn every_form_of_count_is_aggregated_on_the_workers() {
    let cluster = cluster();
    let measures = [
        "count(DISTINCT visitor)",
        "count(DISTINCT user_id), count(DISTINCT ts), count(DISTINCT cents / 2.5), count(DISTINCT cents > 5)",
        "count(DISTINCT lower(visitor))",
        "count(DISTINCT visitor, country), count(DISTINCT user_id, country)",
        "count(DISTINCT visitor) FILTER (WHERE cents > 5), count(DISTINCT CASE WHEN cents < 9 THEN user_id END)",
        "count(*), count(cents), sum(cents), min(country), max(ts), avg(cents), count(DISTINCT visitor)",
        "approx_count_distinct(visitor), approx_count_distinct(user_id, 10)",
    ];
    let clauses = [
        "WHERE country LIKE 'c%' AND (cents % 7 = 1 OR visitor IN ('v1', 'v2')) AND ts < now()",
        "WHERE cents > (SELECT avg(cents) FROM v)",
        "GROUP BY country, cents % 3 HAVING count(DISTINCT user_id) > 1 ORDER BY 1 DESC LIMIT 3",
        "GROUP BY date_trunc('hour', ts AT TIME ZONE 'Asia/Kolkata')",
        "GROUP BY ROLLUP (country, CAST(ts AS DATE))",
        "GROUP BY CUBE (country, cents % 2)",
        "GROUP BY GROUPING SETS ((country), (cents % 2), ())",
    ];
    for (measures, clause) in
        measures.iter().flat_map(|measures| clauses.map(|clause| (measures, clause)))
    {
        let plan = cluster.sql(&format!("EXPLAIN SELECT {measures} FROM v {clause}"));
        assert_eq!(
            plan.matches("Aggregated on the workers").count(),
            plan.matches(" of 4 shards").count(),
            "{plan}"
        );
        assert!(
            plan.contains("Aggregated on the workers") && !plan.contains("On the coordinator"),
            "{plan}"
        );
    }
    let plan = cluster.sql("EXPLAIN SELECT median(cents) FROM v");
    assert!(plan.contains("Plain scan") && plan.contains("On the coordinator: median"), "{plan}");
}

#[test]
fn set_operations_run_inside_shards_on_the_key_and_as_sets_otherwise() {
    let cluster = cluster();
    for rows in [
        "SELECT ID FROM v WHERE cents < 9 INTERSECT SELECT ID FROM v WHERE country = 'c1'",
        "SELECT ID FROM v WHERE cents < 9 EXCEPT SELECT ID FROM v WHERE country = 'c1'",
        "SELECT ID FROM v WHERE cents < 9 UNION SELECT ID FROM v WHERE country = 'c1'",
        "SELECT DISTINCT ID FROM v WHERE ID IN (SELECT ID FROM v WHERE country = 'c1')",
        "SELECT DISTINCT ID FROM v a WHERE NOT EXISTS (SELECT 1 FROM v b WHERE a.ID = b.ID AND b.cents = 1)",
    ] {
        let plan =
            |id| cluster.sql(&format!("EXPLAIN SELECT count(*) FROM ({})", rows.replace("ID", id)));
        let (key, other) = (plan("visitor"), plan("user_id"));
        assert!(key.contains("inside its shard") && !key.contains("Scan 2"), "{key}");
        assert!(other.contains("sets are combined") && !other.contains("Plain scan"), "{other}");
    }
}

#[test]
fn counts_move_sketches_and_skip_what_they_can() {
    let cluster = cluster();
    assert!(bytes_sent(&cluster, "SELECT count(DISTINCT visitor) FROM v") < 2_000);
    // Shuffling 4-byte IDs would move 400,000 bytes.
    assert!(bytes_sent(&cluster, "SELECT count(DISTINCT user_id) FROM v") < 20_000);

    let plan = cluster
        .sql("EXPLAIN ANALYZE SELECT count(DISTINCT visitor) FROM v WHERE ts < '2026-03-02'");
    assert_eq!(plan.matches("in 2 segments, 8 segments skipped").count(), 2, "{plan}");
    assert!(plan.contains("shuffling 4-byte IDs would have sent 84.4 KB"), "{plan}");
    assert!(cluster.sql("EXPLAIN SELECT * FROM v WHERE visitor = 'v7'").contains("1 of 4 shards"));
}

#[test]
fn a_million_small_groups_get_no_dense_sketch() {
    let cluster = Cluster::start(2);
    cluster.sql(
        "CREATE TABLE t WITH (key = 'id', shards = 4) AS SELECT id FROM range(2000000) AS r(id)",
    );
    let counts = "SELECT approx_count_distinct(id) AS n FROM t GROUP BY id / 2";
    // A dense sketch takes 16 KB.
    assert!(bytes_sent(&cluster, counts) < 1_000_000 * 100);
    assert_eq!(cluster.sql(&format!("SELECT count(*) FROM ({counts}) WHERE n = 2")), "1000000");
}

#[test]
fn rows_on_many_days_make_a_handful_of_files() {
    fn files(folder: &std::path::Path) -> usize {
        let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        entries.map(|path| if path.is_dir() { files(&path) } else { 1 }).sum()
    }
    let cluster = Cluster::start(2);
    cluster.sql("CREATE TABLE t (id BIGINT, day DATE) WITH (key = 'id', time = 'day')");
    cluster.sql("INSERT INTO t SELECT n, CAST(500000 + n * 3 AS DATE) FROM range(10000) AS r(n)");
    assert_eq!(cluster.sql("SELECT count(DISTINCT day) FROM t"), "10000");
    assert!(files(cluster.sandbox.data().as_ref()) < 12);
}

#[test]
fn a_large_day_has_its_own_segment_when_few_shards_have_rows() {
    let cluster = Cluster::start(1);
    cluster.sql(
        "CREATE TABLE t WITH (key = 'id', time = 'day') AS \
         SELECT 'only' AS id, CAST(n % 3 AS DATE) AS day FROM range(15000) AS r(n)",
    );
    assert_eq!(cluster.sql("SELECT segments FROM system.tables"), "3");
}

#[test]
fn a_value_that_only_a_failed_load_had_fails_no_query() {
    let cluster = Cluster::start(1);
    cluster.sql("CREATE TABLE t (id BIGINT, x TEXT) WITH (key = 'id')");
    cluster.sql("INSERT INTO t VALUES (1, '1'), (2, '2')");
    let failing = "INSERT INTO t SELECT 1 / (5000000 - n), 'n/a' FROM range(5000001) AS r(n)";
    assert!(cluster.run(&["sql", failing]).fails().contains("zero"));
    assert_eq!(cluster.sql("SELECT count(DISTINCT CAST(x AS INT)) FROM t"), "2");
}

#[test]
fn values_with_no_codes_are_counted_in_passes_where_they_outgrow_memory() {
    let cluster = Cluster::start_with(2, &["--memory-limit", "256MB"]);
    cluster.sql(
        "CREATE TABLE t WITH (key = 'id', shards = 4) AS SELECT n % 1000 AS id, \
         nullif(n % 1500000, 0) * 92233720368 AS wide FROM range(1600000) AS r(n)",
    );
    let counts = "SELECT id % 2, count(DISTINCT wide), count(DISTINCT id), count(*), max(id) FROM t GROUP BY 1";
    let plan = cluster.sql(&format!("EXPLAIN {counts}"));
    assert!(plan.contains("do not fit in memory: 6 passes"), "{plan}");
    let expected = "0,749999,500,800000,998\n1,750000,500,800000,999";
    assert_eq!(cluster.sql(&format!("{counts} ORDER BY 1")), expected);
    assert_eq!(cluster.sql("SELECT count(DISTINCT wide) FROM t"), "1499999");
    assert_eq!(cluster.sql("SELECT count(DISTINCT wide) FROM t WHERE id = 1"), "1500");
}

#[test]
fn a_sort_that_outgrows_memory_goes_to_disk() {
    let cluster = Cluster::start_with(2, &["--memory-limit", "512MB"]);
    cluster.sql(
        "CREATE TABLE t WITH (key = 'id', shards = 4) AS SELECT 'v' || n AS id FROM range(700000) AS r(n)",
    );
    let sorted = "SELECT id, count(*) FROM t GROUP BY 1 ORDER BY 2, 1 LIMIT 2 OFFSET 699998";
    assert_eq!(cluster.sql(sorted), "v99998,1\nv99999,1");
}
