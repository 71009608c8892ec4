use std::sync::Arc;

use arrow::{
    array::{
        ArrayRef, Float64Array, Int32Array, Int64Array, ListArray, RecordBatch, StringArray,
        StructArray, TimestampMillisecondArray,
    },
    datatypes::{DataType, Field, Int32Type},
};
use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};

use crate::support::{Load, NULL, csv, shared_data, widened};

/// A file whose row groups have two rows.
pub fn written(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(2)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn parquet(columns: Vec<(&str, ArrayRef)>) -> Load {
    Load::default().and("a.parquet", written(columns))
}

pub fn nested_columns() -> Vec<(&'static str, ArrayRef)> {
    let fields = vec![Field::new("id", DataType::Int32, false)];
    let ids = vec![Arc::new(Int32Array::from(vec![1, 0, 3])) as ArrayRef];
    let tags = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)]), None, None]);
    vec![
        ("tags", Arc::new(tags)),
        (
            "actor",
            Arc::new(StructArray::new(fields.into(), ids, Some(vec![true, false, true].into()))),
        ),
        ("name", Arc::new(StringArray::from(vec![Some(""), None, Some("NA")]))),
        ("ts", Arc::new(TimestampMillisecondArray::from(vec![0, 1000, 2000]))),
    ]
}

#[test]
fn structs_are_flattened_and_lists_are_named() {
    let read = parquet(nested_columns())
        .with(|options| options.timezone = Some(chrono_tz::Asia::Tokyo))
        .reads();
    assert_eq!(read.columns(), "actor.id BIGINT, name TEXT, ts TIMESTAMP");
    assert_eq!(read.rows[0], ["1", "", "1970-01-01T00:00:00+09:00"]);
    assert_eq!(
        [read.column("actor.id"), read.column("name")],
        [["1", NULL, "3"], ["", NULL, "NA"]]
    );
    assert!(read.notes.contains("Left out the column tags (BIGINT[])"), "{}", read.notes);
}

#[test]
fn values_are_converted_to_the_tables_types_or_named() {
    let table = csv("user\n17850\n").reads().table();
    let floats = |values: Vec<f64>| parquet(vec![("user", Arc::new(Float64Array::from(values)))]);
    assert_eq!(floats(vec![17850.0]).onto(table.clone()).reads().column("user"), ["17850"]);
    let misfit = floats(vec![1.0, 2.0, 2.5]);
    misfit.clone().onto(table.clone()).fails_with(&[
        "a.parquet, row 3, column user",
        "\"2.5\"",
        "TYPE TEXT",
    ]);
    assert_eq!(misfit.onto(widened(table, "user")).reads().column("user"), ["1", "2", "2.5"]);
}

#[test]
fn a_time_may_be_text_or_a_number() {
    let times: [ArrayRef; 2] = [
        Arc::new(Int64Array::from(vec![1_773_500_940_000])),
        Arc::new(StringArray::from(vec!["14/03/2026 15:09"])),
    ];
    for time in times {
        let read =
            parquet(vec![("user", Arc::new(Int32Array::from(vec![1]))), ("event_time", time)])
                .reads();
        assert_eq!(read.column("event_time"), ["2026-03-14T15:09:00Z"]);
    }
}

#[test]
fn files_that_differ_only_in_their_pages_are_not_taken_for_copies() {
    let file = |ids: [i64; 2]| written(vec![("user", Arc::new(Int64Array::from(ids.to_vec())))]);
    let table = Load::default().and("a", file([1, 2])).reads().table();
    let read = Load::default().and("b", file([2, 1])).and("c", file([1, 2])).onto(table).reads();
    assert_eq!(read.column("user"), ["2", "1"]);
}

#[test]
fn a_cut_file_is_refused() {
    let bytes = written(nested_columns());
    Load::default()
        .and("a.parquet", &bytes[..bytes.len() / 2])
        .fails_with(&["a.parquet", "cut short"]);
}

#[test]
fn parquet_testing_gives_its_rows() {
    let Some(folder) = shared_data("parquet-testing") else { return };
    let read = |path: &std::path::Path| {
        Load::default().and(path.to_str().unwrap(), std::fs::read(path).unwrap()).reads()
    };
    for path in glob::glob(&format!("{}/*.parquet", folder.display())).unwrap().map(Result::unwrap)
    {
        let rows = read(&path).rows;
        assert!(!rows.is_empty() || path.ends_with("column_chunk_key_value_metadata.parquet"));
        if let Ok(expected) =
            ::csv::Reader::from_path(path.to_str().unwrap().replace(".parquet", "_expect.csv"))
        {
            let value = |text: &str| String::from(if text.is_empty() { NULL } else { text });
            let expected: Vec<Vec<_>> = expected
                .into_records()
                .map(|row| row.unwrap().iter().map(value).collect())
                .collect();
            assert_eq!(rows, expected, "{}", path.display());
        }
    }
    let spark = read(&folder.join("int96_from_spark.parquet"));
    assert_eq!(
        spark.column("a")[..3],
        ["2024-01-01T20:34:56.123456Z", "2024-01-01T01:00:00Z", "9999-12-31T03:00:00Z"]
    );
}
