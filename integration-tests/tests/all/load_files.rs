//! `headcount load` from end to end. How each form of file is read is tested in `headcount-input`.

use std::{fs, process::Stdio};

use headcount_integration_tests::*;
use object_store::{ObjectStoreExt, aws::AmazonS3Builder};

/// Loads, and returns what the user is told.
fn load(cluster: &Cluster, arguments: &[&str]) -> String {
    let ran = cluster.run(&[&["load"], arguments].concat());
    let told = ran.stderr.clone();
    ran.succeeds();
    told
}

#[track_caller]
fn assert_says(told: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| told.contains(part)), "{told}");
}

#[test]
fn a_nightly_job_can_run_twice() {
    let cluster = Cluster::start(1);
    let counts = || cluster.sql("SELECT count(*), count(DISTINCT visitor) FROM t");
    cluster.sandbox.write("logs/1.csv", "day,visitor\n13/03/2026,ann\n13/03/2026,bo\n");
    assert_says(
        &load(&cluster, &["t", "logs/*.csv"]),
        &["key visitor", "time column day", "2 rows"],
    );

    cluster.sandbox.write("logs/2.csv", "Visitor;Day;page\nann;01/04/2026;home\n");
    let told = load(&cluster, &["t", "logs/*.csv"]);
    assert_says(&told, &["Skipped logs/1.csv", "New columns", "Loaded 1 row"]);
    assert_says(&load(&cluster, &["t", "logs"]), &["Nothing new"]);
    assert_eq!(counts(), "3,2");
    assert_eq!(cluster.sql("SELECT day FROM t WHERE page IS NOT NULL"), "2026-04-01");

    cluster.sandbox.write("logs/1.csv", "day,visitor\n13/03/2026,cy\n");
    assert_says(&cluster.run(&["load", "t", "logs"]).fails(), &["1.csv has changed", "--load-id"]);
    assert_eq!(counts(), "3,2");
    for _ in 0..2 {
        load(&cluster, &["t", "logs", "--load-id", "fix"]);
        assert_eq!(counts(), "5,3");
    }
}

#[test]
fn the_statement_that_a_misfit_names_works_on_the_key() {
    let cluster = Cluster::start(2);
    cluster.sandbox.write("1.csv", "CustomerID,n\n17850.0,1\n7,1\n");
    cluster.sandbox.write("2.csv", "CustomerID,n\n17850.0,1\n007,1\n7,1\n");
    load(&cluster, &["t", "1.csv"]);
    let refusal = cluster.run(&["load", "t", "2.csv"]).fails();
    assert_says(&refusal, &["2.csv, line 3, column CustomerID", "\"007\""]);
    assert_eq!(cluster.sql("SELECT count(*) FROM t"), "2");

    cluster.sql(refusal[refusal.find("ALTER TABLE").unwrap()..].lines().next().unwrap());
    load(&cluster, &["t", "2.csv"]);
    let ids = cluster.sql("SELECT CustomerID, count(*) FROM t GROUP BY 1 ORDER BY 1");
    assert_eq!(ids, "007,1\n17850,2\n7,2");
}

#[test]
fn a_piped_column_that_turns_to_text_in_its_millionth_row_is_text_throughout() {
    let cluster = Cluster::start(1);
    let numbers: String = (0..999_999).map(|row| format!("{}.0,visit\n", row % 1000)).collect();
    let text = format!("user,event\n{numbers}C536379,visit\n");
    let mut command = cluster.command(&["load", "t", "-"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), text.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    let counts = "SELECT count(*), count(DISTINCT t.user), min(t.user), max(t.user) FROM t";
    assert_eq!(cluster.sql(counts), "1000000,1001,0.0,C536379");
}

#[test]
fn bad_rows_fail_the_load_or_go_to_the_rejects() {
    let cluster = Cluster::start(1);
    let rows = "{\"actor\":{\"id\":1}}\n{\"actor\":{\"id\":}}\n{\"actor\":{\"id\":2}}\n";
    cluster.sandbox.write("a.jsonl", rows);
    assert_says(&cluster.run(&["load", "t", "a.jsonl"]).fails(), &["a.jsonl, line 2"]);
    assert_eq!(cluster.sql("SHOW TABLES"), "");
    assert_says(
        &cluster.run(&["load", "t", "a.jsonl", "--rejects", "./a.jsonl"]).fails(),
        &["also a file to load"],
    );

    assert_says(&load(&cluster, &["t", "a.jsonl", "--rejects", "bad.jsonl"]), &["Rejected 1 row"]);
    assert_eq!(cluster.sql("SELECT count(DISTINCT actor.id) FROM t"), "2");
    let rejected: serde_json::Value =
        serde_json::from_slice(&fs::read(cluster.sandbox.path("bad.jsonl")).unwrap()).unwrap();
    assert_eq!((&rejected["line"], rejected["row"].as_str()), (&2.into(), rows.lines().nth(1)));
}

#[test]
fn a_dry_run_and_a_missing_file_create_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "ts,visitor\n2026-03-01 10:00,007\n");
    let shown = sandbox.run(&["load", "t", "a.csv", "--dry-run"]).succeeds();
    assert_says(&shown, &["TIMESTAMP", "key visitor", "007", "Would load 1 row"]);
    assert_says(&sandbox.run(&["load", "t", "a.csv", "b.csv"]).fails(), &["cannot read b.csv"]);
    assert!(!sandbox.path("headcount-data").exists());
}

