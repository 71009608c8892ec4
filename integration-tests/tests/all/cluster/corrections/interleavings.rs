//! Corrections that race with other writes, each held open until the other side has run.

use headcount_integration_tests::{Fleet, OpenLoad, Wire, Wired, wait_until};
use headcount_proto::v1::LoadStart;
use tonic::Code;

use super::{jobs, write};
use crate::cluster::{
    COUNTS, PART_ROWS, half_done_load,
    interleavings::{split_brain, wait_for_counts},
    into_t, load, lone, numbered,
};

fn replacing(node: &Wired, numbers: std::ops::Range<i64>) -> OpenLoad {
    let start = LoadStart { replace: Some("n >= 100".into()), ..into_t(None) };
    OpenLoad::start(&node.url(), start, &numbered(numbers))
}

#[test]
fn two_replaces_of_the_same_empty_range_leave_one_set_of_rows() {
    for fleet in [lone(2), split_brain()] {
        let (one, other) = (&fleet.coordinators[0], fleet.coordinators.last().unwrap());
        load(one, 0..10);
        let (first, second) = (replacing(one, 100..150), replacing(other, 100..130));
        wait_until("both have begun", || {
            let running = [one, other].map(|node| jobs(node, "running")).concat();
            running.iter().filter(|kind| *kind == "replace").count() >= 2
        });
        assert_eq!(first.finish("").unwrap().removed, 0);
        assert_eq!(second.finish("").unwrap().removed, 50);
        assert_eq!(other.sql(COUNTS), "40,40,40");
    }
}

/// Runs `statement` while one worker's share of it is held up, and `insert` meanwhile.
/// Says whether the insert committed first, as it does unless that worker is given up on.
fn with_an_insert_in_the_middle(fleet: &Fleet, statement: &str, insert: &str) -> bool {
    // A quiet cluster gives every load to its first worker.
    let (server, held_up) = (&fleet.coordinators[0], &fleet.workers[1].inbound);
    held_up.set(Wire::Frozen);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| write(server, statement));
        wait_until("the statement is at work", || {
            let jobs = server.status().unwrap().jobs;
            running.is_finished() || jobs.iter().any(|job| job.progress.starts_with("finding"))
        });
        let inserted = write(server, insert);
        held_up.set(Wire::Open);
        inserted.version < running.join().unwrap().version
    })
}

#[test]
fn a_delete_or_an_erasure_covers_the_rows_that_arrive_while_it_runs() {
    for statement in [
        "DELETE FROM t WHERE n % 2 = 1",
        "DELETE FROM t WHERE n % 2 IN (SELECT n FROM t WHERE id = 'id1')",
        "ERASE FROM t WHERE n % 2 = 1",
    ] {
        let fleet = lone(2);
        let server = &fleet.coordinators[0];
        load(server, 0..100);
        // The row that stays uses values that were about to lose their last rows.
        let insert = "INSERT INTO t VALUES ('late', 'late', 101), ('id1', 'tag3', 102)";
        let covered = with_an_insert_in_the_middle(&fleet, statement, insert);
        let late_rows = server.sql("SELECT id, tag FROM t WHERE n > 100 ORDER BY id");
        assert_eq!(late_rows, if covered { "id1,tag3" } else { "id1,tag3\nlate,late" });
        assert_eq!(server.sql("SELECT count(*), count(id) FROM t WHERE n < 100"), "50,50");
    }
}

#[test]
fn a_load_that_has_encoded_an_erased_id_fails_by_name() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    load(server, 0..10);
    let doomed = half_done_load(server, None, 0..PART_ROWS);
    write(server, "ERASE FROM t WHERE id = 'id5'");
    let error = doomed.finish("").unwrap_err();
    assert!(error.code() == Some(Code::Aborted) && error.to_string().contains("erased"), "{error}");
    load(server, 4..12);
    assert_eq!(server.sql(COUNTS), "17,12,12");
}

#[test]
fn a_load_that_has_encoded_nothing_yet_outlasts_an_erasure() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    load(server, 0..10);
    let waiting = OpenLoad::start(&server.url(), into_t(None), &numbered(5..6));
    wait_until("the load has begun", || jobs(server, "running").contains(&"load".into()));
    write(server, "ERASE FROM t WHERE id = 'id5'");
    waiting.finish("").unwrap();
    assert_eq!(server.sql("SELECT id, tag FROM t WHERE n = 5"), "id5,tag5");
}

#[test]
fn a_rival_leaders_load_cannot_commit_an_erased_code() {
    let fleet = split_brain();
    let [one, other] = &fleet.coordinators[..] else { unreachable!() };
    load(one, 0..10);
    wait_for_counts(&fleet, "10,10,10");
    let doomed = half_done_load(one, None, 0..PART_ROWS);
    write(other, "ERASE FROM t WHERE id = 'id5'");
    doomed.finish("").unwrap_err();
    load(one, 5..6);
    wait_for_counts(&fleet, "10,10,10");
    assert_eq!(one.sql("SELECT id FROM t WHERE n = 5"), "id5");
}

#[test]
fn a_delete_finishes_on_another_worker_when_its_own_dies() {
    let mut fleet = lone(2);
    load(&fleet.coordinators[0], 0..100);
    fleet.workers[1].pause();
    let Fleet { coordinators, workers, .. } = &mut fleet;
    std::thread::scope(|scope| {
        let deleting = scope.spawn(|| write(&coordinators[0], "DELETE FROM t WHERE n >= 10"));
        wait_until("the delete has begun", || {
            deleting.is_finished() || jobs(&coordinators[0], "running").contains(&"delete".into())
        });
        workers[1].kill();
        assert_eq!(deleting.join().unwrap().rows, 90);
    });
    assert_eq!(coordinators[0].sql(COUNTS), "10,10,10");
}
