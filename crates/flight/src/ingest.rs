//! Bulk ingest: a data frame as one atomic load.

use std::sync::Arc;

use arrow::datatypes::Schema;
use arrow_flight::{
    decode::FlightRecordBatchStream,
    sql::{CommandStatementIngest, TableExistsOption, TableNotExistOption},
};
use futures::{StreamExt, TryStreamExt};
use headcount_client::Client;
use headcount_input::guess_roles;
use headcount_proto::{
    ipc,
    v1::{LoadFinish, LoadRequest, LoadRows, LoadStart, Table, load_request::Part},
};
use parking_lot::Mutex;
use tonic::Status;

use crate::{internal, metadata::SCHEMA, statement::Statement, unreadable};

/// Loads the rows, and says how many there were.
pub async fn ingest(
    client: &Client,
    command: CommandStatementIngest,
    rows: FlightRecordBatchStream,
) -> Result<i64, Status> {
    if command.temporary || command.transaction_id.is_some() {
        return Err(Status::unimplemented("there are no temporary tables or transactions"));
    }
    let mut named = [&command.catalog, &command.schema].into_iter().flatten();
    if let Some(name) = named.find(|name| !["", SCHEMA].contains(&name.as_str())) {
        return Err(Status::not_found(format!(
            "every table is in the schema {SCHEMA}, not {name}"
        )));
    }
    let (table, wanted) = (&command.table, command.table_definition_options.unwrap_or_default());
    let mut start = start(&command)?;
    let old = client.get_table(table).await?.and_then(|described| described.table);
    match (old, wanted.if_exists(), wanted.if_not_exist()) {
        (None, _, TableNotExistOption::Create) => {
            load(client, start, Some(Table::default()), rows).await
        }
        (None, ..) => Err(Status::not_found(format!("there is no table named {table}"))),
        (Some(_), TableExistsOption::Append, _) => load(client, start, None, rows).await,
        (Some(model), TableExistsOption::Replace, _) => {
            // The old table goes only once the new rows are safe.
            start.table = format!("ingest_{}", uuid::Uuid::new_v4().simple());
            let (old, new) = (quoted(table), quoted(&start.table));
            let loaded = load(client, start, Some(model), rows).await?;
            let client = client.clone();
            // In a task, so that a client which hangs up cannot stop it halfway.
            let swap = tokio::spawn(async move {
                let run = async |sql: String| Statement::new(sql).update(&client).await;
                if let Err(refusal) = run(format!("DROP TABLE IF EXISTS {old}")).await {
                    run(format!("DROP TABLE {new}")).await?;
                    return Err(refusal);
                }
                run(format!("ALTER TABLE {new} RENAME TO {old}")).await
            });
            swap.await.map_err(|error| Status::internal(error.to_string()))??;
            Ok(loaded)
        }
        (Some(_), ..) => Err(Status::already_exists(format!("table {table} already exists"))),
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn start(command: &CommandStatementIngest) -> Result<LoadStart, Status> {
    let mut start = LoadStart { table: command.table.clone(), ..Default::default() };
    for (name, value) in command.options.clone() {
        let invalid = |why| Status::invalid_argument(format!("the ingest option {name} {why}"));
        match name.as_str() {
            "key" => start.key = Some(value),
            "time" => start.time = Some(value),
            "timezone" => start.timezone = Some(value),
            "shards" => start.shards = Some(value.parse().map_err(|_| invalid("is no number"))?),
            _ => return Err(invalid("is none of key, time, timezone and shards")),
        }
    }
    Ok(start)
}

/// `model` is given if the table is new, and has what it inherits.
async fn load(
    client: &Client,
    mut start: LoadStart,
    model: Option<Table>,
    mut rows: FlightRecordBatchStream,
) -> Result<i64, Status> {
    let mut next = rows.try_next().await.map_err(unreadable)?;
    let schema = rows.schema().cloned().unwrap_or_else(|| Schema::empty().into());
    start.schema = ipc::encode(&schema, &[]).map_err(internal)?;
    if let Some(model) = model {
        let (key, time) = guess_roles(&schema);
        let is_column = |name: &String| schema.column_with_name(name).is_some();
        start.key = start.key.or(Some(model.key).filter(is_column)).or(key);
        start.time = start.time.or(model.time.filter(is_column)).or(time);
        start.shards = start.shards.or(Some(model.shards).filter(|shards| *shards > 0));
        start.timezone = start.timezone.or(Some(model.timezone).filter(|zone| !zone.is_empty()));
    }
    let parts = async_stream::try_stream! {
        yield Part::Start(start);
        while let Some(batch) = next {
            let row_count = batch.num_rows().try_into();
            let row_count = row_count.map_err(|_| Status::invalid_argument("a batch is too long"))?;
            if row_count > 0 {
                let arrow = ipc::encode(&schema, &[batch]).map_err(internal)?;
                yield Part::Rows(LoadRows { arrow, row_count, boundary: false });
            }
            next = rows.try_next().await.map_err(unreadable)?;
        }
        yield Part::Finish(LoadFinish::default());
    };
    // After a failure the load ends without its finish, and that failure is the one to report.
    let failure = Arc::new(Mutex::new(None::<Status>));
    let noted = failure.clone();
    let requests = parts.filter_map(move |part: Result<Part, Status>| {
        let part = part.map_err(|status| *noted.lock() = Some(status)).ok();
        std::future::ready(part.map(|part| LoadRequest { part: Some(part) }))
    });
    let loaded = client.load(requests).await;
    let loaded = loaded.map_err(|error| failure.lock().take().unwrap_or_else(|| error.into()))?;
    Ok(loaded.rows as i64)
}
