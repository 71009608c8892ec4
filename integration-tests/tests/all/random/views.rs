//! The same, with random materialized views, through loads, compactions and a restart.

use super::*;
use crate::views::uses_a_view;

const VIEWS: usize = 8;
const QUERIES_OF_EACH: usize = 6;
const OTHER_QUERIES: usize = 24;

fn agrees_with_views(seed: u64, table: Table) {
    let mut random = seeded(seed);
    let loads = table.loads(&mut random);
    let mut generator = Queries { random, key: table.key };
    let (mut views, queries): (Vec<_>, Vec<_>) =
        (0..VIEWS).map(|_| generator.view(QUERIES_OF_EACH)).unzip();
    let others: Vec<_> = (0..OTHER_QUERIES).map(|_| generator.query()).collect();
    views.extend(others.iter().map(|query| query.sql.clone()));
    let queries: Vec<_> = queries.into_iter().flatten().chain(others).collect();
    let expected = answers(&table, &loads, &queries);

    let mut cluster = Cluster::start_with(2, &["--upkeep-interval", "0.1"]);
    let (early, late) = loads.split_at(1);
    block_on(async {
        let client = cluster.client();
        write_all(&client, &table.definition()).await;
        write_all(&client, early).await;
        for (number, view) in views.iter().enumerate() {
            let created =
                rows(&client, &format!("CREATE MATERIALIZED VIEW v{number} AS {view}")).await;
            let refusal = created.err().map(|error| error.to_string());
            let may_be_refused =
                |why: &String| number >= VIEWS && why.starts_with("a materialized");
            assert!(refusal.as_ref().is_none_or(may_be_refused), "{view}: {refusal:?}");
        }
        write_all(&client, late).await;
        compare(&client, &queries, &expected).await;
    });
    cluster.restart();
    block_on(async {
        let (client, mut used) = (cluster.client(), 0);
        compare(&client, &queries, &expected).await;
        for query in &queries {
            used += usize::from(uses_a_view(&client, &query.sql).await);
        }
        assert!(used > queries.len() / 2, "only {used} queries used a view");
    });
}

#[test]
fn a_text_key_over_a_change_of_the_clocks() {
    agrees_with_views(5, Table { key: "name", shards: 64, rows: 3_000, zone: "Europe/Berlin" });
}

#[test]
fn an_integer_key_in_a_zone_of_half_hours() {
    agrees_with_views(6, Table { key: "dense", shards: 3, rows: 12_000, zone: "Asia/Kolkata" });
}
