use crate::support::{NULL, json};

#[test]
fn lines_arrays_and_indented_objects_read_alike() {
    let objects = [
        r#"{"actor":{"id":7,"name":"\u00e4nn \"}\\"},"tags":["a",{"b":1}],"n":1.5}"#,
        r#"{"n":2, "Actor": {"ID": 17850.0}, "tags": [ ], "late": true}"#,
        r#"{"actor":null}"#,
    ];
    let indented = objects.map(|object| serde_json::from_str::<serde_json::Value>(object).unwrap());
    let indented = indented.map(|object| format!("{object:#}"));
    for text in [
        objects.join("\n"),
        objects.join("\r\n \r\n"),
        objects.join("\r"),
        format!("\u{feff}[{}]", objects.join(",")),
        format!("[\n{}\n]\n", indented.join(",\n")),
        indented.join("\n"),
    ] {
        let read = json(&text).reads();
        assert_eq!(
            read.columns(),
            "actor.id BIGINT, actor.name TEXT, tags TEXT, n DOUBLE, late BOOLEAN",
            "{text}"
        );
        assert_eq!(read.plan.key, "actor.id");
        assert_eq!(
            read.rows,
            [
                ["7", "änn \"}\\", r#"["a",{"b":1}]"#, "1.5", NULL],
                ["17850", NULL, "[]", "2.0", "true"],
                [NULL; 5]
            ]
        );
    }
}

#[test]
fn strings_and_long_numbers_keep_their_spelling() {
    let ids =
        ["98765432109876543210", "98765432109876543211", "\"007\"", "7", "\"\"", "\"NA\"", "null"];
    let read = json(ids.map(|id| format!("{{\"user\":{id},\"v\":\"1.10\"}}\n")).concat()).reads();
    assert_eq!(
        read.column("user"),
        ["98765432109876543210", "98765432109876543211", "007", "7", "", "NA", NULL]
    );
    assert_eq!(read.column("v")[0], "1.10");
}

#[test]
fn a_key_that_first_appears_late_is_a_column() {
    let text = format!("{}{{\"user\":2,\"n\":3}}\n", "{\"user\":1}\n".repeat(9000));
    let read = json(text).in_blocks(4096).unwrap();
    assert_eq!([&read.rows[0], &read.rows[9000]], [&["1", NULL], &["2", "3"]]);
}

#[test]
fn broken_json_is_named_by_its_line() {
    json("{\"a\":1}\n{\"a\":2\n{\"a\":3}\n").fails_with(&["a.json, line 2", "the line ends"]);
    json("{\"a\":1}\n{\"a\":\"\\ud800\"}\n").fails_with(&["line 2", "invalid escape"]);
    json("{\"a\":1,\"A\":2}\n").fails_with(&["line 1", "two values for a"]);
    json("[{\"a\":1},\n{\"a\":2}").fails_with(&["line 2", "never closed"]);
    json("[1,2]").fails_with(&["line 1", "expected an object"]);
}

#[test]
fn with_rejects_a_broken_line_leaves_nothing_behind() {
    let load = json("{\"a\":1,\"b\":2}\n{\"b\":9,\"a\":oops}\n{\"a\":3}\n");
    let read = load.with(|options| options.keep_going = true).reads();
    assert_eq!(read.rows, [["1", "2"], ["3", NULL]]);
    assert_eq!(read.bad_rows[0].text, "{\"b\":9,\"a\":oops}");
}
