//! Rows as plain protobuf values, for clients without Arrow.

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    compute::cast,
    datatypes::{DataType, Float64Type, Int64Type, UInt64Type},
    error::ArrowError,
    util::display::{ArrayFormatter, FormatOptions},
};
use bytes::Bytes;
use headcount_proto::v1::{Row, Rows, Value, value::Kind};
use headcount_segment::column_type;
use prost::Message;

/// Well under the 4 MiB that stock clients accept.
const PAGE_BYTES: usize = 1 << 20;

pub(super) fn pages(batch: &RecordBatch) -> Result<Vec<Rows>, ArrowError> {
    let mut rows = vec![Row::default(); batch.num_rows()];
    for column in batch.columns() {
        rows.iter_mut().zip(kinds(column)?).for_each(|(row, kind)| row.values.push(Value { kind }));
    }
    let (mut pages, mut room) = (Vec::<Rows>::new(), 0);
    for row in rows {
        // Each row also takes a tag and a length.
        let bytes = row.encoded_len() + 4;
        if bytes > room {
            pages.push(Rows::default());
            room = PAGE_BYTES;
        }
        room = room.saturating_sub(bytes);
        pages.last_mut().expect("the first row starts a page").rows.push(row);
    }
    Ok(pages)
}

fn kinds(column: &ArrayRef) -> Result<Vec<Option<Kind>>, ArrowError> {
    fn each<T>(
        values: impl IntoIterator<Item = Option<T>>,
        kind: fn(T) -> Kind,
    ) -> Vec<Option<Kind>> {
        values.into_iter().map(|value| value.map(kind)).collect()
    }
    use DataType::*;
    Ok(match column_type(column.data_type(), "UTC") {
        Some(Boolean) => each(cast(column, &Boolean)?.as_boolean(), Kind::Boolean),
        Some(Int64) => each(cast(column, &Int64)?.as_primitive::<Int64Type>(), Kind::Integer),
        Some(UInt64) => each(cast(column, &UInt64)?.as_primitive::<UInt64Type>(), Kind::Unsigned),
        Some(Float32 | Float64) => {
            each(cast(column, &Float64)?.as_primitive::<Float64Type>(), Kind::Real)
        }
        Some(Binary) => each(cast(column, &Binary)?.as_binary::<i32>(), |it| {
            Kind::Binary(Bytes::copy_from_slice(it))
        }),
        _ => {
            let formatter =
                ArrayFormatter::try_new(column, &FormatOptions::new().with_null("NULL"))?;
            let nulls = column.logical_nulls();
            let text = |row| match &nulls {
                Some(nulls) if nulls.is_null(row) => Ok(None),
                _ => formatter.value(row).try_to_string().map(|text| Some(Kind::Text(text))),
            };
            (0..column.len()).map(text).collect::<Result<_, _>>()?
        }
    })
}
