//! Compaction and garbage collection, which run by themselves.

use std::fs;

use headcount_integration_tests::{Fleet, Layout, OpenLoad, wait_until};

use super::{COUNTS, PART_ROWS, half_done_load, into_t, load, numbered, under_queries};

fn eager() -> Fleet {
    let settings = &[("HEADCOUNT_UPKEEP_INTERVAL", "0.02")];
    Fleet::start(Layout { coordinators: 1, workers: 2, settings, ..Layout::default() })
}

fn objects(fleet: &Fleet) -> usize {
    fs::read_dir(fleet.sandbox.path("headcount-data/data")).unwrap().count()
}

#[test]
fn small_loads_end_as_one_segment_a_shard_and_their_files_go() {
    let fleet = eager();
    let server = &fleet.coordinators[0];
    (0..100).for_each(|number| load(server, number * 50..number * 50 + 100));
    under_queries(server, COUNTS, "10000,5050,1000", || {
        wait_until("the table is compacted", || server.status().unwrap().tables[0].segments == 8);
        wait_until("the garbage is collected", || objects(&fleet) <= 12);
    });
    let jobs = server.status().unwrap().jobs;
    for kind in ["load", "compaction", "garbage collection"] {
        assert!(jobs.iter().any(|job| job.kind == kind && job.state == "done"), "{jobs:?}");
    }
}

#[test]
fn a_slow_load_keeps_its_uploads_through_collections() {
    let fleet = eager();
    let server = &fleet.coordinators[0];
    load(server, 0..1);
    let slow = half_done_load(server, None, 0..PART_ROWS);
    let collections = || {
        let jobs = server.status().unwrap().jobs.into_iter();
        jobs.filter(|job| job.kind == "garbage collection").map(|job| job.id).max()
    };
    for _ in 0..3 {
        let last = collections();
        load(server, 0..1);
        wait_until("garbage is collected", || collections() > last);
    }
    slow.finish("").unwrap();
    assert_eq!(server.sql(COUNTS), format!("{},{PART_ROWS},1000", PART_ROWS + 4));
}

#[test]
fn dropped_tables_and_failed_loads_leave_no_files() {
    let fleet = eager();
    let server = &fleet.coordinators[0];
    load(server, 0..100);
    server.sql("DROP TABLE t");
    wait_until("the dropped table's files are gone", || objects(&fleet) == 0);

    let failing = OpenLoad::start(&server.url(), into_t(None), &numbered(0..PART_ROWS));
    wait_until("the load has uploaded something", || objects(&fleet) > 0);
    failing.end().unwrap_err();
    wait_until("the failed load's files are gone", || objects(&fleet) == 0);
}
