//! `headcount backup` and `headcount verify`.

use std::{
    fs,
    sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst},
};

use headcount_integration_tests::{Cluster, Process, S3, Sandbox, wait_until};

use super::{EAGER, files_under, jobs, write};
use crate::cluster::StopOnDrop;

const CREATE: &str = "CREATE TABLE t AS SELECT 'id' || n AS id, n FROM range(1000) AS r(n)";

fn ask(sandbox: &Sandbox, data: &str, sql: &str) -> String {
    let csv = sandbox.run(&["sql", "--data", data, "--format", "csv", sql]).succeeds();
    csv.lines().nth(1).unwrap().into()
}

#[test]
fn a_backup_during_writes_and_collections_holds_all_that_was_acknowledged() {
    let cluster = Cluster::start_with(2, &EAGER);
    write(&cluster.server, "CREATE TABLE t (id TEXT, n BIGINT) WITH (shards = 4)");
    let (stop, acknowledged) = (AtomicBool::new(false), AtomicI64::new(0));
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        scope.spawn(|| {
            for n in (1..).take_while(|_| !stop.load(SeqCst)) {
                write(&cluster.server, &format!("INSERT INTO t VALUES ('a{n}', {n}), ('b', {n})"));
                acknowledged.store(n, SeqCst);
            }
        });
        wait_until("garbage is being collected", || {
            jobs(&cluster.server, "done").contains(&"garbage collection".into())
        });
        for _ in 0..4 {
            let before = acknowledged.load(SeqCst);
            cluster.run(&["backup", "--to", "copy"]).succeeds();
            let counts = "SELECT max(n), count(*), count(DISTINCT id) FROM t";
            let counts = ask(&cluster.sandbox, "copy", counts);
            let last: i64 = counts.split(',').next().unwrap().parse().unwrap();
            assert!(last >= before);
            assert_eq!(counts, format!("{last},{},{}", last * 2, last + 1));
            cluster.sandbox.run(&["verify", "--data", "copy"]).succeeds();
        }
    });
}

#[test]
fn the_next_backup_copies_only_what_is_new_and_never_overwrites_other_data() {
    let sandbox = Sandbox::new();
    let back_up = |arguments: &[&str]| sandbox.run(&[&["backup", "--to"], arguments].concat());
    sandbox.run(&["sql", CREATE]).succeeds();
    assert!(back_up(&["copy"]).stderr.contains("copied 1 object "));
    assert!(back_up(&["copy"]).stderr.contains("copied 0 objects"));
    sandbox.run(&["sql", "INSERT INTO t VALUES ('new', 1)"]).succeeds();
    assert!(back_up(&["copy"]).stderr.contains("copied 1 object "));

    sandbox.run(&["sql", "--data", "other", CREATE]).succeeds();
    assert!(back_up(&["copy", "--data", "other"]).fails().contains("a backup of another store"));
    assert!(back_up(&["other"]).fails().contains("has been written to"));
    back_up(&["headcount-data"]).fails();

    // Restoring is using it.
    sandbox.run(&["sql", "--data", "copy", "INSERT INTO t VALUES ('id7', 7), ('z', 0)"]).succeeds();
    assert!(back_up(&["copy"]).fails().contains("has been written to"));
    assert_eq!(ask(&sandbox, "copy", "SELECT count(*), count(DISTINCT id) FROM t"), "1003,1002");
}

#[test]
fn a_backup_goes_to_a_bucket_and_back() {
    let (sandbox, s3) = (Sandbox::new(), S3::start());
    let url = format!("s3://{}/backup", S3::BUCKET);
    sandbox.run(&["sql", CREATE]).succeeds();
    for arguments in [&["backup", "--to", &url][..], &["backup", "--data", &url, "--to", "back"]] {
        let mut command = sandbox.command(arguments);
        command.envs(S3::variables(&format!("http://{}", s3.address)));
        Process::spawn(command).finish().succeeds();
    }
    assert_eq!(ask(&sandbox, "back", "SELECT count(DISTINCT id) FROM t"), "1000");
}

#[test]
fn damage_is_named_by_verify_and_kept_out_of_a_backup() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sql", CREATE]).succeeds();
    sandbox.run(&["backup", "--to", "copy"]).succeeds();
    let data = sandbox.path("headcount-data/data");
    let old = files_under(&data).remove(0);
    sandbox.run(&["sql", "INSERT INTO t VALUES ('new', 1)"]).succeeds();
    assert!(sandbox.run(&["verify"]).succeeds().contains("intact"));

    let new = files_under(&data).into_iter().find(|path| *path != old).unwrap();
    let mut bytes = fs::read(&new).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&new, bytes).unwrap();
    fs::remove_file(&old).unwrap();
    let verified = sandbox.run(&["verify"]);
    for (path, problem) in [(&new, "is damaged"), (&old, "is missing")] {
        let line = format!("{} {problem}", path.file_name().unwrap().display());
        assert!(verified.stdout.contains(&line), "{}", verified.stdout);
    }
    assert!(verified.fails().contains("damaged or missing: 2 of"));
    assert!(sandbox.run(&["backup", "--to", "copy"]).fails().contains("is damaged"));
    assert_eq!(ask(&sandbox, "copy", "SELECT count(DISTINCT id) FROM t"), "1000");
}
