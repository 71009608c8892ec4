//! Results as text, spelled the same way by every interface.

use arrow::{
    array::RecordBatch,
    datatypes::Schema,
    error::ArrowError,
    util::display::{ArrayFormatter, FormatOptions},
};

/// One for each column.
pub fn formatters<'a>(
    batch: &'a RecordBatch,
    null: &'a str,
) -> Result<Vec<ArrayFormatter<'a>>, ArrowError> {
    let options = FormatOptions::new().with_null(null).with_display_error(false);
    batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options)).collect()
}

pub fn csv_header(schema: &Schema) -> Result<Vec<u8>, ArrowError> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(schema.fields().iter().map(|field| field.name())).map_err(unwritable)?;
    writer.into_inner().map_err(unwritable)
}

/// Arrow's own CSV writer refuses lists, which a query may well return.
pub fn csv_rows(batch: &RecordBatch) -> Result<Vec<u8>, ArrowError> {
    let columns = formatters(batch, "")?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut cell = String::new();
    for row in 0..batch.num_rows() {
        for column in &columns {
            cell.clear();
            column.value(row).write(&mut cell)?;
            writer.write_field(&cell).map_err(unwritable)?;
        }
        writer.write_record(None::<&[u8]>).map_err(unwritable)?;
    }
    writer.into_inner().map_err(unwritable)
}

fn unwritable(error: impl ToString) -> ArrowError {
    ArrowError::CsvError(error.to_string())
}
