//! Every query of `docs/recipes.md`, against another wording of it in DuckDB.

use std::fs;

use headcount_integration_tests::*;

const COLUMNS: &str = "visitor TEXT, event TEXT, channel TEXT, device TEXT, product BIGINT";

/// March 2026, with no rows on the 10th to the 12th, and many with no visitor.
const ROWS: &str = "INSERT INTO visits SELECT
    CASE WHEN i % 13 > 0 THEN 'v' || (i * i % 9973 % (40 + i % 700)) END,
    ['view', 'purchase', 'view', 'signup', 'purchase'][i * 7 % 11 % 5 + 1],
    ['ads', 'direct', 'email', 'partner', 'push', 'referral', 'search', 'social'][i * i % 101 % 8 + 1],
    CASE WHEN i % 17 = 0 THEN 'tablet' END,
    41165 + i * i % 211 % 9,
    to_timestamp(1772323200 + i * 431)
    FROM range(6000) AS r(i) WHERE i * 431 NOT BETWEEN 9 * 86400 AND 12 * 86400";

#[test]
fn every_recipe_agrees_with_duckdb() {
    let page = fs::read_to_string(repository().join("docs/recipes.md")).unwrap();
    let shown = page.split("```sql\n").skip(1).map(|block| block.split_once("\n```").unwrap().0);
    let recipes = fs::read_to_string(repository().join("bench/recipes.toml")).unwrap();
    let recipes: toml::Table = recipes.parse().unwrap();
    let texts =
        |field: &'static str| recipes.values().map(move |recipe| recipe.get(field)?.as_str());
    let ours: Vec<_> = texts("sql").flatten().collect();
    assert_eq!(shown.collect::<Vec<_>>(), ours);

    let set_up: Vec<_> = [ROWS].into_iter().chain(texts("set_up").flatten()).collect();
    let create = format!("SET TimeZone = 'UTC'; CREATE TABLE visits ({COLUMNS}, ts TIMESTAMPTZ)");
    let theirs: Vec<_> =
        texts("duckdb").zip(&ours).map(|(theirs, ours)| theirs.unwrap_or(ours)).collect();
    let expected =
        oracle(&[&[create.as_str()], &set_up[..], &theirs].concat()).split_off(1 + set_up.len());

    let cluster = Cluster::start(2);
    cluster.sql(&format!(
        "CREATE TABLE visits ({COLUMNS}, ts TIMESTAMP) WITH (key = 'visitor', time = 'ts')"
    ));
    set_up.iter().for_each(|statement| _ = cluster.sql(statement));
    for (sql, expected) in ours.iter().zip(expected) {
        let found = block_on(async { rows(&cluster.client(), sql).await });
        let found = found.unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert!(expected.iter().flatten().any(|cell| cell != "0"), "{sql} has a dull answer");
        assert_eq!(comparable(found), comparable(expected), "{sql}");
        let plan = cluster.sql(&format!("EXPLAIN {sql}"));
        assert!(!plan.contains("Plain scan"), "{plan}");
    }
}
