//! What a watcher is told.

use headcount_proto::v1::{WatchRequest, headcount_client::HeadcountClient};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tonic::Code;

use super::*;

#[tokio::test]
async fn only_a_write_that_changes_the_answer_makes_an_event() {
    let cluster = cluster_with_table(3);
    let client = cluster.client();
    run(&client, "INSERT INTO t VALUES ('1', 'NO', 5)").await;
    let sql = "SELECT country, count(DISTINCT id) FROM t GROUP BY 1 ORDER BY 1";
    let mut watcher = Watcher::start(&client, sql).await;
    assert_eq!(text(&watcher.rows), "NO,1");

    run(&client, "INSERT INTO t VALUES ('1', 'NO', 6)").await;
    run(&client, "INSERT INTO t VALUES ('2', 'NO', 7)").await;
    let event = watcher.next().await;
    assert_eq!((text(&cells(&event.upserts)), event.deletes.num_rows()), ("NO,2".into(), 0));
    assert_eq!((event.is_snapshot, event.key), (false, vec![0]));

    run(&client, "INSERT INTO t VALUES ('2', NULL, 8)").await;
    assert_eq!(text(&cells(&watcher.next().await.upserts)), "NULL,1");
    run(&client, "DELETE FROM t WHERE country = 'NO'").await;
    let event = watcher.next().await;
    assert_eq!((text(&cells(&event.deletes)), event.upserts.num_rows()), ("NO,2".into(), 0));
    run(&client, "INSERT INTO t VALUES ('1', 'NO', 5)").await;
    assert_eq!(watcher.answer().await, "NO,1; NULL,1");
}

#[tokio::test]
async fn every_kind_of_query_follows_what_the_query_itself_gives() {
    let queries = [
        "SELECT count(DISTINCT id), count(*), sum(cents), avg(cents), min(id), max(cents) FROM t",
        "SELECT country, count(DISTINCT cents), approx_count_distinct(id), count(DISTINCT id, cents) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT country, count(DISTINCT id) AS n FROM t GROUP BY 1 HAVING n > 2 ORDER BY 2 DESC, 1 LIMIT 3",
        "SELECT count(DISTINCT id) FILTER (WHERE cents > 5) FROM t GROUP BY country ORDER BY 1",
        "SELECT country, count(DISTINCT lower(id)) FROM t GROUP BY ROLLUP (country) ORDER BY 1, 2",
        "SELECT intersect_count(id, country, 'c0', 'c1'), bitmap_agg(cents) FROM t",
        "SELECT DISTINCT cents % 7 FROM t ORDER BY 1",
        "SELECT country FROM t WHERE cents < 4 ORDER BY 1",
        "SELECT count(*) FROM (SELECT id FROM t GROUP BY id HAVING count(DISTINCT country) > 1)",
        "SELECT count(DISTINCT id) FROM t WHERE cents > (SELECT avg(cents) FROM t)",
        "SELECT count(*) FROM t WHERE id NOT IN (SELECT id FROM t WHERE country = 'c2')",
    ];
    let cluster = Cluster::start_with(2, &["--upkeep-interval", "0.05"]);
    cluster.sql(CREATE);
    let (client, mut watchers) = (cluster.client(), Vec::new());
    for sql in queries {
        watchers.push(Watcher::start(&client, sql).await);
    }
    let mut random = StdRng::seed_from_u64(6);
    for step in 0..14 {
        let mut below = |bound: u32| random.random_range(0..bound);
        let values = (0..6).map(|_| format!("('u{}', 'c{}', {})", below(30), below(5), below(20)));
        let write = match step {
            9 => "DELETE FROM t WHERE cents % 3 = 0".into(),
            _ => format!("INSERT INTO t VALUES {}", values.collect::<Vec<_>>().join(", ")),
        };
        run(&client, &write).await;
        for (sql, watcher) in queries.iter().zip(&mut watchers) {
            let expected = text(&rows(&client, sql).await.unwrap());
            if text(&watcher.rows) != expected {
                assert_eq!(watcher.answer().await, expected, "step {step}: {sql}");
            }
        }
    }
}

#[tokio::test]
async fn equal_queries_share_one_scan_of_the_new_rows_alone() {
    let cluster = cluster_with_table(1);
    let client = cluster.client();
    run(&client, "INSERT INTO t SELECT 'u' || value, 'NO', value FROM range(5000)").await;
    let mut watchers = Vec::new();
    for sql in ["SELECT count(DISTINCT cents) FROM t", "select  count(DISTINCT cents)\nfrom t"] {
        watchers.push(Watcher::start(&client, sql).await);
    }
    let nodes = client.status().await.unwrap().nodes;
    let worker = nodes.iter().find(|node| node.role == "worker").unwrap();
    let rows_read = || -> u64 {
        let address = worker.address.trim_start_matches("http://");
        let metrics = crate::api::http(address, "GET /metrics", &["Host: localhost"]);
        let line = metrics.lines().find(|line| line.starts_with("headcount_rows_read"));
        line.expect(&metrics).split(' ').nth(1).unwrap().parse().unwrap()
    };
    let before = rows_read();
    run(&client, "INSERT INTO t VALUES ('u1', 'NO', 1), ('u1', 'NO', -1)").await;
    for watcher in &mut watchers {
        assert_eq!(watcher.answer().await, "5001");
    }
    assert_eq!(rows_read() - before, 2);
}

