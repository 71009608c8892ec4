//! Workers that come, go, stall and do not belong.

use std::process::Command;

use headcount_integration_tests::{Fleet, Layout, Signal, Wire, block_on, signal, wait_until};
use headcount_proto::internal::{Member, lobby_client::LobbyClient};

use super::{COUNTS, load, lone, under_queries};

const LOADED: &str = "20000,20000,1000";

fn loaded(workers: usize) -> Fleet {
    let fleet = lone(workers);
    load(&fleet.coordinators[0], 0..20_000);
    fleet
}

#[test]
fn killing_one_of_three_workers_fails_no_query() {
    let mut fleet = loaded(3);
    for worker in &mut fleet.workers {
        under_queries(&fleet.coordinators[0], COUNTS, LOADED, || worker.kill());
        under_queries(&fleet.coordinators[0], COUNTS, LOADED, || worker.restart());
    }
}

#[test]
fn a_stalled_worker_loses_its_shards_and_gets_them_back() {
    let fleet = loaded(2);
    let server = &fleet.coordinators[0];
    under_queries(server, COUNTS, LOADED, || fleet.workers[1].pause());
    assert_eq!(server.sees("worker", "ready"), [fleet.workers[0].pid()]);
    under_queries(server, COUNTS, LOADED, || {
        fleet.workers[1].resume();
        fleet.wait_ready();
    });
}

#[test]
fn a_query_waits_for_the_only_worker_to_be_restarted() {
    let mut fleet = loaded(1);
    under_queries(&fleet.coordinators[0], COUNTS, LOADED, || fleet.workers[0].restart());
}

#[test]
fn a_new_owner_warms_up_before_it_takes_over_from_a_worker_that_drains() {
    let layout = Layout { coordinators: 1, workers: 2, on_s3: true, ..Layout::default() };
    let mut fleet = Fleet::start(layout);
    let server = &fleet.coordinators[0];
    load(server, 0..20_000);
    let [staying, leaving] = &mut fleet.workers[..] else { unreachable!() };
    let storage = staying.to_s3.as_ref().unwrap();
    under_queries(server, COUNTS, LOADED, || storage.set(Wire::Frozen));
    // The worker that stays cannot read its new shards yet, so the other goes on serving them.
    under_queries(server, COUNTS, LOADED, || {
        signal(leaving.pid(), Signal::SIGTERM);
        wait_until("it is draining", || server.sees("worker", "draining") == [leaving.pid()]);
    });
    assert_eq!(leaving.exit_status(), None);
    under_queries(server, COUNTS, LOADED, || {
        storage.set(Wire::Open);
        assert!(leaving.wait().success());
    });
}

#[test]
fn a_worker_on_other_storage_is_refused_by_name() {
    let fleet = loaded(1);
    fleet.sandbox.run(&["sql", "--data", "other", "CREATE TABLE t (id TEXT)"]).succeeds();
    let copied = Command::new("cp")
        .arg("-r")
        .arg(fleet.sandbox.data())
        .arg(fleet.sandbox.path("copy"))
        .status();
    assert!(copied.unwrap().success());
    for (data, reason) in
        [("other", "worker-1 uses other storage"), ("copy", "worker-1 uses a copy")]
    {
        let mut stranger = fleet.spawn_worker(&["--data", data]);
        assert_eq!(stranger.wait().code(), Some(1));
        assert!(stranger.log().contains(reason), "{}", stranger.log());
    }
    assert_eq!(fleet.coordinators[0].sql(COUNTS), LOADED);
}

#[test]
fn a_worker_of_another_release_is_refused_by_name() {
    let fleet = lone(0);
    let old = Member { id: "old".into(), release: "0.0.1".into(), ..Member::default() };
    let url = fleet.coordinators[0].url();
    let refusal = block_on(async { LobbyClient::connect(url).await.unwrap().join(old).await });
    assert!(refusal.unwrap_err().message().starts_with("worker old runs release 0.0.1"));
}
