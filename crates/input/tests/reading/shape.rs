use headcount_input::Position;

use crate::support::{Load, NULL, csv, gzip, shared_data};

const HEADER: &str = "visitor,country,amount\n";
const ROWS: &str = "ann,NO,3\nbo,,4\nann,SE,5\n";

#[test]
fn messy_files_read_as_the_clean_one() {
    let clean = format!("{HEADER}{ROWS}");
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', "|"),
        clean.replace(',', ", "),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', ",\n"),
        clean.replace('\n', "\n\n,,\n  \n"),
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
        format!("sep=;\n{}", clean.replace(',', ";")),
        format!("Visits\n{clean}"),
        format!("Visits, March,,\n,,\n{clean}"),
        format!("# Exported: today\n# By: me, myself, and I, too\n{clean}"),
        format!("Exported,2026-03-01\nSource,shop\n\n{clean}"),
        format!("Who,,\n{clean}"),
        format!("```csv\n{clean}```\n"),
        format!("{HEADER}-------,-------,------\n{ROWS}\n(3 rows affected)\n"),
        format!("{HEADER}ann,NO,3\n\u{feff}{HEADER}bo,,4\nVisitor,Country,Amount\nann,SE,5\n"),
        format!("{clean}Total,,12\n"),
        format!("{clean},,\nGRAND TOTAL:,,12\n,,\n"),
        format!("{HEADER}ann,NO,3\nbo,,4\nTotal,,7\n{HEADER}ann,SE,5\nTotal,,5\n"),
        "\"visitor\",\"country\",\"amount\"\n\"ann\",\"NO\",\"3\"\n\"bo\",\"\",\"4\"\n\"ann\",\"SE\",\"5\"".into(),
        "visitor, country, amount\nann, \"NO\", 3\nbo, , 4\nann,  SE, 5\n".into(),
        " visitor | country | amount\n---------+---------+-------\n ann     | NO      |      3\n bo      |         |      4\n ann     | SE      |      5\n(3 rows)\n".into(),
        "| visitor | country | amount |\n|---|---|---|\n| ann | NO | 3 |\n| bo |  | 4 |\n| ann | SE | 5 |\n".into(),
    ];
    let two_members = [gzip(HEADER.as_bytes()), gzip(ROWS.as_bytes())].concat();
    let binary = [two_members, zstd::encode_all(clean.as_bytes(), 1).unwrap(), gzip(&utf16), utf16];
    for bytes in texts.map(String::into_bytes).into_iter().chain(binary) {
        let shown = String::from_utf8_lossy(&bytes);
        let read =
            csv(&bytes).in_blocks(usize::MAX).unwrap_or_else(|error| panic!("{error}\n{shown}"));
        assert_eq!(read.columns(), "visitor TEXT, country TEXT, amount BIGINT", "{shown}");
        assert_eq!(
            read.rows,
            [["ann", "NO", "3"], ["bo", NULL, "4"], ["ann", "SE", "5"]],
            "{shown}"
        );
    }
}

#[test]
fn what_is_skipped_is_named() {
    let notes = csv(format!("Visits\n{HEADER}{ROWS}{HEADER}cy,NO,1\nTotal,,13\n")).reads().notes;
    for part in ["titles above line 2", "a repeated header on line 6", "a totals row on line 8"] {
        assert!(notes.contains(part), "{notes}");
    }
}

#[test]
fn a_customer_called_total_is_kept() {
    assert_eq!(csv("customer,amount\nShell,3\nBP,4\nTotal,5\n").reads().rows.len(), 3);
    assert_eq!(csv("customer,amount\nShell,3\nBP,4\nTotal,7\n").reads().rows.len(), 2);
    assert_eq!(csv("customer,country\nTotal,\nBP,UK\nTotal,FR\n").reads().rows.len(), 3);
    assert_eq!(csv("customer\nBP\nTotal\n").reads().rows.len(), 2);
}

#[test]
fn one_column_is_not_split_at_characters_in_its_values() {
    assert_eq!(
        csv("user\nauth0|a\nauth0|b\nsaml|c\n").reads().column("user"),
        ["auth0|a", "auth0|b", "saml|c"]
    );
    assert_eq!(csv("price\n1,5\n2,25\n").reads().column("price"), ["1,5", "2,25"]);
    assert_eq!(csv("name\nDoe, Jo\nann\nbo\n").reads().column("name"), ["Doe, Jo", "ann", "bo"]);
}

