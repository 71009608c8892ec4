//! `headcount watch` and `headcount load --follow`.

use std::{
    io::Write,
    process::{ChildStdin, Command, Stdio},
};

use serde_json::{Value, json};

use super::*;

fn piped(mut command: Command) -> (Process, ChildStdin) {
    command.stdin(Stdio::piped());
    let mut process = Process::spawn(command);
    let pipe = process.stdin();
    (process, pipe)
}

#[test]
fn rows_from_a_pipe_reach_a_watcher_while_the_pipe_is_open() {
    let cluster = Cluster::start(2);
    let (loader, mut pipe) = piped(cluster.command(&["load", "t", "-", "--follow", "--key", "id"]));
    pipe.write_all(b"id;country\r\n007;NO\r\n").unwrap();
    loader.wait_for_log("Created table t");
    let sql = "SELECT country, count(DISTINCT id) AS n FROM t GROUP BY 1";
    let watcher = Process::spawn(cluster.command(&["watch", "--format", "json", sql]));
    let table = Process::spawn(cluster.command(&["watch", sql]));
    watcher.wait_for_log("snapshot");

    pipe.write_all(b"7;NO\r\n8;\"two\n").unwrap();
    watcher.wait_for_log(r#""n":2"#);
    pipe.write_all(b"lines\"\r\n").unwrap();
    table.wait_for_log("2 rows at version");
    watcher.wait_for_log("lines");
    let event = |line: &str| {
        let mut event: Value = serde_json::from_str(line).unwrap();
        assert!(event.as_object_mut().unwrap().remove("version").unwrap().is_u64());
        event
    };
    let expected = [("snapshot", "NO", 1), ("change", "NO", 2), ("change", "two\nlines", 1)].map(
        |(kind, country, n)| json!({"kind": kind, "upserts": [{"country": country, "n": n}], "deletes": []}),
    );
    assert_eq!(watcher.log().lines().map(event).collect::<Vec<_>>(), expected);

    pipe.write_all(b"9;SE").unwrap();
    drop(pipe);
    let loaded = loader.finish();
    assert!(loaded.stderr.contains("Loaded 4 rows into t"), "{loaded:?}");
    loaded.succeeds();
    cluster.sql("DROP TABLE t");
    assert!(watcher.finish().fails().contains("the watch has ended"));
}

#[test]
fn a_bad_line_ends_the_stream_after_the_lines_before_it_unless_it_is_set_aside() {
    let cluster = cluster_with_table(1);
    let follow = |flags: &[&str]| {
        let command = cluster.command(&[&["load", "t", "-", "--follow"], flags].concat());
        let (loader, mut pipe) = piped(command);
        let before: u64 = cluster.sql("SELECT count(*) FROM t").parse().unwrap();
        pipe.write_all(b"{\"id\": \"a\", \"cents\": 1}\n\n").unwrap();
        let grown = (before + 1).to_string();
        wait_until("the first row is in", || cluster.sql("SELECT count(*) FROM t") == grown);
        let rest = r#"{"id": "b", "device": "phone"}
{"id": "c", "cents": "much"}
{"id": "d"}
"#;
        pipe.write_all(rest.as_bytes()).unwrap();
        drop(pipe);
        loader.finish()
    };
    let error = follow(&[]).fails();
    assert!(error.contains("Loaded 2 rows"), "{error}");
    assert!(error.contains("standard input, line 4, column cents"), "{error}");
    assert_eq!(cluster.sql("SELECT id, device FROM t ORDER BY 1"), "a,\nb,phone");

    follow(&["--rejects", "bad.jsonl"]).succeeds();
    assert_eq!(cluster.sql("SELECT count(*), max(id) FROM t"), "5,d");
    let rejected = std::fs::read_to_string(cluster.sandbox.path("bad.jsonl")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&rejected).unwrap()["line"], 4);
}

#[test]
fn with_no_server_a_watcher_takes_over_the_folder_from_the_loader() {
    let sandbox = Sandbox::new();
    let (loader, mut pipe) = piped(sandbox.command(&["load", "t", "-", "--follow"]));
    pipe.write_all(b"visitor,page\na,/\n").unwrap();
    loader.wait_for_log("Created table t");
    let sql = "SELECT count(DISTINCT visitor) AS n FROM t";
    let watcher = Process::spawn(sandbox.command(&["watch", "--format", "json", sql]));
    watcher.wait_for_log(r#""n":1"#);
    drop(pipe);
    loader.finish().succeeds();
    sandbox.run(&["sql", "INSERT INTO t VALUES ('b', '/')"]).succeeds();
    watcher.wait_for_log(r#""n":2"#);
}