#[test]
fn the_client_reads_objects_folders_and_globs_from_s3() {
    let (s3, cluster) = (S3::start(), Cluster::start(1));
    let url = format!("http://{}", s3.address);
    let bucket = AmazonS3Builder::new()
        .with_endpoint(&url)
        .with_allow_http(true)
        .with_bucket_name(S3::BUCKET);
    let bucket =
        bucket.with_access_key_id(S3::KEY).with_secret_access_key(S3::SECRET).build().unwrap();
    let long: String = (0..200_000).map(|row| format!("u{row}\n")).collect();
    for (key, text) in [
        ("in/day=2026-03-01/a.csv", &*long),
        ("in/day=2026-03-02/a.csv", "u1\n"),
        ("in/_SUCCESS", ""),
    ] {
        block_on(bucket.put(&key.into(), format!("visitor\n{text}").into())).unwrap();
    }
    let load = |table: &str, key: &str| {
        let mut command = cluster.command(&["load", table, &format!("s3://{}/{key}", S3::BUCKET)]);
        command.envs(S3::variables(&url)).status().unwrap().success()
    };
    assert!(load("t", "in/day=2026-03-02/a.csv") && load("t", "in") && load("u", "in/*/a.csv"));
    assert!(!load("t", "out"));
    for table in ["t", "u"] {
        let days = cluster.sql(&format!("SELECT day, count(*) FROM {table} GROUP BY 1 ORDER BY 1"));
        assert_eq!(days, "2026-03-01,200000\n2026-03-02,1");
    }
}

#[test]
fn groceries_gives_its_known_counts() {
    let Some(folder) = shared_data("groceries") else { return };
    let cluster = Cluster::start(1);
    assert_says(&load(&cluster, &["t", folder.to_str().unwrap()]), &["key Member_number"]);
    let counts = "SELECT count(*), count(DISTINCT Member_number), count(DISTINCT itemDescription),
        count(DISTINCT Member_number, Date), min(Date), max(Date) FROM t";
    assert_eq!(cluster.sql(counts), "38765,3898,167,14963,2014-01-01,2015-12-30");
}

#[test]
fn parquet_testing_counts_as_pyarrow_reads_it() {
    let Some(folder) = shared_data("parquet-testing") else { return };
    let expected = python("parquet_counts.py", &folder.to_str().into());
    let expected = expected.as_object().unwrap();
    assert!(!expected.is_empty());

    let cluster = Cluster::start(1);
    for (number, (file, columns)) in expected.iter().enumerate() {
        let table = format!("t{number}");
        let told = load(&cluster, &[&table, folder.join(file).to_str().unwrap(), "--shards", "2"]);
        let (mut counts, mut answers) = (Vec::new(), Vec::new());
        for (name, answer) in columns.as_object().unwrap() {
            match answer.as_str() {
                None => assert_says(&told, &[&format!("Left out the column {name}")]),
                Some(answer) => {
                    counts.push(format!(
                        "count(*) || ' ' || count(\"{name}\") || ' ' || count(DISTINCT \"{name}\")"
                    ));
                    answers.push(answer);
                }
            }
        }
        let found = cluster.sql(&format!("SELECT {} FROM {table}", counts.join(", ")));
        assert_eq!(found, answers.join(","), "{file}");
    }
}
