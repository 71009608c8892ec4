//! S3, the disk cache, and damage.

use std::{
    fs,
    path::{Path, PathBuf},
};

use headcount_integration_tests::{Fleet, Layout, S3, Sandbox, Wire, block_on, wait_until};
use object_store::{ObjectStoreExt, aws::AmazonS3Builder};
use tonic::Code;

use super::{COUNTS, load, lone, try_load};

fn on_s3() -> Fleet {
    Fleet::start(Layout { coordinators: 1, workers: 1, on_s3: true, ..Layout::default() })
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Inverts every byte of every file, so that doing it again mends them.
fn invert(folder: &Path) {
    let files = files_under(folder);
    assert!(!files.is_empty());
    for file in files {
        fs::write(&file, fs::read(&file).unwrap().iter().map(|byte| !byte).collect::<Vec<_>>())
            .unwrap();
    }
}

#[test]
fn a_laptops_folder_opens_in_a_bucket() {
    let mut fleet = Fleet::start(Layout { on_s3: true, ..Layout::default() });
    let laptop = "CREATE TABLE t AS SELECT * FROM (VALUES ('a', 'x'), ('b', 'x')) v(id, tag)";
    fleet.sandbox.run(&["sql", laptop]).succeeds();
    let bucket = AmazonS3Builder::new()
        .with_endpoint(format!("http://{}", fleet.s3.as_ref().unwrap().address))
        .with_allow_http(true)
        .with_bucket_name(S3::BUCKET)
        .with_access_key_id(S3::KEY)
        .with_secret_access_key(S3::SECRET);
    let folder = PathBuf::from(fleet.sandbox.data());
    block_on(async {
        let bucket = bucket.build().unwrap();
        for file in files_under(&folder) {
            let name = format!("data/{}", file.strip_prefix(&folder).unwrap().display());
            bucket.put(&name.into(), fs::read(file).unwrap().into()).await.unwrap();
        }
    });
    fs::remove_dir_all(folder).unwrap();

    fleet.grow(1, 2);
    fleet.coordinators[0].sql("INSERT INTO t VALUES ('b', 'y')");
    assert_eq!(fleet.coordinators[0].sql(COUNTS), "3,2,2");
}

#[test]
fn a_restarted_worker_answers_from_its_disk_cache_and_mends_it() {
    let mut fleet = on_s3();
    load(&fleet.coordinators[0], 0..5000);
    let restart_and_ask = |fleet: &mut Fleet, storage| {
        fleet.workers[0].to_s3.as_ref().unwrap().set(Wire::Open);
        fleet.workers[0].restart();
        fleet.wait_ready();
        fleet.workers[0].to_s3.as_ref().unwrap().set(storage);
        assert_eq!(fleet.coordinators[0].sql(COUNTS), "5000,5000,1000");
    };
    restart_and_ask(&mut fleet, Wire::Open);
    restart_and_ask(&mut fleet, Wire::Cut);
    invert(&fleet.sandbox.path("cache-worker-0"));
    restart_and_ask(&mut fleet, Wire::Open);
    restart_and_ask(&mut fleet, Wire::Cut);
}

#[test]
fn an_s3_outage_is_named_and_service_resumes_by_itself() {
    let mut fleet = on_s3();
    let server = &fleet.coordinators[0];
    load(server, 0..10);
    fleet.workers[0].restart();
    fleet.wait_ready();
    let s3 = fleet.s3.as_mut().unwrap();
    s3.process.kill();
    for failure in [server.try_sql(COUNTS).unwrap_err(), try_load(server, 10..20).unwrap_err()] {
        assert_eq!(failure.code(), Some(Code::Unavailable));
        assert!(failure.to_string().contains("s3://headcount/data/"), "{failure}");
    }

    s3.process.respawn();
    s3.wait_ready();
    wait_until("queries are answered again", || server.try_sql(COUNTS).is_ok());
    load(server, 10..20);
    assert_eq!(server.sql(COUNTS), "20,20,20");
}

#[test]
fn a_damaged_object_gives_its_name_and_never_a_number() {
    let mut fleet = lone(1);
    let (server, objects) = (&fleet.coordinators[0], fleet.sandbox.path("headcount-data/data"));
    load(server, 0..5000);
    invert(&objects);
    fleet.workers[0].restart();
    let failure = server.try_sql(COUNTS).unwrap_err();
    assert_eq!(failure.code(), Some(Code::DataLoss));
    let names_it =
        |file: &PathBuf| failure.to_string().contains(&format!("{} is damaged", file.display()));
    assert!(files_under(&objects).iter().any(names_it), "{failure}");

    invert(&objects);
    assert_eq!(server.sql(COUNTS), "5000,5000,1000");
}

#[test]
fn a_disk_that_takes_no_writes_is_named_and_loses_nothing() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    load(server, 0..10);
    // A file in a folder's place refuses writes even to root, as a full disk does.
    let (objects, aside) = (fleet.sandbox.path("headcount-data/data"), fleet.sandbox.path("aside"));
    assert_eq!(server.sql("SELECT count(DISTINCT id || tag) FROM t"), "10");
    fs::rename(&objects, &aside).unwrap();
    fs::write(&objects, "").unwrap();
    let failure = try_load(server, 10..20).unwrap_err().to_string();
    assert!(failure.contains(&format!("cannot write {}/", objects.display())), "{failure}");

    fs::remove_file(&objects).unwrap();
    fs::rename(&aside, &objects).unwrap();
    load(server, 10..20);
    assert_eq!(server.sql(COUNTS), "20,20,20");
}

#[test]
fn a_bucket_without_credentials_is_refused_at_once() {
    let refusal =
        Sandbox::new().run(&["sql", "--data", "s3://bucket/prefix", "SHOW TABLES"]).fails();
    assert!(refusal.contains("set AWS_ACCESS_KEY_ID"), "{refusal}");
}
