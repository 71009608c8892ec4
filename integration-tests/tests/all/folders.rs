//! Commands that name a data folder, with or without a server on it.

use std::{
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::{Child, Stdio},
};

use headcount_integration_tests::*;

use crate::commands::endless;

const CREATE: &str = "CREATE TABLE t (id TEXT) WITH (key = 'id')";

fn count(sandbox: &Sandbox) -> String {
    sandbox.run(&["sql", "--format=csv", "SELECT count(DISTINCT id) AS n FROM t"]).succeeds()
}

/// A command that is its own server, and stays so until the test stops reading its rows.
struct Host(Child);

impl Host {
    fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(&["sql", "--format=csv", &endless("d0")]);
        let mut host = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        BufReader::new(host.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        host
    }

    fn let_finish(&mut self) {
        drop(self.0.stdout.take());
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn only_a_write_creates_a_store_and_it_says_where() {
    let sandbox = Sandbox::new();
    for reading in [&["sql", "SHOW TABLES"][..], &["sql", "SELEC 1"], &["status"]] {
        let message = sandbox.run(reading).fails();
        assert!(message.contains("no Headcount data at /"), "{message}");
    }
    assert!(!sandbox.path("headcount-data").exists());

    let created = sandbox.run(&["sql", CREATE]).stderr;
    assert!(created.contains("Created a store at /") && created.contains("headcount-data"));
    assert!(!sandbox.run(&["sql", "INSERT INTO t VALUES ('a')"]).stderr.contains("Created"));
    assert_eq!(count(&sandbox), "n\n1\n");
}

#[test]
fn commands_use_the_server_that_is_running_on_their_folder() {
    let cluster = Cluster::start(2);
    let status = cluster.sandbox.run(&["status"]).succeeds();
    assert!(status.contains(cluster.server.address()), "{status}");
}

#[test]
fn a_typed_folder_wins_over_a_server_in_the_environment() {
    let cluster = Cluster::start(1);
    cluster.run(&["sql", "--data", "elsewhere", CREATE]).succeeds();
    assert_eq!(cluster.sql("SHOW TABLES"), "");
}

#[test]
fn a_store_is_private_even_in_a_folder_that_is_not() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.data()).unwrap();
    sandbox.run(&["sql", CREATE]).succeeds();
    let entries: Vec<_> = std::fs::read_dir(sandbox.data()).unwrap().map(Result::unwrap).collect();
    assert!(!entries.is_empty());
    for entry in entries {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}

#[test]
fn a_commands_own_server_is_private_to_the_folders_owner() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sql", CREATE]).succeeds();
    let host = Host::start(&sandbox);
    let address = sandbox.path("headcount-data/server.json");
    for path in [&sandbox.path("headcount-data"), &address] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    let published: serde_json::Value =
        serde_json::from_slice(&std::fs::read(address).unwrap()).unwrap();
    let stranger = sandbox.run(&["status", "--server", published["url"].as_str().unwrap()]);
    assert!(stranger.fails().contains("needs a token"));
    assert!(sandbox.run(&["status"]).succeeds().contains(&format!(" {} ", host.0.id())));
}

#[test]
fn a_command_takes_over_when_the_one_that_served_it_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sql", CREATE]).succeeds();
    let host = Host::start(&sandbox);
    // The results are more than a pipe holds, so the last statement waits until the test reads.
    let script =
        format!("{}INSERT INTO t VALUES ('a')", "SELECT repeat('x', 10000) AS x;".repeat(100));
    let mut guest = sandbox.command(&["sql", "--format=csv", &script]);
    let mut guest = guest.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(guest.stdout.take().unwrap()).lines();
    lines.next();
    drop(host);
    assert_eq!(lines.count(), 199);
    assert!(guest.wait().unwrap().success());
    assert_eq!(count(&sandbox), "n\n1\n");
}

#[test]
fn many_commands_at_once_all_succeed() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sql", CREATE]).succeeds();
    let commands = (0..12).map(|n| {
        let file = sandbox.write(format!("{n}.csv"), format!("id\nloaded-{n}\n"));
        let insert = format!("INSERT INTO t VALUES ('inserted-{n}')");
        let load = ["load", "t", file.to_str().unwrap()];
        Process::spawn(if n % 2 == 0 {
            sandbox.command(&load)
        } else {
            sandbox.command(&["sql", &insert])
        })
    });
    for command in commands.collect::<Vec<_>>() {
        command.finish().succeeds();
    }
    let counts = "SELECT count(*) AS n, count(DISTINCT id) AS ids FROM t";
    assert_eq!(sandbox.run(&["sql", "--format=csv", counts]).succeeds(), "n,ids\n12,12\n");
}

#[test]
fn serve_waits_for_a_command_but_not_for_another_server() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sql", CREATE]).succeeds();
    let mut host = Host::start(&sandbox);
    let mut server = sandbox.node(&["serve"]).spawn();
    server.wait_for_log("waiting for process");
    host.let_finish();
    server.wait_for_log("serving");
    server.wait_ready();

    let refusal = sandbox.run(&["serve", "--listen", "127.0.0.1:0"]).fails();
    assert!(refusal.contains("already serving") && refusal.contains(server.address()), "{refusal}");
}
