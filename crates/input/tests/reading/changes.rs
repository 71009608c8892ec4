use headcount_input::Table;

use crate::support::{NULL, csv, json, widened};

fn table() -> Table {
    csv("day,CustomerID,qty,note\n2026-03-01,17850.0,1,x\n").reads().table()
}

#[test]
fn columns_match_by_name_and_changes_are_reported() {
    let read = csv("QTY,channel,customerid,Day\n2,web,17851,2026-03-02\n").onto(table()).reads();
    assert_eq!(read.columns(), "qty BIGINT, channel TEXT, CustomerID BIGINT, day DATE");
    assert!(read.notes.contains("Missing from a.csv, and so NULL: note"), "{}", read.notes);
    assert!(
        read.notes.contains("New columns, NULL in earlier rows: channel (TEXT)"),
        "{}",
        read.notes
    );
}

#[test]
fn files_of_one_load_may_differ_in_columns_and_format() {
    let read = csv("user,a\n1,x\n").and("b.jsonl", "{\"b\":2,\"USER\":\"u2\"}").reads();
    assert_eq!(read.columns(), "user TEXT, a TEXT, b BIGINT");
    assert_eq!(read.rows, [["1", "x", NULL], ["u2", NULL, "2"]]);
}

#[test]
fn a_missing_key_or_time_is_an_error() {
    csv("day,qty\n2026-03-02,1\n")
        .onto(table())
        .fails_with(&["a.csv has no column CustomerID", "key"]);
    json("{\"customerid\":1}").onto(table()).fails_with(&["no column day", "time"]);
    csv("user,n\n1,1\n").and("b.csv", "n\n2\n").fails_with(&["b.csv has no column user"]);
}

#[test]
fn a_misfit_names_the_statement_and_widening_splits_no_id() {
    let load = csv("day,CustomerID,qty\n2026-03-02,17850.0,1\n2026-03-02,017850,1\n");
    let statement = "ALTER TABLE t ALTER COLUMN CustomerID TYPE TEXT";
    load.clone().onto(table()).fails_with(&[
        "a.csv, line 3, column CustomerID",
        "\"017850\"",
        statement,
    ]);
    assert_eq!(
        load.onto(widened(table(), "CustomerID")).reads().column("CustomerID"),
        ["17850", "017850"]
    );

    csv("day,CustomerID,qty\n2026-03-02,1,2.5\n")
        .onto(table())
        .fails_with(&["COLUMN qty TYPE DOUBLE"]);
}

#[test]
fn a_column_that_began_empty_splits_no_id_either() {
    let table = csv("user,n\n,1\n").reads().table();
    assert_eq!(
        csv("user,n\n17850.0,1\n17850,2\n").onto(table).reads().column("user"),
        ["17850", "17850"]
    );
}
