//! Seeded random queries on random tables, against DuckDB.

mod queries;
mod table;

use headcount_integration_tests::*;
use rand::{SeedableRng, rngs::StdRng};

use self::{queries::Queries, table::Table};

const QUERIES: usize = 120;

/// `HEADCOUNT_SEED` picks other tables and queries.
fn agrees(seed: u64, table: Table, workers: usize) {
    let seed = seed + 100 * std::env::var("HEADCOUNT_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    let loads = table.loads(&mut random);
    let mut generator = Queries { random, key: table.key };
    let queries: Vec<_> = (0..QUERIES).map(|_| generator.query()).collect();

    let set_up = table.oracle_definition().into_iter().chain(loads.iter().cloned());
    let statements: Vec<_> =
        set_up.chain(queries.iter().map(|query| query.oracle.clone())).collect();
    let expected = oracle(&statements).split_off(statements.len() - QUERIES);
    assert!(
        expected.iter().filter(|rows| rows.len() > 1).count() > QUERIES / 4,
        "the queries are dull"
    );

    let cluster = Cluster::start(workers);
    block_on(async {
        let client = cluster.client();
        for statement in table.definition().iter().chain(&loads) {
            rows(&client, statement).await.unwrap_or_else(|error| panic!("{statement}: {error}"));
        }
        for (query, expected) in queries.iter().zip(expected) {
            let found = rows(&client, &query.sql)
                .await
                .unwrap_or_else(|error| panic!("{}: {error}", query.sql));
            let (found, expected) = (comparable(found), comparable(expected));
            let difference =
                found.iter().zip(&expected).find(|(found, expected)| found != expected);
            assert_eq!(
                (difference, found.len()),
                (None, expected.len()),
                "seed {seed}: {}",
                query.sql
            );
        }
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
