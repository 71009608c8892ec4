//! How partial results of one group become one, on a worker and again on the coordinator.

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions},
    datatypes::{DataType, FieldRef, SchemaRef},
};
use datafusion::{
    error::Result,
    functions_aggregate::expr_fn::{max, min, sum},
    prelude::Expr,
};
use headcount_scan::MeasureKind;
use headcount_segment::cast;

use crate::functions::{Functions, set_type, sketch_type, wrap};

/// The type in which a measure of `arg` is merged.
pub fn partial_type(kind: MeasureKind, arg: &DataType) -> DataType {
    match kind {
        MeasureKind::Set => set_type(arg),
        MeasureKind::Hll(_) => sketch_type(),
        _ => kind.output_type(arg),
    }
}

/// The aggregate that merges a measure's partial results.
pub fn merge(kind: MeasureKind, partials: Expr, functions: &Functions) -> Expr {
    match kind {
        MeasureKind::Rows | MeasureKind::Sum | MeasureKind::DistinctCount => sum(partials),
        MeasureKind::Min => min(partials),
        MeasureKind::Max => max(partials),
        MeasureKind::Set => functions.call("bitmap_union", vec![partials]),
        MeasureKind::Hll(_) => functions.call("hll_union", vec![partials]),
    }
}

/// A scan's batch with the types that its plan expects. The kernel gives sets as bare bytes.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |(array, field): (&ArrayRef, &FieldRef)| {
        let bytes = array.as_struct_opt().and_then(|set| set.columns().first()).unwrap_or(array);
        match (field.data_type(), bytes.as_binary_opt::<i64>()) {
            (wanted, _) if wanted == array.data_type() => Ok(array.clone()),
            (wanted @ DataType::Struct(_), Some(bytes)) => wrap(bytes.clone(), wanted),
            (wanted, _) => Ok(cast(array, wanted)?),
        }
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
