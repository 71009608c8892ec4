//! The `Status` call as JSON.

use axum::Json;
use headcount_proto::v1::{Column, Job, Node, Table};
use headcount_transport::Access;
use serde_json::{Value, json};

use crate::{Caller, failure::Failure};

pub async fn status(caller: Caller) -> Result<Json<Value>, Failure> {
    let status = caller.client.status().await?;
    Ok(Json(json!({
        "canWrite": caller.access == Access::Write,
        "release": env!("CARGO_PKG_VERSION"),
        "ready": status.ready,
        "problem": status.problem,
        "storage": status.storage,
        "version": status.version,
        "nodes": Value::from_iter(status.nodes.iter().map(node)),
        "tables": Value::from_iter(status.tables.iter().map(table)),
        "jobs": Value::from_iter(status.jobs.iter().map(job)),
    })))
}

fn node(Node { id, role, address, state, pid, .. }: &Node) -> Value {
    json!({"id": id, "role": role, "address": address, "state": state, "pid": pid})
}

fn job(Job { id, kind, table, state, progress, error, .. }: &Job) -> Value {
    json!({
        "id": id, "kind": kind, "table": table, "state": state, "progress": progress, "error": error,
    })
}

fn table(table: &Table) -> Value {
    let column = |column: &Column| json!({"name": column.name, "type": column.r#type});
    json!({
        "name": table.name,
        "columns": Value::from_iter(table.columns.iter().map(column)),
        "key": table.key,
        "time": table.time,
        "timezone": table.timezone,
        "shards": table.shards,
        "rows": table.rows,
        "segments": table.segments,
        "storedBytes": table.stored_bytes,
    })
}
