//! Makes batches smaller for the journey. Every byte is copied several times on its way to a
//! worker, which widens the columns again.

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    compute::{cast, max, min},
    datatypes::{DataType, Int64Type},
    error::ArrowError,
};

pub(super) fn narrowed(batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns = columns.map(|(field, array)| Ok((field.name(), narrow(array)?, true)));
    RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>, ArrowError>>()?)
}

fn narrow(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let narrower = if let Some(ints) = array.as_primitive_opt::<Int64Type>() {
        min(ints).zip(max(ints)).and_then(|(least, greatest)| holding(least, greatest))
    } else if let Some(encoded) = array.as_any_dictionary_opt() {
        let values = Box::new(encoded.values().data_type().clone());
        holding(0, encoded.values().len() as i64)
            .map(|keys| DataType::Dictionary(keys.into(), values))
    } else {
        None
    };
    narrower.map_or_else(|| Ok(array.clone()), |narrower| cast(array, &narrower))
}

fn holding(least: i64, greatest: i64) -> Option<DataType> {
    let types = [
        (DataType::UInt8, 0..1 << 8),
        (DataType::UInt16, 0..1 << 16),
        (DataType::Int32, -(1 << 31)..1 << 31),
        (DataType::UInt32, 0..1 << 32),
    ];
    types
        .into_iter()
        .find(|(_, range)| range.contains(&least) && range.contains(&greatest))
        .map(|it| it.0)
}
