use std::io::{Cursor, Read, repeat};

use headcount_input::{
    Source,
    limits::{MAX_COLUMNS, MAX_NESTING},
};

use crate::support::{Load, csv, json};

#[test]
fn a_row_that_never_ends_is_refused() {
    let many_rows = format!("user,n\n{}bo,\"", "ann,1\n".repeat(20_000));
    for start in ["", many_rows.as_str(), "{\"a\":\"", "[{\"a\":\""] {
        let endless = Cursor::new(start.to_owned()).chain(repeat(b'x'));
        let sources = vec![Source::from_reader("endless", endless).unwrap()];
        Load { sources, ..Load::default() }.fails_with(&["endless, line", "limit of 16 MiB"]);
    }
}

#[test]
fn a_long_row_within_the_limit_is_read() {
    let id = "x".repeat(300_000);
    let read = csv(format!("user,n\n{id}a,1\n{id}b,2\n")).in_blocks(4096).unwrap();
    assert_eq!(read.column("user"), [format!("{id}a"), format!("{id}b")]);
}

#[test]
fn columns_are_limited() {
    let row = |count: usize, field: fn(usize) -> String| {
        (0..count).map(field).collect::<Vec<_>>().join(",")
    };
    let as_csv = |count| {
        csv(format!("{}\n{}\n", row(count, |n| format!("c{n}")), row(count, |n| n.to_string())))
    };
    let as_json = |count| json(format!("{{{}}}", row(count, |n| format!("\"c{n}\":1"))));
    for load in [&as_csv as &dyn Fn(usize) -> Load, &as_json] {
        assert_eq!(load(MAX_COLUMNS).reads().rows[0].len(), MAX_COLUMNS);
        load(MAX_COLUMNS + 1).fails_with(&["more than 4096 columns"]);
    }
}

#[test]
fn nesting_is_limited() {
    for (open, close) in [("{\"a\":", "}"), ("[", "]")] {
        let nested = |depth: usize| {
            json(format!("{{\"a\":{}1{}}}", open.repeat(depth - 1), close.repeat(depth - 1)))
        };
        assert_eq!(nested(MAX_NESTING).reads().rows.len(), 1);
        nested(MAX_NESTING + 1).fails_with(&["64 levels"]);
        nested(1_000_000).fails_with(&["64 levels"]);
    }
}
