//! Several coordinators, and etcd.

use headcount_integration_tests::{
    Fleet, Layout, Signal, Wire, block_on, rows, signal, wait_until,
};

use super::{COUNTS, PART_ROWS, half_done_load, load, try_load, under_queries};

fn with_etcd(etcd_members: usize) -> Fleet {
    let fleet =
        Fleet::start(Layout { coordinators: 2, workers: 2, etcd_members, ..Layout::default() });
    load(&fleet.coordinators[0], 0..1);
    fleet
}

/// Writes through each coordinator in turn, and at once reads through the other.
#[track_caller]
fn assert_writes_are_seen_everywhere(fleet: &Fleet, rounds: i64) {
    let before: i64 = fleet.coordinators[0].sql("SELECT count(*) FROM t").parse().unwrap();
    for number in before..before + rounds {
        let writer = &fleet.coordinators[number as usize % 2];
        match number % 4 < 2 {
            true => load(writer, number..number + 1),
            false => drop(writer.sql(&format!("INSERT INTO t (id) VALUES ('id{number}')"))),
        }
        let reader = &fleet.coordinators[(number as usize + 1) % 2];
        assert_eq!(reader.sql("SELECT count(DISTINCT id) FROM t"), (number + 1).to_string());
    }
}

#[test]
fn what_one_coordinator_acknowledges_the_other_sees_at_once() {
    assert_writes_are_seen_everywhere(&with_etcd(1), 40);
}

#[test]
fn clients_fail_over_and_writes_resume_when_the_leader_is_killed() {
    let mut fleet = with_etcd(1);
    let leader = fleet.leader();
    fleet.coordinators[leader].kill();
    let insert = "INSERT INTO t VALUES ('new', 'new', 0)";
    block_on(async { rows(&fleet.client(), insert).await }).unwrap();
    assert_eq!(block_on(async { rows(&fleet.client(), COUNTS).await }).unwrap(), [["2"; 3]]);

    fleet.coordinators[leader].restart();
    assert_ne!(fleet.leader(), leader);
    assert_writes_are_seen_everywhere(&fleet, 4);
}

#[test]
fn a_leader_that_drains_hands_over_at_once_and_finishes_its_load() {
    let mut fleet = with_etcd(1);
    let mut leader = fleet.coordinators.remove(fleet.leader());
    let other = &fleet.coordinators[0];
    let bulk = half_done_load(&leader, None, 0..PART_ROWS);
    signal(leader.pid(), Signal::SIGTERM);
    wait_until("the other leads", || other.sees("coordinator", "leader") == [other.pid()]);
    load(other, 0..1);
    bulk.finish("").unwrap();
    assert!(leader.wait().success());
    assert_eq!(other.sql(COUNTS), format!("{},{PART_ROWS},1000", PART_ROWS + 2));
}

#[test]
fn losing_any_one_of_three_etcd_members_fails_nothing() {
    let mut fleet = with_etcd(3);
    for member in 0..3 {
        let etcd = fleet.etcd.as_mut().unwrap();
        match member {
            1 => etcd.members[member].pause(),
            _ => etcd.members[member].kill(),
        }
        assert_writes_are_seen_everywhere(&fleet, 8);
        let etcd = fleet.etcd.as_mut().unwrap();
        etcd.members[member].respawn();
        etcd.wait_ready();
    }
}

#[test]
fn the_cluster_is_rebuilt_when_etcd_loses_all_its_data() {
    let mut fleet = with_etcd(1);
    assert_writes_are_seen_everywhere(&fleet, 3);
    let etcd = fleet.etcd.as_mut().unwrap();
    under_queries(&fleet.coordinators[1], "SELECT count(*) FROM t", "4", || etcd.lose_all_data());
    assert_writes_are_seen_everywhere(&fleet, 4);
    // A coordinator that starts now finds the workers only if they have listed themselves again.
    fleet.grow(1, 0);
    assert_eq!(fleet.coordinators[2].sql("SELECT count(*) FROM t"), "8");
}

#[test]
fn a_coordinator_cut_off_from_etcd_reads_fresh_and_refuses_to_write() {
    let fleet = with_etcd(1);
    let (leader, follower) =
        (&fleet.coordinators[fleet.leader()], &fleet.coordinators[1 - fleet.leader()]);
    follower.to_etcd[0].set(Wire::Frozen);
    load(leader, 1..2);
    assert_eq!(follower.sql(COUNTS), "2,2,2");
    wait_until("it knows that it is cut off", || {
        !follower.sees("coordinator", "unknown").is_empty()
    });
    let refusal = try_load(follower, 2..3).unwrap_err().to_string();
    assert!(refusal.contains("etcd at http://127.0.0.1"), "{refusal}");

    follower.to_etcd[0].set(Wire::Open);
    assert_writes_are_seen_everywhere(&fleet, 4);
}

#[test]
fn an_old_copy_of_the_store_is_not_served_under_the_same_etcd() {
    let fleet = with_etcd(1);
    fleet.sandbox.write(
        "copy/headcount.json",
        std::fs::read(fleet.sandbox.path("headcount-data/headcount.json")).unwrap(),
    );
    let mut stale = fleet.spawn(&["coordinator", "--data", "copy"]);
    assert_eq!(stale.wait().code(), Some(1));
    assert!(stale.log().contains("it is a copy or a backup"), "{}", stale.log());
}
