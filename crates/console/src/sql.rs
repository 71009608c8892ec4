//! `POST /sql`: one statement, answered in JSON or CSV.

use std::{collections::HashSet, sync::Arc};

use arrow::{
    array::RecordBatch,
    datatypes::{Schema, SchemaRef},
    json::{WriterBuilder, writer::JsonArray},
};
use axum::{
    body::Body,
    extract::{
        Query,
        rejection::{QueryRejection, StringRejection},
    },
    http::{HeaderMap, HeaderName, header},
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use headcount_client::{Answer, text};
use headcount_proto::v1::{self, QueryRequest, value::Kind};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use crate::{Caller, failure::Failure, feed::columns};

/// A reply is held back until it is this long, so that most failures still get their status.
const HELD_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    format: Option<Format>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Csv,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonRequest {
    sql: String,
    #[serde(default)]
    parameters: Vec<Box<RawValue>>,
    token: Option<String>,
}

pub async fn answer(
    caller: Caller,
    options: Result<Query<Options>, QueryRejection>,
    headers: HeaderMap,
    body: Result<String, StringRejection>,
) -> Result<Response, Failure> {
    let names = |name: HeaderName, media: &str| {
        headers.get(name).is_some_and(|value| value.as_bytes().starts_with(media.as_bytes()))
    };
    let accepted = if names(header::ACCEPT, "text/csv") { Format::Csv } else { Format::Json };
    let format = options.map_err(Failure::invalid)?.format.unwrap_or(accepted);
    let body = body.map_err(Failure::invalid)?;
    // No statement starts with a brace, and `curl -d` labels everything as a form.
    let request = match body.trim_start().starts_with('{') {
        true => from_json(&body)?,
        false => QueryRequest { sql: body, ..Default::default() },
    };
    let answer = caller.client.execute(request).await?;
    let (media, mut pieces) = match format {
        Format::Json => ("application/json", as_json(answer).boxed()),
        Format::Csv => ("text/csv; charset=utf-8", as_csv(answer).boxed()),
    };
    let media = [(header::CONTENT_TYPE, media)];
    let mut held = Vec::new();
    while held.len() < HELD_BYTES {
        match pieces.try_next().await? {
            Some(piece) => held.extend(piece),
            None => return Ok((media, held).into_response()),
        }
    }
    // A failure from here on breaks the transfer, so that no client takes a part for the whole.
    let pieces = stream::iter([Ok(held)]).chain(pieces.map_err(|failure| failure.0));
    Ok((media, Body::from_stream(pieces)).into_response())
}

fn from_json(body: &str) -> Result<QueryRequest, Failure> {
    let JsonRequest { sql, parameters, token } = serde_json::from_str(body)
        .map_err(|error| Failure::invalid(format!("cannot read the request: {error}")))?;
    let parameters = parameters.iter().map(|raw| parameter(raw.get())).collect::<Result<_, _>>()?;
    Ok(QueryRequest { sql, parameters, token, ..Default::default() })
}

fn parameter(json: &str) -> Result<v1::Value, Failure> {
    use serde_json::Value::*;
    let kind = match serde_json::from_str(json).map_err(Failure::invalid)? {
        Null => None,
        Bool(value) => Some(Kind::Boolean(value)),
        String(value) => Some(Kind::Text(value)),
        Number(_) if json.contains(['.', 'e', 'E']) => json.parse().ok().map(Kind::Real),
        // Never as a float, which would turn a long ID into another.
        Number(_) => {
            let integer = json.parse().map(Kind::Integer).or(json.parse().map(Kind::Unsigned));
            let too_large = |_| Failure::invalid(format!("{json} is too large: send it as text"));
            Some(integer.map_err(too_large)?)
        }
        Array(_) | Object(_) => {
            return Err(Failure::invalid("a parameter is text, a number, true, false or null"));
        }
    };
    Ok(v1::Value { kind })
}

fn as_csv(mut answer: Answer) -> impl Stream<Item = Result<Vec<u8>, Failure>> {
    async_stream::try_stream! {
        if !answer.schema().fields().is_empty() {
            yield text::csv_header(&answer.schema())?;
        }
        while let Some(batch) = answer.try_next().await? {
            yield text::csv_rows(&batch)?;
        }
    }
}

fn as_json(mut answer: Answer) -> impl Stream<Item = Result<Vec<u8>, Failure>> {
    async_stream::try_stream! {
        let schema = with_unique_names(&answer.schema());
        yield format!(r#"{{"columns":{},"rows":"#, columns(&schema)).into_bytes();
        let builder = WriterBuilder::new().with_explicit_nulls(true);
        let mut writer = builder.build::<_, JsonArray>(Vec::new());
        while let Some(batch) = answer.try_next().await? {
            writer.write(&RecordBatch::try_new(schema.clone(), batch.columns().to_vec())?)?;
            yield std::mem::take(writer.get_mut());
        }
        writer.finish()?;
        yield writer.into_inner();
        let v1::Summary { rows, version, message, .. } = answer.summary().cloned().unwrap_or_default();
        let message = json!(message);
        yield format!(",\"row_count\":{rows},\"version\":{version},\"message\":{message}}}\n").into_bytes();
    }
}

/// An object holds one value for each name, so a second `id` becomes `id_`.
fn with_unique_names(schema: &Schema) -> SchemaRef {
    let mut taken = HashSet::new();
    let fields = schema.fields().iter().map(|field| {
        let mut name = field.name().clone();
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        field.as_ref().clone().with_name(name)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
