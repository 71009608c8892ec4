//! The main job on public data: a year of a shop's invoices, loaded with no flags.

use headcount_integration_tests::*;

fn check_counts(cluster: &Cluster) {
    let totals = "SELECT count(*), count(CustomerID), count(DISTINCT CustomerID),
        count(DISTINCT InvoiceNo), count(DISTINCT StockCode), count(DISTINCT Country) FROM retail";
    assert_eq!(cluster.sql(totals), "541909,406829,4372,25900,4070,38");
    let countries = "SELECT Country, count(DISTINCT CustomerID) AS n FROM retail GROUP BY 1";
    assert_eq!(
        cluster.sql(&format!("{countries} ORDER BY 2 DESC LIMIT 3")),
        "United Kingdom,3950\nGermany,95\nFrance,87"
    );
    assert_eq!(cluster.sql(&format!("SELECT sum(n) FROM ({countries})")), "4380");
}

#[test]
fn online_retail_gives_its_known_counts_on_any_cluster_and_after_a_kill() {
    let Some(folder) = shared_data("online-retail") else { return };
    for workers in [1, 3] {
        let mut cluster = Cluster::start(workers);
        cluster.run(&["load", "retail", folder.to_str().unwrap()]).succeeds();
        check_counts(&cluster);
        cluster.restart();
        check_counts(&cluster);
    }
}