#[tokio::test]
async fn a_window_on_the_clock_empties_with_no_write() {
    let cluster = Cluster::start(1);
    cluster.sql("CREATE TABLE t (id TEXT, ts TIMESTAMP) WITH (key = 'id', time = 'ts')");
    let client = cluster.client();
    let sql = "SELECT count(DISTINCT id) FROM t WHERE ts > now() - INTERVAL '60 seconds'";
    let mut watcher = Watcher::start(&client, sql).await;
    assert_eq!(text(&watcher.rows), "0");
    run(&client, "INSERT INTO t VALUES ('a', now() - INTERVAL '50 seconds')").await;
    assert_eq!(watcher.answer().await, "1");
    assert_eq!(watcher.answer().await, "0");
}

#[tokio::test]
async fn a_watcher_that_stops_reading_holds_up_nobody_and_gets_merged_changes() {
    const BATCHES: i64 = 100;
    let cluster = cluster_with_table(1);
    // Each update is of a thousand wide rows, so the connection's buffers soon fill.
    let sql = "SELECT country, repeat(CAST(max(cents) AS TEXT), 1000) FROM t GROUP BY 1";
    let mut api = HeadcountClient::connect(cluster.server.url()).await.unwrap();
    let request = WatchRequest { sql: sql.into(), ..Default::default() };
    let mut slow = api.watch(request).await.unwrap().into_inner();
    slow.message().await.unwrap();

    let client = cluster.client();
    let mut quick = Watcher::start(&client, "SELECT count(*) FROM t").await;
    for round in 1..=BATCHES {
        let visits: Vec<_> = (0..1000).map(|it| ("u".into(), format!("c{it}"), round)).collect();
        let replies = client.append("t", tokio_stream::once(batch(&visits)));
        replies.collect::<Result<Vec<_>, _>>().await.unwrap();
        quick.until(&(round * 1000).to_string()).await;
    }

    let last = Some(headcount_proto::v1::value::Kind::Text(BATCHES.to_string().repeat(1000)));
    let (mut events, mut current) = (0, 0);
    while current < 1000 {
        let message = slow.message().await.unwrap().unwrap();
        events += i64::from(!message.more);
        current += message.upserts.iter().filter(|row| row.values[1].kind == last).count();
    }
    assert!(events < BATCHES / 2, "it was sent {events} events");
}

#[tokio::test]
async fn a_new_column_brings_a_snapshot_and_a_dropped_table_ends_the_watch() {
    let cluster = cluster_with_table(1);
    cluster.sql("INSERT INTO t VALUES ('a', 'NO', 1)");
    let mut watcher = Watcher::start(&cluster.client(), "SELECT * FROM t ORDER BY id").await;
    cluster.sandbox.write("more.csv", "id,device\nb,phone\n");
    cluster.run(&["load", "t", "more.csv"]).succeeds();
    assert!(watcher.next().await.is_snapshot);
    assert_eq!(text(&watcher.rows), "a,NO,1,NULL; b,NULL,NULL,phone");

    cluster.sql("DROP TABLE t");
    let error = watcher.try_next().await.unwrap_err();
    assert_eq!(error.to_string(), "the watch has ended: there is no table named t");
}

#[tokio::test]
async fn what_cannot_be_watched_is_refused() {
    let cluster = Cluster::start_with(1, &["--memory-limit", "1GB"]);
    cluster.sql(CREATE);
    let client = cluster.client();
    let refusal = async |sql| Box::pin(client.watch(sql)).next().await.unwrap().unwrap_err().code();
    assert_eq!(refusal("DROP TABLE t").await, Some(Code::InvalidArgument));
    assert_eq!(refusal("SELECT nothing FROM t").await, Some(Code::InvalidArgument));
    assert_eq!(refusal("SELECT 1 FROM nothing").await, Some(Code::NotFound));
    let large = "SELECT repeat(CAST(value AS TEXT), 200) FROM range(10000000)";
    assert_eq!(refusal(large).await, Some(Code::ResourceExhausted));

    let mut api = HeadcountClient::connect(cluster.server.url()).await.unwrap();
    let ahead = WatchRequest { sql: "SELECT 1".into(), min_version: 99, ..Default::default() };
    assert_eq!(api.watch(ahead).await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(text(&Watcher::start(&client, "SELECT count(*) FROM t").await.rows), "0");
}
