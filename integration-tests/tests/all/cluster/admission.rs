//! Overload, deadlines and cancellation.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use headcount_integration_tests::{Fleet, Layout, Wired, block_on, wait_until};
use headcount_proto::v1::{QueryRequest, headcount_client::HeadcountClient};
use tonic::{Code, Request};

use super::{COUNTS, load};

/// Its answer is far larger than what connections buffer, so it runs until somebody reads it.
const LARGE: &str = "SELECT repeat(id, 100) FROM t";

fn one_query_at_a_time() -> Fleet {
    let settings = &[("HEADCOUNT_MAX_QUERIES", "1"), ("HEADCOUNT_MAX_QUEUED", "0")];
    let fleet = Fleet::start(Layout { coordinators: 1, workers: 2, settings, ..Layout::default() });
    load(&fleet.coordinators[0], 0..200_000);
    fleet
}

fn is_scanning(worker: &Wired) -> bool {
    let mut stream = TcpStream::connect(worker.address()).unwrap();
    write!(stream, "GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).unwrap();
    let mut scans =
        page.lines().filter(|line| line.contains("requests_running") && line.contains("Scan"));
    !scans.next().expect("the worker has scanned").ends_with(" 0")
}

#[track_caller]
fn wait_for_quiet(fleet: &Fleet) {
    wait_until("the slot is free", || fleet.coordinators[0].try_sql(COUNTS).is_ok());
    wait_until("no worker is scanning", || !fleet.workers.iter().any(is_scanning));
}

#[test]
fn overload_is_refused_until_a_dropped_connection_frees_the_slot() {
    let fleet = one_query_at_a_time();
    let server = &fleet.coordinators[0];
    block_on(async {
        let _unread = server.client().query(LARGE).await.unwrap();
        assert_eq!(server.try_sql(COUNTS).unwrap_err().code(), Some(Code::ResourceExhausted));
        server.sql("INSERT INTO t VALUES ('writes', 'go on', 0)");
    });
    wait_for_quiet(&fleet);
}

#[test]
fn a_deadline_stops_a_query_whose_client_is_not_reading() {
    let fleet = one_query_at_a_time();
    block_on(async {
        let mut client = HeadcountClient::connect(fleet.coordinators[0].url()).await.unwrap();
        let mut request = Request::new(QueryRequest { sql: LARGE.into(), ..Default::default() });
        request.set_timeout(Duration::from_secs(3));
        let mut replies = client.query(request).await.unwrap().into_inner();
        let mut reply = replies.message().await;
        wait_for_quiet(&fleet);
        while let Ok(Some(_)) = reply {
            reply = replies.message().await;
        }
        assert_eq!(reply.unwrap_err().code(), Code::DeadlineExceeded);
    });
}
