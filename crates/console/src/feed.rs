//! Results for the console, as JSON Lines. Cells are text, since JavaScript would round a long ID.

use std::convert::Infallible;

use arrow::{array::RecordBatch, datatypes::Schema};
use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt, TryStreamExt};
use headcount_client::{ClientError, Event, text};
use headcount_segment::sql_name;
use serde_json::{Value, json};
use tonic::Code;

use crate::{Caller, failure::Failure};

/// A browser does nothing else while it reads a line.
const LINE_ROWS: usize = 2048;
const MAX_LIVE_ROWS: usize = 50_000;

/// `{"columns"}`, any number of `{"rows"}`, then `{"summary"}`.
pub async fn query(caller: Caller, sql: String) -> Response {
    lines(async_stream::try_stream! {
        let mut answer = caller.client.query(&sql).await?;
        yield json!({"columns": columns(&answer.schema())});
        while let Some(batch) = answer.try_next().await? {
            for first in (0..batch.num_rows()).step_by(LINE_ROWS) {
                let rows = cells(&batch.slice(first, LINE_ROWS.min(batch.num_rows() - first)))?;
                yield Value::from_iter([("rows", rows)]);
            }
        }
        let summary = answer.summary().cloned().unwrap_or_default();
        yield json!({"summary": {"version": summary.version, "message": summary.message}});
    })
}

/// One event a line. It ends with no error if asking again may help.
pub async fn watch(caller: Caller, sql: String) -> Response {
    let events = caller.client.watch(&sql).take_while(|event| {
        let code = event.as_ref().err().and_then(ClientError::code);
        std::future::ready(code != Some(Code::Unavailable))
    });
    lines(events.map(|event| {
        let Event { is_snapshot, key, upserts, positions, deletes, .. } = event?;
        if positions.iter().any(|&position| position as usize >= MAX_LIVE_ROWS) {
            let message = format!("a live result in the console has at most {MAX_LIVE_ROWS} rows");
            return Err(Failure::invalid(message));
        }
        Ok(json!({
            "isSnapshot": is_snapshot,
            "columns": columns(upserts.schema_ref()),
            "key": key,
            "upserts": cells(&upserts)?,
            "positions": positions,
            "deletes": cells(&deletes)?,
        }))
    }))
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
