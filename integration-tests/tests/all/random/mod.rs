//! Seeded random queries on random tables, against DuckDB.

mod queries;
mod table;
mod views;

use headcount_client::Client;
use headcount_integration_tests::*;
use rand::{SeedableRng, rngs::StdRng};

use self::{
    queries::{Queries, Query},
    table::Table,
};

const QUERIES: usize = 120;

/// `HEADCOUNT_SEED` picks other tables and queries.
fn seeded(seed: u64) -> StdRng {
    let other: u64 = std::env::var("HEADCOUNT_SEED").map_or(0, |seed| seed.parse().unwrap());
    StdRng::seed_from_u64(seed + 100 * other)
}

/// The oracle's answers.
fn answers(table: &Table, loads: &[String], queries: &[Query]) -> Vec<Vec<Vec<String>>> {
    let set_up = table.oracle_definition().into_iter().chain(loads.iter().cloned());
    let statements: Vec<_> =
        set_up.chain(queries.iter().map(|query| query.oracle.clone())).collect();
    let expected = oracle(&statements).split_off(statements.len() - queries.len());
    let interesting = expected.iter().filter(|rows| rows.len() > 1).count();
    assert!(interesting > queries.len() / 4, "the queries are dull");
    expected
}

async fn write_all(client: &Client, statements: &[String]) {
    for statement in statements {
        rows(client, statement).await.unwrap_or_else(|error| panic!("{statement}: {error}"));
    }
}

async fn compare(client: &Client, queries: &[Query], expected: &[Vec<Vec<String>>]) {
    for (Query { sql, .. }, expected) in queries.iter().zip(expected) {
        let found = rows(client, sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        let (found, expected) = (comparable(found), comparable(expected.clone()));
        let difference = found.iter().zip(&expected).find(|(found, expected)| found != expected);
        assert_eq!((difference, found.len()), (None, expected.len()), "{sql}");
    }
}

fn agrees(seed: u64, table: Table, workers: usize) {
    let mut random = seeded(seed);
    let loads = table.loads(&mut random);
    let mut generator = Queries { random, key: table.key };
    let queries: Vec<_> = (0..QUERIES).map(|_| generator.query()).collect();
    let expected = answers(&table, &loads, &queries);

    let cluster = Cluster::start(workers);
    block_on(async {
        let client = cluster.client();
        write_all(&client, &table.definition()).await;
        write_all(&client, &loads).await;
        compare(&client, &queries, &expected).await;
    });
}

#[test]
fn a_text_key_on_three_workers() {
    agrees(1, Table { key: "name", shards: 64, rows: 4_000, zone: "UTC" }, 3);
}

#[test]
fn one_shard_with_several_windows_of_keys() {
    agrees(2, Table { key: "wide", shards: 1, rows: 60_000, zone: "Europe/Berlin" }, 1);
}

#[test]
fn a_key_with_few_values() {
    agrees(3, Table { key: "small", shards: 5, rows: 1_200, zone: "Asia/Kolkata" }, 2);
}

#[test]
fn an_integer_key_and_large_days() {
    agrees(4, Table { key: "dense", shards: 2, rows: 30_000, zone: "America/St_Johns" }, 2);
}
