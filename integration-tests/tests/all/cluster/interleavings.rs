//! Races between real processes, each held open until the other side has run. The catalog's
//! tests force those that turn on a single write to storage.

use headcount_integration_tests::{Fleet, Layout, OpenLoad, Wire, Wired, wait_until};
use tonic::Code;

use super::{COUNTS, PART_ROWS, half_done_load, into_t, load, lone, numbered, try_load};

/// Two coordinators that know nothing of each other, so that both lead.
pub(super) fn split_brain() -> Fleet {
    let mut fleet = Fleet::start(Layout { on_s3: true, ..Layout::default() });
    for _ in 0..2 {
        let coordinator = fleet.spawn(&["coordinator"]);
        wait_until("the coordinator answers", || coordinator.status().is_some());
        fleet.workers.push(fleet.spawn(&["worker", "--join", &coordinator.url()]));
        fleet.coordinators.push(coordinator);
    }
    fleet
}

#[track_caller]
pub(super) fn wait_for_counts(fleet: &Fleet, expected: &str) {
    let version = |it: &Wired| it.status().unwrap().version;
    wait_until("both have the newest version", || {
        version(&fleet.coordinators[0]) == version(&fleet.coordinators[1])
    });
    fleet.coordinators.iter().for_each(|it| assert_eq!(it.sql(COUNTS), expected));
}

#[test]
fn two_leaders_never_give_a_value_two_codes() {
    let fleet = split_brain();
    for round in 0..10 {
        load(&fleet.coordinators[round % 2], round as i64..round as i64 + 2);
    }
    std::thread::scope(|scope| {
        for server in &fleet.coordinators {
            scope.spawn(|| load(server, 0..40_000));
        }
    });
    wait_for_counts(&fleet, "80020,40000,1000");
}

#[test]
fn two_leaders_that_both_pass_the_token_check_apply_once() {
    let fleet = split_brain();
    load(&fleet.coordinators[0], 0..1);
    let late = half_done_load(&fleet.coordinators[0], Some("once"), 0..PART_ROWS);
    let early = OpenLoad::start(
        &fleet.coordinators[1].url(),
        into_t(Some("once")),
        &numbered(0..PART_ROWS),
    );
    assert!(!early.finish("same").unwrap().repeated);
    assert!(late.finish("same").unwrap().repeated);
    wait_for_counts(&fleet, &format!("{},{PART_ROWS},1000", PART_ROWS + 1));
}

#[test]
fn appends_of_new_ids_and_a_bulk_load_do_not_starve_each_other() {
    let fleet = lone(2);
    let server = &fleet.coordinators[0];
    load(server, 0..1);
    let bulk = half_done_load(server, None, 0..PART_ROWS);
    load(server, PART_ROWS..PART_ROWS + 1);
    assert_eq!(server.sql("SELECT count(*) FROM t"), "2");

    // Each append brings an ID that the second part is about to find missing.
    bulk.send(&numbered(PART_ROWS..2 * PART_ROWS));
    let finishing = std::thread::spawn(|| bulk.finish("").unwrap());
    let mut appended = 2;
    while !finishing.is_finished() {
        load(server, PART_ROWS + appended..PART_ROWS + appended + 1);
        appended += 1;
    }
    let loaded = finishing.join().unwrap().rows as i64;
    assert_eq!(server.sql(COUNTS), format!("{},{loaded},1000", loaded + appended));
}

#[test]
fn a_load_cannot_enter_a_table_that_was_dropped_and_created_again() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    load(server, 0..1);
    let stale = half_done_load(server, None, 0..PART_ROWS);
    server.sql("DROP TABLE t");
    load(server, 7..9);
    stale.finish("").unwrap_err();
    assert_eq!(server.sql("SELECT id FROM t ORDER BY id"), "id7\nid8");
}

#[test]
fn a_worker_that_wakes_after_its_load_finished_elsewhere_does_no_harm() {
    let fleet = lone(2);
    let server = &fleet.coordinators[0];
    load(server, 0..1);
    // A quiet cluster gives every load to its first worker.
    fleet.workers[0].pause();
    load(server, 1..3);
    fleet.workers[0].resume();
    fleet.wait_ready();
    load(server, 2..4);
    assert_eq!(server.sql(COUNTS), "5,4,4");
}

#[test]
fn a_shard_that_two_workers_answer_for_counts_once() {
    let fleet = lone(2);
    let (server, cut_off) = (&fleet.coordinators[0], &fleet.workers[0].inbound);
    load(server, 0..200_000);
    let sql = "SELECT count(*), sum(rows), sum(ids) FROM
        (SELECT count(*) AS rows, count(DISTINCT id) AS ids FROM t GROUP BY n % 100000)";
    cut_off.set(Wire::Open);
    assert_eq!(server.sql(sql), "100000,200000,200000");
    let whole_reply = cut_off.replied_bytes();
    for tenths in [1, 5, 9] {
        cut_off.cut_after_replying(whole_reply * tenths / 10);
        assert_eq!(server.sql(sql), "100000,200000,200000");
        assert_eq!(cut_off.wire(), Wire::Cut);
        cut_off.set(Wire::Open);
        fleet.wait_ready();
    }
}

#[test]
fn a_write_that_cannot_be_announced_is_not_acknowledged() {
    let fleet =
        Fleet::start(Layout { coordinators: 2, workers: 1, etcd_members: 1, ..Layout::default() });
    let leader = &fleet.coordinators[fleet.leader()];
    load(leader, 0..1);
    let bulk = half_done_load(leader, None, 0..PART_ROWS);
    leader.to_etcd[0].set(Wire::Cut);
    assert_eq!(bulk.finish("").unwrap_err().code(), Some(Code::Unknown));

    // It was committed all the same, and the next leader finds it.
    let other = fleet.coordinators.iter().find(|it| it.pid() != leader.pid()).unwrap();
    try_load(other, 0..1).unwrap();
    assert_eq!(other.sql(COUNTS), format!("{},{PART_ROWS},1000", PART_ROWS + 2));
}
