use headcount_input::{DecimalMark, InputError};

use crate::support::{NULL, attempt, csv};

/// The type and values of a column that is neither the key nor named like an ID.
fn column_of(values: &[&str]) -> (String, Vec<String>) {
    let rows: String = values.iter().map(|value| format!("u\t{value}\n")).collect();
    let read = csv(format!("user\tx\n{rows}")).reads();
    let values = read.column("x").into_iter().map(String::from).collect();
    (read.columns().replace("user TEXT, x ", ""), values)
}

#[test]
fn values_that_a_number_would_merge_stay_text() {
    for values in [
        &["007", "7"][..],
        &["+4930123", "4930123"],
        &["1e3", "1000"],
        &["-0", "0"],
        &["98765432109876543210", "98765432109876543211"],
        &["9007199254740993", "9007199254740992", "0.5"],
        &["-1", "18446744073709551615"],
        &["Ann", "ann", "ann ", " ann"],
        &["1.5", "2,5"],
        &["1.2.10", "10-11-12"],
    ] {
        assert_eq!(
            column_of(values),
            ("TEXT".into(), values.iter().map(|v| v.to_string()).collect())
        );
    }
}

#[test]
fn numbers_take_the_narrowest_type() {
    for (values, data_type, expected) in [
        (&["17850.0", "17850", "-3.00"][..], "BIGINT", &["17850", "17850", "-3"][..]),
        (
            &["-9223372036854775808", "9223372036854775807.0"],
            "BIGINT",
            &["-9223372036854775808", "9223372036854775807"],
        ),
        (&["18446744073709551615", "1"], "BIGINT UNSIGNED", &["18446744073709551615", "1"]),
        (
            &["2.55", "3", "1e-05", "-.5", "NaN"],
            "DOUBLE",
            &["2.55", "3.0", "0.00001", "-0.5", "NaN"],
        ),
        (&["1,234.5", "1,200"], "DOUBLE", &["1234.5", "1200.0"]),
        (&["1.234,5", "1.200", "\u{2212}2"], "DOUBLE", &["1234.5", "1200.0", "-2.0"]),
        (&["1\u{a0}234,5"], "DOUBLE", &["1234.5"]),
        (&["1,234,567", "1,200", "5"], "BIGINT", &["1234567", "1200", "5"]),
        (&["1.234", "1.000"], "DOUBLE", &["1.234", "1.0"]),
        (&["TRUE", "false"], "BOOLEAN", &["true", "false"]),
    ] {
        let (found_type, found) = column_of(values);
        assert_eq!(
            (found_type.as_str(), found),
            (data_type, expected.iter().map(|v| v.to_string()).collect())
        );
    }
}

#[test]
fn numbers_with_units_are_text_and_the_load_says_why() {
    let notes = csv("user,price,weight\nann,$2.55,12 kg\n").reads().notes;
    assert!(notes.contains("price is TEXT") && notes.contains("because of \"12 kg\""), "{notes}");
}

#[test]
fn an_id_is_never_a_measure() {
    let read = csv("who,order_id\n1.1,1.1\n1.10,1.10\n")
        .with(|options| options.key = Some("WHO".into()))
        .reads();
    assert_eq!(read.rows, [["1.1", "1.1"], ["1.10", "1.10"]]);
}

#[test]
fn an_unclear_decimal_mark_is_asked_for() {
    let load = csv("user;amount\nann;1.234\n");
    load.fails_with(&["line 2", "column amount", "1.234", "--decimal"]);
    let read = load.with(|options| options.decimal_mark = Some(DecimalMark::Comma)).reads();
    assert_eq!(read.column("amount"), ["1234"]);
    assert_eq!(
        csv("user;amount\nbo;2.500\n").onto(read.table()).reads().column("amount"),
        ["2500"]
    );
    assert_eq!(csv("user;amount;price\nann;1.234;2,5\n").reads().column("amount"), ["1234"]);
}

#[test]
fn a_late_word_makes_the_column_text_with_earlier_values_as_typed() {
    let load = csv(format!("user,n\n{}C536379,1\n", "17850.0,1\n".repeat(20_000)));
    assert!(matches!(attempt(&load.open(4096).unwrap()), Err(InputError::SampleMisled)));
    let read = load.in_blocks(4096).unwrap();
    assert_eq!(read.columns(), "user TEXT, n BIGINT");
    assert_eq!([&read.rows[0][0], &read.rows[20_000][0]], ["17850.0", "C536379"]);
    assert!(read.notes.contains("\"C536379\" on line 20002 of a.csv"), "{}", read.notes);
}

#[test]
fn a_late_decimal_comma_decides_how_earlier_numbers_are_read() {
    let load = csv(format!("user,n\n{}bo,\"3,0\"\n", "ann,\"1,200\"\n".repeat(5000)));
    assert_eq!(load.in_blocks(4096).unwrap().column("n")[0], "1.2");
}

#[test]
fn a_clean_file_is_read_once() {
    let load = csv(format!("user,price,day\n{}", "17850.0,2.55,2026-03-01\n".repeat(5000)));
    assert_eq!(attempt(&load.open(4096).unwrap()).unwrap().rows.len(), 5000);
}

#[test]
fn a_rounded_key_is_refused() {
    for rounded in ["1.23E+15", "1,23E+15", "5E+15"] {
        csv(format!("user_id;n\n12;1\n{rounded};2\n")).fails_with(&[
            "line 3",
            "user_id",
            rounded,
            "spreadsheet",
        ]);
    }
    let notes = csv("user,card_no\nann,1.23E+15\n").reads().notes;
    assert!(notes.contains("card_no has \"1.23E+15\""), "{notes}");
}

#[test]
fn na_is_namibia_until_a_number_column_uses_it() {
    assert_eq!(
        csv("user,country,n\nann,NA,1\nbo,\"\",\\N\n").reads().rows,
        [["ann", "NA", "1"], ["bo", NULL, NULL]]
    );

    let read = csv("user,country,n\nNA,NA,1\nbo,\"NA\",NA\n").reads();
    assert_eq!(read.rows, [[NULL, NULL, "1"], ["bo", "NA", NULL]]);
    assert!(read.notes.contains("Read unquoted NA as NULL"), "{}", read.notes);
    assert_eq!(
        csv("user,country,n\ncy,NA,2\n").onto(read.table()).reads().column("country"),
        [NULL]
    );
}

#[test]
fn named_nulls_replace_the_usual_ones() {
    let load = csv("user,country,n\nann,NA,-\nbo,-,2\ncy,\"-\",3\n");
    let read = load.with(|options| options.nulls = Some(vec!["-".into()])).reads();
    assert_eq!(read.rows, [["ann", "NA", NULL], ["bo", NULL, "2"], ["cy", "-", "3"]]);
    csv("user,country,n\ndee,NA,NA\n").onto(read.table()).fails_with(&["column n", "--null"]);
}

#[test]
fn the_key_is_the_column_most_like_a_persons_id() {
    for (header, key) in [
        ("InvoiceNo,StockCode,CustomerID", "CustomerID"),
        ("event_id,session_id,userid", "userid"),
        ("user_agent,visitor,user_id", "visitor"),
        ("item,Member_number,n", "Member_number"),
        ("kind,what,n", "what"),
    ] {
        assert_eq!(csv(format!("{header}\na,b,c\na,e,c\n")).reads().plan.key, key);
    }
}