#[test]
fn a_first_row_of_data_is_not_taken_for_the_header() {
    let load = csv("17850,NO\n17851,SE\n");
    load.fails_with(&["line 1", "--no-header"]);
    let read = load.with(|options| options.header = Some(false)).reads();
    assert_eq!((read.columns().as_str(), read.rows.len()), ("column1 BIGINT, column2 TEXT", 2));

    let years = csv("country,2025,2026\nNO,1,2\n").with(|options| options.header = Some(true));
    assert_eq!(years.reads().columns(), "country TEXT, 2025 BIGINT, 2026 BIGINT");
}

#[test]
fn without_a_header_fields_are_the_tables_columns_in_order() {
    let table = csv(format!("{HEADER}{ROWS}")).reads().table();
    let read = csv("cy,DK,6\n").onto(table).with(|options| options.header = Some(false)).reads();
    assert_eq!(read.columns(), "visitor TEXT, country TEXT, amount BIGINT");
}

#[test]
fn unnamed_and_repeated_columns_are_named() {
    assert_eq!(
        csv(",a,A,a_2\n0,1,2,3\n").reads().columns(),
        "column1 BIGINT, a BIGINT, A_3 BIGINT, a_2 BIGINT"
    );
}

#[test]
fn quotes_inside_a_field_are_text() {
    let read = csv("user\tsize\n\"Weird\" Al\t12\" vinyl\n\" a \"\t\"x\"\"y\"\n").reads();
    assert_eq!(read.rows, [["\"Weird\" Al", "12\" vinyl"], [" a ", "x\"y"]]);
}

#[test]
fn a_broken_row_is_named_by_its_line() {
    csv("a,b\n\"x\ny\",1\nz\n").fails_with(&["a.csv, line 4", "expected 2 fields but found 1"]);
    csv("a,b\nx,1,2\ny,3,4\n").fails_with(&["line 2", "expected 2 fields but found 3"]);
    csv("a,b\r\nx,1\r\n\"y,2\r\nz,3\r\n").fails_with(&["line 3", "never closed"]);
    csv("a,b\nx,1\n\"y,2\n\"z\",3\n").fails_with(&["line 3", "closing quote"]);
}

#[test]
fn with_rejects_the_good_rows_are_read() {
    let table = csv("user,n\nann,1\n").reads().table();
    let load = csv("user,n\nbo,2\ncy\ndee,x\ned,5\n").onto(table);
    let read = load.with(|options| options.keep_going = true).reads();
    assert_eq!(read.column("user"), ["bo", "ed"]);
    let bad: Vec<_> = read.bad_rows.iter().map(|bad| (bad.position, bad.text.as_str())).collect();
    assert_eq!(bad, [(Position::Line(3), "cy"), (Position::Line(4), "dee,x")]);
}

#[test]
fn other_encodings_must_be_named() {
    let latin = csv(b"user,n\nann,1\nZo\xeb,2\n");
    latin.fails_with(&["line 3", "--encoding"]);
    let read =
        latin.clone().with(|options| options.encoding = Some(encoding_rs::WINDOWS_1252)).reads();
    assert_eq!(read.column("user"), ["ann", "Zoë"]);
    latin
        .with(|options| options.encoding = Some(encoding_rs::SHIFT_JIS))
        .fails_with(&["line 3", "Shift_JIS"]);
    csv(b"a\0,\0b\0\n\0").fails_with(&["--encoding utf-16le"]);
}

#[test]
fn a_cut_archive_and_a_workbook_are_refused() {
    let archive = gzip(format!("{HEADER}{ROWS}").as_bytes());
    csv(&archive[..archive.len() - 9]).fails_with(&["a.csv", "cut short"]);
    let archive = zstd::encode_all(ROWS.as_bytes(), 1).unwrap();
    csv(&archive[..archive.len() - 3]).fails_with(&["a.csv", "cut short"]);
    csv(b"PK\x03\x04rest").fails_with(&["save it as CSV"]);
    csv("").fails_with(&["no columns"]);
}

#[test]
fn csv_spectrum_gives_its_json() {
    let Some(folder) = shared_data("csv-spectrum") else { return };
    for entry in std::fs::read_dir(folder.join("csvs")).unwrap() {
        let path = entry.unwrap().path();
        let read = Load::default().and("a.csv", std::fs::read(&path).unwrap()).reads();
        let expected = folder.join("json").join(path.with_extension("json").file_name().unwrap());
        let expected: Vec<serde_json::Map<_, _>> =
            serde_json::from_slice(&std::fs::read(expected).unwrap()).unwrap();
        for name in expected[0].keys() {
            let values = expected.iter().map(|row| row[name].as_str().unwrap());
            let values: Vec<_> =
                values.map(|text| if text.is_empty() { NULL } else { text }).collect();
            assert_eq!(read.column(name), values, "{}", path.display());
        }
    }
}
