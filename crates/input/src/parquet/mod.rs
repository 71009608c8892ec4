//! Parquet files, a row group at a time.

mod adapt;
mod chunks;
mod columns;
mod footer;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use arrow::{
    array::ArrayRef,
    datatypes::{DataType, Field, Fields, Schema},
};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::Encoding,
    file::metadata::{ColumnChunkMetaData, ParquetMetaData},
};

pub use adapt::{Spelled, adapt};
pub use chunks::Chunks;
pub use columns::Column;

use crate::{
    error::{InputError, Result},
    limits::MAX_COLUMNS,
    source::Source,
};

const MAGIC: &[u8] = b"PAR1";
const BATCH_ROWS: u64 = 128 << 10;
const BATCH_BYTES: u64 = 16 << 20;

pub struct ParquetFile {
    metadata: Arc<ParquetMetaData>,
    /// The file's fields, in the types that they are read as.
    fields: Fields,
    pub columns: Vec<Column>,
    /// The names and types of the columns that no table can hold.
    pub left_out: Vec<String>,
    pub footer_hash: u64,
}

impl ParquetFile {
    /// `None` if `source` is not Parquet.
    pub fn probe(source: &Source) -> Result<Option<Self>> {
        let read = |range| source.read_range(range).map_err(|error| source.error(error));
        let start = read(0..5)?;
        let is_named = matches!(source.extension().as_str(), "parquet" | "parq" | "pq");
        // A header may begin with the same four letters, but no page or footer begins with text.
        if !start.starts_with(MAGIC)
            || (!is_named && start.get(4).is_none_or(|&b| b != 0x15 && b >= b'\t'))
        {
            let is_compressed = start.starts_with(&[0x1f, 0x8b]);
            return if is_named && !is_compressed {
                Err(source.error("it is not a Parquet file"))
            } else {
                Ok(None)
            };
        }
        let size = source.size().map_err(|error| source.error(error))?;
        let cut_short = || source.error("the Parquet file has no footer, so it may be cut short");
        let end = size.checked_sub(8).ok_or_else(cut_short)?;
        let tail = read(end..size)?;
        let length = tail.strip_suffix(MAGIC).and_then(|length| length.try_into().ok());
        let length = u32::from_le_bytes(length.ok_or_else(cut_short)?);
        let footer = read(end.checked_sub(length.into()).ok_or_else(cut_short)?..end)?;

        let file = guarded(source, || {
            let metadata = Arc::new(footer::decode(&footer)?);
            let declared =
                ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new())?;
            let leaves = metadata.file_metadata().schema_descr();
            let (fields, columns, left_out) = columns::describe(declared.schema().fields(), leaves);
            let footer_hash = xxhash_rust::xxh3::xxh3_64(&footer);
            Ok(Self { metadata, fields, columns, left_out, footer_hash })
        })?;
        if file.columns.len() > MAX_COLUMNS {
            return Err(InputError::TooManyColumns);
        }
        Ok(Some(file))
    }

    pub fn row_groups(&self) -> usize {
        self.metadata.num_row_groups()
    }

    /// The number of rows before `group`.
    pub fn rows_before(&self, group: usize) -> u64 {
        let rows = self.metadata.row_groups()[..group].iter().map(|group| group.num_rows());
        rows.fold(0, |sum: u64, rows| sum.saturating_add(rows as u64))
    }

    /// Reads the compressed bytes of `columns` in one row group.
    pub fn fetch(&self, source: &Source, group: usize, columns: &[Column]) -> Result<Chunks> {
        let chunks =
            columns.iter().map(|column| self.metadata.row_group(group).column(column.leaf));
        guarded(source, || Ok(Chunks::fetch(source, chunks)?))
    }

    /// The rows of one row group, as an array for each of `columns`. They will be given
    /// `output_width` columns in all.
    pub fn decode<'a>(
        &self,
        source: &'a Source,
        (group, chunks): (usize, Chunks),
        columns: &'a [Column],
        output_width: usize,
    ) -> Result<impl Iterator<Item = Result<Vec<ArrayRef>>> + use<'a>> {
        let metadata = self.metadata.row_group(group);
        let mut fields: Vec<Arc<Field>> = self.fields.to_vec();
        let mut row_bytes = 8 * output_width as u64;
        for column in columns {
            let chunk = metadata.column(column.leaf);
            row_bytes += (chunk.uncompressed_size() as u64 / metadata.num_rows().max(1) as u64)
                .min(BATCH_BYTES);
            let field = &mut fields[column.root];
            // The server then looks each value up once. Building a dictionary would cost more.
            if field.data_type() == &DataType::Utf8 && is_all_dictionary(chunk) {
                let coded = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
                *field = Arc::new(Field::clone(field).with_data_type(coded));
            }
        }
        let mut reader = guarded(source, || {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
            let metadata = ArrowReaderMetadata::try_new(self.metadata.clone(), options)?;
            let leaves = columns.iter().map(|column| column.leaf);
            let projection = ProjectionMask::leaves(metadata.parquet_schema(), leaves);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks, metadata);
            let rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS) as usize;
            builder
                .with_row_groups(vec![group])
                .with_projection(projection)
                .with_batch_size(rows)
                .build()
        })?;
        Ok(std::iter::from_fn(move || {
            let next = || reader.next().map(|batch| columns::flatten(&batch?, columns)).transpose();
            guarded(source, next).transpose()
        }))
    }
}

fn is_all_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    match chunk.page_encoding_stats_mask() {
        Some(pages) => {
            pages.is_only(Encoding::RLE_DICTIONARY) || pages.is_only(Encoding::PLAIN_DICTIONARY)
        }
        // A plain value takes four bytes for its length alone.
        None => {
            chunk.dictionary_page_offset().is_some()
                && chunk.uncompressed_size() / 4 < chunk.num_values()
        }
    }
}

/// The Parquet library panics on some damaged files.
fn guarded<T>(source: &Source, work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| source.error(error)),
        Err(_) => Err(source.error("the Parquet file is damaged")),
    }
}
