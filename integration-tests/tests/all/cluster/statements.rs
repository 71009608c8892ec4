//! Statements that define and fill tables.

use headcount_integration_tests::Wired;

use super::lone;

#[track_caller]
fn assert_refused(server: &Wired, sql: &str, reason: &str) {
    let error = server.try_sql(sql).expect_err(sql).to_string();
    assert!(error.contains(reason), "{sql}: {error}");
}

#[test]
fn a_table_is_created_described_and_dropped() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    server.sql(
        "CREATE TABLE Visits (ts TIMESTAMP, Visitor TEXT, spent DECIMAL(9, 2), n INT)
         WITH (key = 'visitor', time = 'ts', shards = 4, timezone = 'Europe/Berlin')",
    );
    server.sql("CREATE TABLE IF NOT EXISTS visits (other TEXT)");
    assert_eq!(server.sql("SHOW TABLES"), "Visits,0,Visitor,ts,4,Europe/Berlin");
    assert_eq!(
        server.sql("DESCRIBE visits"),
        "ts,TIMESTAMP,time,Europe/Berlin\nVisitor,TEXT,key,NULL\n\
         spent,DECIMAL(9, 2),NULL,NULL\nn,BIGINT,NULL,NULL"
    );
    server.sql("INSERT INTO visits (visitor, ts) VALUES ('a', '2025-07-01 00:30:00')");
    assert_eq!(server.sql("SELECT * FROM visits"), "2025-07-01T00:30:00+02:00,a,NULL,NULL");
    server.sql("DROP TABLE visits");
    server.sql("DROP TABLE IF EXISTS visits");
    assert_eq!(server.sql("SHOW TABLES"), "");
}

#[test]
fn what_cannot_be_done_as_written_is_refused_and_changes_nothing() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    server.sql("CREATE TABLE t (id BIGINT, name TEXT)");
    for (sql, reason) in [
        ("CREATE TABLE T (id TEXT)", "table t already exists"),
        ("CREATE TABLE u (a TEXT, A TEXT)", "two columns are named A"),
        ("CREATE TABLE u (a TEXT PRIMARY KEY)", "cannot be declared PRIMARY KEY"),
        ("CREATE TABLE u (a TEXT, UNIQUE (a))", "no other clause"),
        ("CREATE OR REPLACE TABLE t (a TEXT)", "no other clause"),
        ("CREATE TABLE u (a TEXT[])", "which a table cannot hold"),
        ("CREATE TABLE u (a TEXT) WITH (key = 'b')", "no column b to be the key"),
        ("CREATE TABLE u (a TEXT) WITH (time = 'a')", "not TIMESTAMP or DATE"),
        ("CREATE TABLE u (a TEXT) WITH (shards = 0)", "1 to 4096 shards"),
        ("CREATE TABLE u (a TEXT) WITH (timezone = 'Mars')", "unknown timezone"),
        ("CREATE TABLE u (a TEXT) WITH (colour = 'red')", "cannot set colour"),
        ("CREATE TABLE u AS SELECT CAST(x AS INT) FROM (VALUES ('1'), ('n/a')) v(x)", "n/a"),
        ("INSERT INTO t VALUES (1)", "1 values each, for 2 columns"),
        ("INSERT INTO t VALUES (1, 'a'), ('two', 'b')", "column id takes BIGINT"),
        ("INSERT INTO t VALUES (1.5, 'a')", "column id takes BIGINT"),
        ("INSERT INTO t SELECT 3 / 2.0, 'a'", "would become 1"),
        ("INSERT INTO t (id, ID) VALUES (1, 2)", "named twice"),
        ("INSERT INTO t (nope) VALUES (1)", "t has no column nope"),
        ("INSERT OVERWRITE t VALUES (1, 'a')", "no other clause"),
        ("DROP TABLE t, absent", "absent"),
    ] {
        assert_refused(server, sql, reason);
    }
    assert_eq!(server.sql("SHOW TABLES"), "t,0,id,NULL,64,UTC");
}

#[test]
fn inserted_ids_stay_as_they_were_typed() {
    let fleet = lone(1);
    let server = &fleet.coordinators[0];
    server.sql("CREATE TABLE t (text TEXT, wide DECIMAL(30, 0), whole BIGINT)");
    server.sql(
        "INSERT INTO t VALUES ('007', 100000000000000000001, 9007199254740993),
         (7, 100000000000000000002, 17850.0), (upper('a'), NULL, -9223372036854775808)",
    );
    assert_eq!(
        server.sql("SELECT * FROM t ORDER BY text"),
        "007,100000000000000000001,9007199254740993\n7,100000000000000000002,17850\n\
         A,NULL,-9223372036854775808"
    );
}

#[test]
fn a_query_can_fill_a_new_table_or_its_own() {
    let fleet = lone(2);
    let server = &fleet.coordinators[0];
    super::load(server, 0..40_000);
    server.sql("CREATE TABLE by_tag WITH (key = 'tag') AS SELECT id, tag FROM t WHERE n % 2 = 0");
    server.sql("INSERT INTO t SELECT * FROM t");
    assert_eq!(server.sql(super::COUNTS), "80000,40000,1000");
    assert_eq!(
        server.sql("SELECT count(DISTINCT id), count(DISTINCT tag) FROM by_tag"),
        "20000,500"
    );
}

#[test]
fn a_column_changes_type_only_if_no_value_changes() {
    let fleet = lone(2);
    let server = &fleet.coordinators[0];
    server.sql("CREATE TABLE t (id BIGINT, price DOUBLE, n BIGINT) WITH (key = 'id')");
    server.sql("INSERT INTO t VALUES (7, 17850.0, 9007199254740993), (8, 0.5, NULL)");
    server.sql("ALTER TABLE t ALTER COLUMN id TYPE TEXT");
    server.sql("ALTER TABLE t ALTER COLUMN price TYPE TEXT");
    server.sql("INSERT INTO t (id) VALUES ('7'), ('007')");
    assert_eq!(server.sql("SELECT count(*), count(DISTINCT id) FROM t"), "4,3");

    assert_refused(server, "ALTER TABLE t ALTER COLUMN id TYPE BIGINT", "007 would become 7");
    assert_refused(server, "ALTER TABLE t ALTER COLUMN n TYPE DOUBLE", "9007199254740993 would");
    assert_eq!(
        server.sql("SELECT * FROM t ORDER BY id, price"),
        "007,NULL,NULL\n7,17850,9007199254740993\n7,NULL,NULL\n8,0.5,NULL"
    );
}
