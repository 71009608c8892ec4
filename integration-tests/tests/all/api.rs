//! The gRPC API as stock clients see it.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use headcount_integration_tests::*;
use headcount_proto::v1::{
    QueryRequest, RowFormat, headcount_client::HeadcountClient, query_response::Part, value::Kind,
};

/// An HTTP/1.1 request with these header lines, and its whole response.
pub fn http(address: &str, request: &str, headers: &[&str]) -> String {
    let mut socket = TcpStream::connect(address).unwrap();
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    write!(socket, "{request} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n").unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn grpcurl_gets_a_count_by_reflection_alone() {
    let cluster = Cluster::start(1);
    cluster.sql("CREATE TABLE t (id TEXT) WITH (key = 'id')");
    cluster.sql("INSERT INTO t VALUES ('a'), ('b'), ('a')");
    let call = |request, method| {
        let arguments = ["-plaintext", "-d", request, cluster.server.address(), method];
        Process::spawn(cluster.sandbox.isolate(program("grpcurl"), &arguments)).finish().succeeds()
    };
    assert!(call("{}", "grpc.health.v1.Health/Check").contains("\"SERVING\""));
    let query = r#"{"sql": "SELECT count(DISTINCT id) FROM t"}"#;
    let replies = call(query, "headcount.v1.Headcount/Query");
    assert!(replies.contains(r#""integer": "2""#), "{replies}");
}

#[tokio::test]
async fn a_large_result_reaches_a_client_that_takes_only_stock_message_sizes() {
    let cluster = Cluster::start(2);
    let ids: String = (0..3000).map(|id| format!("{id}\n")).collect();
    cluster.sandbox.write("ids.csv", format!("id\n{ids}"));
    cluster.run(&["load", "t", "ids.csv"]).succeeds();
    let sql = "SELECT id, repeat('x', 4000) FROM t ORDER BY id";
    let mut api = HeadcountClient::connect(cluster.server.url()).await.unwrap();

    for format in [RowFormat::Values, RowFormat::Arrow] {
        let request = QueryRequest { sql: sql.into(), format: format.into(), ..Default::default() };
        let mut replies = api.query(request).await.unwrap().into_inner();
        let (mut ids, mut arrow_bytes, mut rows) = (Vec::new(), 0, None);
        while let Some(reply) = replies.message().await.unwrap() {
            match reply.part.unwrap() {
                Part::Rows(page) => ids.extend(page.rows.iter().map(|r| r.values[0].kind.clone())),
                Part::Arrow(page) => arrow_bytes += page.len(),
                Part::Summary(summary) => rows = Some(summary.rows),
                Part::Header(header) => assert_eq!(header.columns.len(), 2),
            }
        }
        assert_eq!(rows, Some(3000));
        match format {
            RowFormat::Values => {
                assert!(ids.into_iter().eq((0..3000).map(Kind::Integer).map(Some)))
            }
            RowFormat::Arrow => assert!(arrow_bytes > 12_000_000),
        }
    }
    let decoded = rows(&cluster.client(), sql).await.unwrap();
    assert!(decoded.iter().map(|row| row[0].parse()).eq((0..3000).map(Ok)));
    assert_eq!(cluster.sql(sql).lines().count(), 3000);
}

#[test]
fn metrics_count_calls_by_their_outcome() {
    let cluster = Cluster::start(1);
    cluster.sql("SELECT 1; SELECT 2");
    cluster.run(&["sql", "SELEC"]).fails();
    let expected = [
        r#"headcount_requests_total{method="Query",code="OK"} 2"#,
        r#"headcount_requests_total{method="Query",code="INVALID_ARGUMENT"} 1"#,
        r#"headcount_request_seconds_count{method="Query"} 3"#,
        r#"headcount_requests_running{method="Query"} 0"#,
        "headcount_ready 1",
    ];
    wait_until("the calls are counted", || {
        let page = http(cluster.server.address(), "GET /metrics", &["Host: localhost"]);
        expected.iter().all(|sample| page.lines().any(|line| line == *sample))
    });
}

#[test]
fn a_coordinator_is_alive_before_it_is_ready() {
    let sandbox = Sandbox::new();
    let mut coordinator = sandbox.node(&["coordinator"]).spawn();
    coordinator.wait_for_log("listening");
    let address = coordinator.address().to_owned();
    let probe = |request| http(&address, request, &["Host: a-pod"])[9..12].to_owned();
    assert_eq!([probe("GET /livez"), probe("GET /readyz")], ["200", "503"]);
    let _worker = sandbox.node(&["worker", "--join", &coordinator.url()]).start();
    coordinator.wait_ready();
    assert_eq!(probe("GET /readyz"), "200");
}
