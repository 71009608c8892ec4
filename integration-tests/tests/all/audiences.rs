//! Overlap, baskets and exchange with other systems, on real files.

use std::{fs, path::Path};

use headcount_integration_tests::*;
use serde_json::json;

fn load(cluster: &Cluster, table: &str, path: &Path) {
    cluster.run(&["load", table, path.to_str().unwrap()]).succeeds();
}

/// A file as a SQL literal.
fn literal(path: impl AsRef<Path>) -> String {
    format!("X'{}'", hex::encode(fs::read(path).unwrap()))
}

#[test]
fn groceries_have_their_basket_pairs() {
    let Some(file) = shared_data("groceries/Groceries_dataset.csv") else { return };
    let cluster = Cluster::start(2);
    load(&cluster, "g", &file);
    let pairs = "SELECT b.itemDescription, count(DISTINCT a.Member_number, a.Date) FROM g a JOIN g b \
        ON a.Member_number = b.Member_number AND a.Date = b.Date WHERE a.itemDescription = 'whole milk' \
        AND b.itemDescription IN ('rolls/buns', 'soda', 'yogurt', 'other vegetables') GROUP BY 1 ORDER BY 1";
    assert_eq!(cluster.sql(pairs), "other vegetables,222\nrolls/buns,209\nsoda,174\nyogurt,167");
    let basket = "Member_number || ' ' || CAST(Date AS TEXT)";
    let with_soda =
        format!("SELECT intersect_count({basket}, itemDescription, 'whole milk', 'soda') FROM g");
    assert_eq!(cluster.sql(&with_soda), "174");
}

#[test]
fn retail_customers_come_back() {
    let Some(folder) = shared_data("online-retail") else { return };
    let cluster = Cluster::start(2);
    load(&cluster, "r", &folder);
    let month = |month| {
        format!(
            "SELECT CustomerID FROM r WHERE CustomerID IS NOT NULL AND date_trunc('month', InvoiceDate) = '2011-{month}-01'"
        )
    };
    let count = |rows: String| cluster.sql(&format!("SELECT count(*) FROM ({rows})"));
    assert_eq!(count(format!("{} INTERSECT {}", month(10), month(11))), "690");
    assert_eq!(count(format!("{} EXCEPT {}", month(10), month(11))), "735");
    let repeat = "SELECT CustomerID FROM r WHERE CustomerID IS NOT NULL GROUP BY 1 HAVING count(DISTINCT InvoiceNo) > 1";
    assert_eq!(count(repeat.into()), "3059");
    let both = "SELECT intersect_count(CustomerID, to_char(InvoiceDate, '%Y-%m'), '2011-10', '2011-11') FROM r";
    assert_eq!(cluster.sql(both), "690");
}

#[test]
fn the_roaring_formats_own_files_are_read() {
    let Some(folder) = shared_data("roaring") else { return };
    let cluster = Cluster::start(1);
    for (file, count) in [
        ("testdata/bitmapwithoutruns.bin", "200100"),
        ("testdata/bitmapwithruns.bin", "200100"),
        ("testdata64/bitmap64.bin", "1032769"),
        ("testdata64/portable_bitmap64.bin", "188424"),
    ] {
        let sql = format!("SELECT bitmap_count(bitmap_from_bytes({}))", literal(folder.join(file)));
        assert_eq!(
            block_on(async { rows(&cluster.client(), &sql).await }).unwrap(),
            [[count]],
            "{file}"
        );
    }
}

#[test]
fn sketches_from_java_and_cpp_have_the_registers_of_ours() {
    let Some(folder) = shared_data("datasketches-hll") else { return };
    let cluster = Cluster::start(2);
    for count in [0, 1, 10, 100, 1000, 10_000, 100_000, 1_000_000] {
        let ours = cluster
            .sql(&format!("SELECT hll_to_bytes(hll_agg(n, 12)) FROM range({count}) AS r(n)"));
        for (language, width) in
            ["java", "cpp"].into_iter().flat_map(|language| [4, 6, 8].map(|w| (language, w)))
        {
            let file = folder.join(format!("{language}/hll{width}_n{count}_{language}.sk"));
            let theirs =
                cluster.sql(&format!("SELECT hll_to_bytes(hll_from_bytes({}))", literal(&file)));
            assert!(theirs == ours, "{} differs", file.display());
        }
    }
}

#[test]
fn python_libraries_read_what_is_exported() {
    let cluster = Cluster::start(2);
    cluster.sql("CREATE TABLE t (id BIGINT, name TEXT) WITH (key = 'id')");
    cluster.sql("INSERT INTO t SELECT n * n * 3, 'é' || n FROM range(20000) AS r(n)");
    let export =
        |what: &str, below: u64| cluster.sql(&format!("SELECT {what} FROM t WHERE id < {below}"));
    let (ids, names): (Vec<_>, Vec<_>) =
        (0..20_000_u64).map(|n| (n * n * 3, format!("é{n}"))).unzip();
    let found = python(
        "exchange.py",
        &json!({
            "narrow": export("bitmap_to_bytes(bitmap_agg(id))", 30),
            "wide": export("bitmap_to_bytes(bitmap_agg(id * 4294967296 - 1))", 4),
            "sketches": [
                [export("hll_to_bytes(hll_agg(id))", 1 << 40), ids],
                [export("hll_to_bytes(hll_agg(name, 10))", 1 << 40), names],
                [export("hll_to_bytes(hll_agg(name))", 30_000), names[..100]],
                [export("hll_to_bytes(hll_agg(id))", 4), [0, 3]],
            ],
        }),
    );
    assert_eq!(found["narrow"], json!([0, 3, 12, 27]));
    assert_eq!(found["wide"], json!([(3_u64 << 32) - 1, u64::MAX]));
    for (sketch, count) in
        found["sketches"].as_array().unwrap().iter().zip([20_000.0, 20_000.0, 100.0, 2.0])
    {
        let [ours, union] = ["ours", "union"].map(|name| sketch[name].as_f64().unwrap());
        assert!(
            (ours - union).abs() < 1e-6 && (ours / count - 1.0).abs() < 0.1,
            "{ours} and {union}"
        );
        let theirs = cluster.sql(&format!(
            "SELECT hll_count(hll_from_bytes(X'{}'))",
            sketch["theirs"].as_str().unwrap()
        ));
        assert_eq!(theirs, ours.round().to_string());
    }
}
