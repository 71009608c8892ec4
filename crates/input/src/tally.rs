//! What has been read of each file.

use arrow::{
    array::{ArrayRef, AsArray},
    compute::{max, min},
    datatypes::{
        ArrowNumericType, DataType, Date32Type, TimeUnit, TimestampMicrosecondType,
        TimestampNanosecondType,
    },
};

use crate::{assemble::Piece, file::File, options::FileRecord};

#[derive(Clone, Default)]
struct FileTally {
    rows: u64,
    times: Option<(i64, i64)>,
    hashes: Vec<u128>,
}

/// Lines of one kind that were not data.
struct Skipped {
    what: &'static str,
    first: (usize, u64),
    count: u64,
}

pub struct Tally {
    files: Vec<FileTally>,
    skipped: Vec<Skipped>,
    time_column: Option<usize>,
}

impl Tally {
    pub fn new(files: usize, time_column: Option<usize>) -> Self {
        Self { files: vec![FileTally::default(); files], skipped: Vec::new(), time_column }
    }

    pub fn add(&mut self, piece: &Piece) {
        let file = &mut self.files[piece.file];
        file.rows += piece.batch.num_rows() as u64;
        file.hashes.extend(piece.hash);
        let times = self.time_column.and_then(|column| range_in_micros(piece.batch.column(column)));
        let both = file.times.into_iter().chain(times);
        file.times = both.reduce(|old, new| (old.0.min(new.0), old.1.max(new.1)));
        for &(line, what) in &piece.skipped {
            match self.skipped.iter_mut().find(|skipped| skipped.what == what) {
                Some(skipped) => skipped.count += 1,
                None => self.skipped.push(Skipped { what, first: (piece.file, line), count: 1 }),
            }
        }
    }

    pub fn record(&self, index: usize, file: &File) -> FileRecord {
        let FileTally { rows, times, hashes } = &self.files[index];
        let name = file.source.address().into();
        FileRecord { name, digest: file.digest_of(hashes), rows: *rows, times: *times }
    }

    pub fn notes(&self, files: &[File]) -> Vec<String> {
        let note = |Skipped { what, first: (file, line), count }: &Skipped| {
            let more = if *count > 1 {
                format!(", and {} more like it", count - 1)
            } else {
                String::new()
            };
            format!("Skipped {what} on line {line} of {}{more}", files[*file].name())
        };
        self.skipped.iter().map(note).collect()
    }
}

fn range_in_micros(times: &ArrayRef) -> Option<(i64, i64)> {
    fn range<T: ArrowNumericType>(
        times: &ArrayRef,
        micros: fn(T::Native) -> i64,
    ) -> Option<(i64, i64)> {
        let times = times.as_primitive_opt::<T>()?;
        Some((micros(min(times)?), micros(max(times)?)))
    }
    match times.data_type() {
        DataType::Date32 => {
            range::<Date32Type>(times, |days| i64::from(days).saturating_mul(86_400_000_000))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            range::<TimestampNanosecondType>(times, |nanos| nanos.div_euclid(1000))
        }
        _ => range::<TimestampMicrosecondType>(times, |micros| micros),
    }
}
