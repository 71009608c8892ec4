//! More rows for the `visits` table.

use std::{fs::File, path::Path, sync::Arc};

use anyhow::{Context, Result};
use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, TimestampMillisecondArray};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

/// The day after the generated ones: 2026-03-31.
const START_MILLIS: i64 = 1_774_915_200_000;
const MAX_SAMPLE_ROWS: usize = 3_000_000;
const ROWS_PER_NEW_ID: usize = 10;

/// Goes round the rows of one generated day, with later times and a tenth of the IDs new.
pub struct Rows {
    sample: Vec<RecordBatch>,
    run: u32,
}

impl Rows {
    pub fn read(file: &Path, batch_rows: usize) -> Result<Self> {
        let file = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
        let reader = ParquetRecordBatchReaderBuilder::try_new(file)?.with_batch_size(batch_rows);
        let mut sample =
            reader.with_limit(MAX_SAMPLE_ROWS).build()?.collect::<Result<Vec<_>, _>>()?;
        sample.retain(|batch| batch.num_rows() == batch_rows);
        anyhow::ensure!(!sample.is_empty(), "the file has fewer rows than one batch");
        Ok(Self { sample, run: rand::random() })
    }

    /// The first `rows` of batch `number`. Its first row has a new ID.
    pub fn batch(&self, number: usize, rows: usize, millis: i64) -> RecordBatch {
        let old = self.sample[number % self.sample.len()].slice(0, rows);
        let times: ArrayRef =
            Arc::new(TimestampMillisecondArray::from_value(START_MILLIS + millis, rows));
        let columns = old.schema_ref().fields().iter().zip(old.columns());
        let columns = columns.map(|(field, column)| match field.name().as_str() {
            "ts" => times.clone(),
            "visitor" => Arc::new(self.visitors(column.as_string(), number)),
            _ => column.clone(),
        });
        RecordBatch::try_new(old.schema(), columns.collect()).expect("generate.py wrote the file")
    }

    fn visitors(&self, old: &StringArray, number: usize) -> StringArray {
        let visitor = |(row, old): (usize, Option<&str>)| match row % ROWS_PER_NEW_ID {
            0 => Some(format!("n{:x}-{number}-{row}@example.com", self.run)),
            _ => old.map(String::from),
        };
        old.iter().enumerate().map(visitor).collect()
    }
}
