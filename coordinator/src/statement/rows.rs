//! A query's rows as the input of a load.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, StringArray, make_comparator},
    compute::{CastOptions, SortOptions, cast_with_options},
    datatypes::{ArrowPrimitiveType, DataType, Field, Float32Type, Float64Type, SchemaRef},
    error::ArrowError,
    util::display::array_value_to_string,
};
use datafusion::execution::SendableRecordBatchStream;
use futures::{StreamExt, TryStreamExt};
use headcount_proto::{
    ipc,
    v1::{LoadFinish, LoadRows},
};
use headcount_segment::sql_name;
use tonic::Status;

use crate::{
    query::QueryError,
    write::{Input, Inputs},
};

const MESSAGE_BYTES: usize = 4 << 20;

/// Which changes to a value are errors.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strictness {
    /// Cutting a fraction off to make an integer, which would turn one ID into another.
    Integers,
    /// Any that cannot be undone.
    All,
}

/// `batches`, which `shape` turns into columns for `schema`, converted to its types.
pub(super) fn as_input(
    mut batches: SendableRecordBatchStream,
    schema: SchemaRef,
    strictness: Strictness,
    digest: String,
    shape: impl Fn(&RecordBatch) -> Vec<ArrayRef> + Send + Sync + 'static,
) -> Inputs {
    let to_messages = Arc::new(move |batch: RecordBatch| {
        let columns = shape(&batch).into_iter().zip(schema.fields());
        let columns = columns.map(|(column, field)| convert(&column, field, strictness));
        let batch = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?);
        batch
            .and_then(|batch| messages(&batch))
            .map_err(|error| Status::internal(error.to_string()))
    });
    async_stream::try_stream! {
        while let Some(batch) = batches.try_next().await.map_err(QueryError::from)? {
            let to_messages = to_messages.clone();
            let encoded = tokio::task::spawn_blocking(move || to_messages(batch)).await;
            for rows in encoded.map_err(|error| Status::internal(error.to_string()))?? {
                yield Input::Rows(rows);
            }
        }
        yield Input::Finish(LoadFinish { digest, ..Default::default() });
    }
    .boxed()
}

fn messages(batch: &RecordBatch) -> Result<Vec<LoadRows>, ArrowError> {
    let rows = batch.num_rows();
    if rows == 0 {
        return Ok(Vec::new());
    }
    let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
    if rows > 1 && sizes.sum::<Result<usize, _>>()? > MESSAGE_BYTES {
        let (first, second) = (batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2));
        return Ok([messages(&first)?, messages(&second)?].concat());
    }
    let arrow = ipc::encode(batch.schema_ref(), std::slice::from_ref(batch))?;
    Ok(vec![LoadRows { arrow, row_count: rows as u32, boundary: false }])
}

pub(crate) fn convert(
    values: &ArrayRef,
    field: &Field,
    strictness: Strictness,
) -> Result<ArrayRef, Status> {
    let (from, to) = (values.data_type(), field.data_type());
    let refuse = |why: &dyn std::fmt::Display| {
        Status::invalid_argument(format!("column {} takes {}: {why}", field.name(), sql_name(to)))
    };
    let failed = |error: ArrowError| match error {
        ArrowError::CastError(why) | ArrowError::ParseError(why) => refuse(&why),
        other => refuse(&other),
    };
    let cast = |values: &ArrayRef, to: &DataType| {
        cast_with_options(values, to, &CastOptions { safe: false, ..Default::default() })
    };
    let converted = match (from, to, strictness) {
        (DataType::Float64, DataType::Utf8, Strictness::All) => spelled::<Float64Type>(values),
        (DataType::Float32, DataType::Utf8, Strictness::All) => spelled::<Float32Type>(values),
        _ => cast(values, to).map_err(failed)?,
    };
    let may_lose = strictness == Strictness::All || (to.is_integer() && from.is_numeric());
    if may_lose && from != to && !from.is_null() {
        let back = cast(&converted, from).map_err(failed)?;
        let compare = make_comparator(values, &back, SortOptions::default()).map_err(failed)?;
        if let Some(row) = (0..values.len()).find(|row| compare(*row, *row).is_ne()) {
            let show = |values| array_value_to_string(values, row).map_err(failed);
            return Err(refuse(&format!("{} would become {}", show(values)?, show(&converted)?)));
        }
    }
    Ok(converted)
}

/// 17850 and not 17850.0, which is how a later file's number will be read.
fn spelled<T: ArrowPrimitiveType<Native: ToString>>(values: &ArrayRef) -> ArrayRef {
    let texts = values.as_primitive::<T>().iter().map(|value| value.map(|it| it.to_string()));
    Arc::new(texts.collect::<StringArray>())
}
