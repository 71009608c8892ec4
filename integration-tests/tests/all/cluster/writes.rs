//! Loads: atomic, once, and side by side.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use headcount_integration_tests::{Fleet, Layout, OpenLoad, block_on};
use headcount_proto::v1::{
    LoadFinish, LoadStart, LoadedFile, QueryRequest, headcount_client::HeadcountClient,
};
use tonic::Code;

use super::{COUNTS, PART_ROWS, half_done_load, into_t, load, lone, numbered, rows_of};

#[test]
fn a_token_applies_once_and_only_for_its_own_input() {
    let mut fleet = lone(1);
    let send = |fleet: &Fleet, token, digest| {
        OpenLoad::start(&fleet.coordinators[0].url(), into_t(Some(token)), &numbered(0..3))
            .finish(digest)
    };
    let first = send(&fleet, "a", "same").unwrap();
    fleet.coordinators[0].restart();
    let again = send(&fleet, "a", "same").unwrap();
    assert_eq!((first.rows, first.repeated), (3, false));
    assert_eq!((again.rows, again.repeated, again.version), (3, true, first.version));
    assert_eq!(send(&fleet, "a", "other").unwrap_err().code(), Some(Code::FailedPrecondition));
    assert_eq!(fleet.coordinators[0].sql(COUNTS), "3,3,3");

    send(&fleet, "b", "same").unwrap();
    assert_eq!(fleet.coordinators[0].sql(COUNTS), "6,3,3");
}

#[test]
fn an_insert_that_is_sent_again_with_its_token_applies_once() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    load(server, 0..1);
    let sql = "INSERT INTO t VALUES ('x', 'y', 0)".to_owned();
    let request = QueryRequest { sql, token: Some("once".into()), ..Default::default() };
    for _ in 0..2 {
        block_on(async {
            let mut client = HeadcountClient::connect(server.url()).await.unwrap();
            let mut replies = client.query(request.clone()).await.unwrap().into_inner();
            while replies.message().await.unwrap().is_some() {}
        });
    }
    assert_eq!(server.sql(COUNTS), "2,2,2");
}

#[test]
fn a_table_remembers_its_files_through_a_rewrite() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    let send = |token| {
        let file = LoadedFile { name: "a.csv".into(), digest: "d".into(), ..Default::default() };
        let finish = LoadFinish { files: vec![file], ..Default::default() };
        OpenLoad::start(&server.url(), into_t(token), &numbered(0..2)).finish_with(finish)
    };
    send(None).unwrap();
    for new_type in ["TEXT", "BIGINT"] {
        server.sql(&format!("ALTER TABLE t ALTER COLUMN n TYPE {new_type}"));
    }
    assert_eq!(send(None).unwrap_err().code(), Some(Code::AlreadyExists));
    send(Some("on purpose")).unwrap();
    assert_eq!(server.sql(COUNTS), "4,2,2");
    let table = block_on(async { server.client().get_table("t").await }).unwrap().unwrap();
    assert_eq!(table.reading["widened_from:n"], "BIGINT");
}

#[test]
fn a_load_that_never_finishes_shows_nothing_and_binds_nobody() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    let with = |name: &str, values: ArrayRef| {
        let id: ArrayRef = Arc::new(StringArray::from(vec!["new"]));
        RecordBatch::try_from_iter([("ID", id), (name, values)]).unwrap()
    };
    let number = with("extra", Arc::new(Int64Array::from(vec![7])));
    let text = with("extra", Arc::new(StringArray::from(vec!["007"])));
    let by_extra = LoadStart { key: Some("extra".into()), ..into_t(None) };
    OpenLoad::start(&server.url(), by_extra, &number).end().unwrap_err();
    assert_eq!(server.sql("SHOW TABLES"), "");

    load(server, 0..1);
    OpenLoad::start(&server.url(), into_t(None), &number).end().unwrap_err();
    assert_eq!(server.sql("SELECT * FROM t"), "id0,tag0,0");
    OpenLoad::start(&server.url(), into_t(None), &text).finish("").unwrap();
    assert_eq!(server.sql("SELECT * FROM t ORDER BY id"), "id0,tag0,0,NULL\nnew,NULL,NULL,007");

    let misfit = OpenLoad::start(&server.url(), into_t(None), &number).finish("").unwrap_err();
    assert!(misfit.to_string().contains("column extra of t is TEXT"), "{misfit}");
}

#[test]
fn loads_that_run_at_once_agree_on_their_codes() {
    const ROUNDS: usize = 200;
    let fleet = lone(3);
    let server = &fleet.coordinators[0];
    for round in 0..ROUNDS {
        let start = |own: &str, side| {
            let names = [own, "bo"].map(|name| format!("{name}{round}"));
            let rows = rows_of(names.into_iter().map(|name| (name.clone(), name, side)));
            OpenLoad::start(&server.url(), into_t(None), &rows)
        };
        let loads = [start("ann", 0), start("cy", 1)];
        std::thread::scope(|scope| {
            for load in loads {
                scope.spawn(|| load.finish("").unwrap());
            }
        });
    }
    assert_eq!(server.sql(COUNTS), format!("{},{1},{1}", 4 * ROUNDS, 3 * ROUNDS));
    let both = "SELECT count(*) FROM (SELECT id FROM t GROUP BY id HAVING count(DISTINCT n) = 2)";
    assert_eq!(server.sql(both), ROUNDS.to_string());
}

#[test]
fn loads_larger_than_the_coordinators_memory_get_through_together() {
    let settings = &[("HEADCOUNT_MEMORY_LIMIT", "16MiB")];
    let mut fleet = Fleet::start(Layout { coordinators: 0, settings, ..Layout::default() });
    fleet.grow(1, 0);
    fleet.workers.push(fleet.spawn_worker(&["--memory-limit", "1GiB"]));
    let server = &fleet.coordinators[0];
    let loads = [(); 3].map(|()| OpenLoad::start(&server.url(), into_t(None), &numbered(0..0)));
    for first in (0..200_000).step_by(20_000) {
        loads.iter().for_each(|load| load.send(&numbered(first..first + 20_000)));
    }
    for load in loads {
        assert_eq!(load.finish("").unwrap().rows, 200_000);
    }
    assert_eq!(server.sql(COUNTS), "600000,200000,1000");
}

#[test]
fn a_dictionary_larger_than_a_workers_memory_gives_each_value_one_code() {
    let mut fleet = Fleet::start(Layout { coordinators: 0, ..Layout::default() });
    fleet.grow(1, 0);
    fleet.workers.push(fleet.spawn_worker(&["--memory-limit", "16MiB"]));
    let server = &fleet.coordinators[0];
    load(server, 0..150_000);
    load(server, 100_000..200_000);
    load(server, 199_999..200_001);
    assert_eq!(server.sql(COUNTS), "250002,200001,1000");
}

#[test]
fn a_load_outlives_the_worker_that_was_encoding_it() {
    let mut fleet = lone(2);
    let server = &fleet.coordinators[0];
    load(server, 0..1);
    let bulk = half_done_load(server, None, 0..PART_ROWS);
    fleet.workers[0].kill();
    bulk.send(&numbered(0..10));
    assert_eq!(bulk.finish("").unwrap().rows, PART_ROWS as u64 + 10);
    assert_eq!(server.sql(COUNTS), format!("{},{PART_ROWS},1000", PART_ROWS + 11));
}
