//! A load is all there or not at all, whoever is killed and whenever.

use std::time::Instant;

use headcount_integration_tests::*;

const FILES: usize = 3;
const ROWS_PER_FILE: usize = 12_000;
const ROWS: usize = FILES * ROWS_PER_FILE;
/// Kills are spread over the time that one whole load takes, and a little past it.
const MOMENTS: [f64; 6] = [0.15, 0.4, 0.6, 0.8, 0.95, 1.1];

/// Starts a load of visitors that no other round has.
fn start_load(cluster: &Cluster, round: usize) -> Process {
    let folder = format!("round-{round}");
    for file in 0..FILES {
        let row = |n| format!("{round},v{round}-{file}-{n},/page-{round}-{}\n", n % 50);
        let rows: String = (0..ROWS_PER_FILE).map(row).collect();
        cluster
            .sandbox
            .write(format!("{folder}/{file}.csv"), format!("round,visitor,page\n{rows}"));
    }
    Process::spawn(cluster.command(&["load", "t", &folder, "--key", "visitor"]))
}

fn counts(cluster: &Cluster, round: usize) -> String {
    let measures = "count(*), count(DISTINCT visitor), count(DISTINCT page)";
    cluster.sql(&format!("SELECT {measures} FROM t WHERE round = {round}"))
}

fn kill_at_every_moment(kill: impl Fn(&mut Cluster, &mut Process)) {
    let mut cluster = Cluster::start(2);
    let (first, started) = (start_load(&cluster, 0), Instant::now());
    first.finish().succeeds();
    let whole_load = started.elapsed();
    let all = format!("{ROWS},{ROWS},50");

    for (round, moment) in (1..).zip(MOMENTS) {
        let mut load = start_load(&cluster, round);
        // This only chooses when to kill: any moment must pass.
        std::thread::sleep(whole_load.mul_f64(moment));
        kill(&mut cluster, &mut load);
        let acknowledged = load.wait().success();
        let found = counts(&cluster, round);
        assert!(found == all || (found == "0,0,0" && !acknowledged), "round {round}: {found}");
    }
    // What was cut short can be loaded now, and what was not is skipped.
    cluster.restart();
    for round in 0..=MOMENTS.len() {
        start_load(&cluster, round).finish().succeeds();
        assert_eq!(counts(&cluster, round), all);
    }
}

#[test]
fn killing_the_command() {
    kill_at_every_moment(|_, load| load.kill());
}

#[test]
fn killing_the_server() {
    kill_at_every_moment(|cluster, _| cluster.restart());
}

#[test]
fn killing_a_worker() {
    kill_at_every_moment(|cluster, _| {
        let victim = cluster.worker_pids()[0];
        signal(victim, Signal::SIGKILL);
        wait_until("it is replaced", || {
            cluster.worker_pids().iter().filter(|&&pid| pid != victim).count() == 2
        });
    });
}
