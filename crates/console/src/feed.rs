//! Results for the console, as JSON Lines. Cells are text, since JavaScript would round a long ID.

use std::convert::Infallible;

use arrow::{array::RecordBatch, datatypes::Schema};
use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt, TryStreamExt};
use headcount_client::text;
use headcount_segment::sql_name;
use serde_json::{Value, json};

use crate::{Caller, failure::Failure};

/// `{"columns"}`, any number of `{"rows"}`, then `{"summary"}`.
pub async fn query(caller: Caller, sql: String) -> Response {
    lines(async_stream::try_stream! {
        let mut answer = caller.client.query(&sql).await?;
        yield json!({"columns": columns(&answer.schema())});
        while let Some(batch) = answer.try_next().await? {
            let rows = cells(&batch)?;
            yield Value::from_iter([("rows", rows)]);
        }
        let summary = answer.summary().cloned().unwrap_or_default();
        yield json!({"summary": {"version": summary.version, "message": summary.message}});
    })
}

/// A failure is the last line, `{"error"}`.
fn lines(values: impl Stream<Item = Result<Value, Failure>> + Send + 'static) -> Response {
    let line = |value: Result<Value, Failure>| {
        let mut line =
            serde_json::to_vec(&value.unwrap_or_else(|it| it.json())).unwrap_or_default();
        line.push(b'\n');
        Ok::<_, Infallible>(line)
    };
    let body = Body::from_stream(values.map(line));
    ([(header::CONTENT_TYPE, "application/x-ndjson")], body).into_response()
}

pub fn columns(schema: &Schema) -> Value {
    let fields = schema.fields().iter();
    fields.map(|field| json!({"name": field.name(), "type": sql_name(field.data_type())})).collect()
}

fn cells(batch: &RecordBatch) -> Result<Value, Failure> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for (column, formatter) in batch.columns().iter().zip(text::formatters(batch, "NULL")?) {
        let nulls = column.logical_nulls();
        for (index, row) in rows.iter_mut().enumerate() {
            row.push(match &nulls {
                Some(nulls) if nulls.is_null(index) => Value::Null,
                _ => formatter.value(index).try_to_string()?.into(),
            });
        }
    }
    Ok(rows.into_iter().map(Value::Array).collect())
}
