//! What an erasure leaves behind.

use std::path::{Path, PathBuf};

use headcount_integration_tests::{Cluster, Fleet, Layout, OpenLoad, Process, Sandbox, wait_until};

use super::{jobs, traces, write};
use crate::cluster::{PART_ROWS, into_t, numbered};

const PHONE: i64 = 4_790_000_000;
const CREATE: &str = "CREATE TABLE people (id TEXT, email TEXT, phone BIGINT, page TEXT) \
    WITH (key = 'id', shards = 4)";
const ERASE: &str = "ERASE FROM people WHERE id IN ('SECRET-ID', 'never-seen')";
const COUNTS: &str = "SELECT count(*), count(DISTINCT id), count(DISTINCT email), \
    count(DISTINCT page), max(length(email)) FROM people";
const AFTERWARDS: &str = "2000,500,500,10,15";

/// The secret person's rows are old and new, live, deleted and overwritten.
fn history() -> [String; 7] {
    let others = format!(
        "INSERT INTO people SELECT 'id' || (n % 500), (n % 500) || '@example.org', \
         {PHONE} + 1 + n, 'page' || (n % 10) FROM range(1000) AS r(n)"
    );
    let secret = |email: &str| format!("VALUES ('SECRET-ID', '{email}', {PHONE}, 'page1')");
    [
        CREATE.into(),
        format!("{others} UNION ALL {}", secret("SECRET-DELETED@example.org")),
        format!("{others} UNION ALL {}", secret("SECRET-OVERWRITTEN@example.org")),
        "DELETE FROM people WHERE email LIKE '%DELETED%'".into(),
        "UPDATE people SET email = 'SECRET-CURRENT@example.org' WHERE id LIKE 'S%'".into(),
        "CREATE TABLE pages AS SELECT DISTINCT page FROM people".into(),
        "CREATE TABLE top AS SELECT * FROM pages LIMIT 1".into(),
    ]
}

/// The phone number is its column's least, which layouts and encodings spell out as a varint.
fn all_traces(folder: &Path) -> [Vec<PathBuf>; 2] {
    let mut phone = Vec::new();
    prost::encoding::encode_varint(PHONE as u64 * 2, &mut phone);
    [traces(folder, b"SECRET"), traces(folder, &phone)]
}

#[track_caller]
fn assert_no_trace(folder: &Path) {
    assert_eq!(all_traces(folder).concat(), Vec::<PathBuf>::new());
}

#[test]
fn no_file_holds_an_erased_value_and_the_next_backup_drops_it() {
    let cluster = Cluster::start_with(2, &["--slow-query", "0.000001"]);
    let folder = cluster.sandbox.path("");
    history().iter().for_each(|sql| _ = write(&cluster.server, sql));
    let view = "CREATE MATERIALIZED VIEW by_email AS SELECT email, count(*) FROM people GROUP BY 1";
    write(&cluster.server, view);
    cluster.run(&["backup", "--to", "backup"]).succeeds();
    for place in ["headcount-data", "backup"] {
        assert!(all_traces(&folder.join(place)).iter().all(|files| !files.is_empty()));
    }

    let erased = write(&cluster.server, ERASE);
    assert_no_trace(&folder.join("headcount-data"));
    assert_eq!(erased.rows, 1);
    assert!(erased.message.ends_with("left alone: pages, top"), "{}", erased.message);
    assert!(jobs(&cluster.server, "done").contains(&"erasure".into()));
    cluster.server.wait_for_log("ERASE");
    assert!(!cluster.server.log().contains("never-seen"));
    assert_eq!(cluster.sql(COUNTS), AFTERWARDS);
    assert_eq!(cluster.sql("SELECT count(*) FROM by_email"), "500");

    cluster.run(&["backup", "--to", "backup"]).succeeds();
    assert_no_trace(&folder.join("backup"));
    cluster.run(&["verify"]).succeeds();
}

#[test]
fn a_command_that_is_its_own_server_erases_too() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sql", &history().join(";")]).succeeds();
    sandbox.run(&["sql", ERASE]).succeeds();
    assert_no_trace(&sandbox.path("headcount-data"));
}

#[test]
fn workers_disk_caches_lose_it_even_if_they_were_down() {
    let layout =
        Layout { coordinators: 2, workers: 2, etcd_members: 1, on_s3: true, settings: &[] };
    let mut fleet = Fleet::start(layout);
    history().iter().for_each(|sql| _ = write(&fleet.coordinators[0], sql));
    fleet.coordinators[0].sql(COUNTS);
    let caches = [0, 1].map(|worker| fleet.sandbox.path(format!("cache-worker-{worker}")));
    assert!(caches.iter().all(|cache| !traces(cache, b"SECRET").is_empty()));

    fleet.workers[1].kill();
    write(&fleet.coordinators[1], ERASE);
    assert_no_trace(&caches[0]);
    fleet.workers[1].respawn();
    fleet.wait_ready();
    fleet.coordinators.iter().for_each(|it| assert_eq!(it.sql(COUNTS), AFTERWARDS));
    assert_no_trace(&caches[1]);
}

#[test]
fn it_waits_for_a_load_of_another_table_and_a_restart_finishes_it() {
    let mut cluster = Cluster::start(1);
    let data = cluster.sandbox.path("headcount-data");
    history().iter().for_each(|sql| _ = write(&cluster.server, sql));
    let load = OpenLoad::start(&cluster.server.url(), into_t(None), &numbered(0..PART_ROWS));
    wait_until("the load has begun to encode", || !traces(&data, b"tag999").is_empty());

    let erasing = Process::spawn(cluster.command(&["sql", ERASE]));
    wait_until("the rows are gone", || cluster.sql(COUNTS) == AFTERWARDS);
    assert!(jobs(&cluster.server, "running").contains(&"erasure".into()));
    assert!(!traces(&data, b"SECRET").is_empty());

    cluster.restart();
    load.end().unwrap_err();
    erasing.finish().fails();
    wait_until("it is finished", || jobs(&cluster.server, "done").contains(&"erasure".into()));
    assert_no_trace(&data);
}
