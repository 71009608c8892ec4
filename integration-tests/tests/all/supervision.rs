//! `serve` and its worker processes.

use headcount_integration_tests::*;

#[test]
fn a_worker_that_dies_is_started_again() {
    let cluster = Cluster::start(2);
    cluster.sql("CREATE TABLE t (id INT) WITH (key = 'id'); INSERT INTO t VALUES (1), (2), (2)");
    let before = cluster.worker_pids();
    before.iter().for_each(|&pid| signal(pid, Signal::SIGKILL));
    wait_until("both are replaced", || {
        cluster.worker_pids().iter().filter(|pid| !before.contains(pid)).count() == 2
    });
    assert_eq!(cluster.sql("SELECT count(DISTINCT id) FROM t"), "2");
}

#[test]
fn workers_exit_when_serve_is_killed() {
    let mut cluster = Cluster::start(3);
    let workers = cluster.worker_pids();
    assert!(workers.iter().all(|&pid| is_running(pid) && pid != cluster.server.pid()));
    cluster.server.kill();
    wait_until("the workers are gone", || !workers.iter().any(|&pid| is_running(pid)));
}

#[test]
fn sigterm_stops_everything_cleanly() {
    let mut cluster = Cluster::start(2);
    let workers = cluster.worker_pids();
    cluster.server.wait_for_log("serving");
    assert!(cluster.server.terminate().success());
    assert!(!workers.iter().any(|&pid| is_running(pid)));
    assert!(!cluster.sandbox.path("headcount-data/server.json").exists());
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let sandbox = Sandbox::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let cases: [(&[&str], &str); 6] = [
        (&["serve", "--listen", &taken], &taken),
        (&["serve", "--listen", "7433"], "HOST:PORT"),
        (&["serve", "--workers", "0"], "--workers"),
        (&["serve", "--memory-limit", "plenty"], "4GB"),
        (&["serve", "--memory-limit", "64MB", "--workers", "8"], "--memory-limit"),
        (&["worker"], "--join"),
    ];
    for (arguments, expected) in cases {
        let message = sandbox.run(arguments).fails();
        assert!(message.contains(expected), "{arguments:?}: {message}");
    }
}

#[test]
fn every_server_flag_has_a_variable() {
    let sandbox = Sandbox::new();
    for command in ["serve", "coordinator", "worker"] {
        let help = sandbox.run(&[command, "--help"]).succeeds();
        let flags = help.lines().filter_map(|line| line.trim_start().strip_prefix("--"));
        let names: Vec<_> = flags.filter_map(|flag| flag.split(' ').next()).collect();
        assert!(names.contains(&"memory-limit"), "{help}");
        for name in names {
            let variable = format!("[env: HEADCOUNT_{}", name.to_uppercase().replace('-', "_"));
            assert!(help.contains(&variable), "{command} --{name}");
        }
    }
}

#[test]
fn json_logs_follow_a_query_from_coordinator_to_workers() {
    let flags = ["--log-format=json", "--log=warn,headcount=debug", "--slow-query=0.000001"];
    let cluster = Cluster::start_with(2, &flags);
    let ids: Vec<_> = (0..200).map(|id| format!("({id})")).collect();
    cluster.sql("CREATE TABLE t (id INT) WITH (key = 'id')");
    cluster.sql(&format!("INSERT INTO t VALUES {}", ids.join(",")));
    let sql = "SELECT count(DISTINCT id) FROM t";
    cluster.sql(sql);
    cluster.server.wait_for_log(sql);

    let log = cluster.server.log();
    let events = log.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let events: Vec<_> = events.collect();
    let slow = events.iter().find(|event| event["sql"] == sql).unwrap();
    assert_eq!(slow["target"], "headcount::slow");
    assert!(slow["query_id"].is_string(), "{slow}");
    let on_a_worker = |event: &serde_json::Value| {
        let is_worker = event["target"].as_str().unwrap().starts_with("headcount_worker");
        is_worker && event["query_id"] == slow["query_id"]
    };
    assert!(events.iter().any(on_a_worker), "{log}");
}
