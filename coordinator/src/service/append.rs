//! The `Append` call.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, BinaryArray, RecordBatch, StringArray},
    compute::concat_batches,
    error::ArrowError,
};
use futures::{StreamExt, stream::BoxStream};
use headcount_proto::{
    ipc,
    v1::{
        AppendRequest, AppendResponse, AppendRows, AppendStart, Row, append_request::Part,
        value::Kind,
    },
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Status, Streaming};

use crate::{
    coordinator::Coordinator,
    write::{Acknowledgement, Appender, Leader, Origin, Route},
};

/// How many messages may wait for their acknowledgements.
const MESSAGES_AHEAD: usize = 4096;

type Replies = BoxStream<'static, Result<AppendResponse, Status>>;

pub(super) async fn append(
    coordinator: Arc<Coordinator>,
    origin: Origin,
    messages: Streaming<AppendRequest>,
) -> Result<Replies, Status> {
    let mut replies = match coordinator.route(origin).await? {
        Route::Here => here(coordinator.clone(), messages),
        Route::Leader(mut leader) => {
            let messages = tokio_stream::StreamExt::map_while(messages, Result::ok);
            let replies = leader.client.append(Leader::request(messages)).await;
            let replies = replies.map_err(Leader::failure)?.into_inner();
            replies.map(|reply| reply.map_err(Leader::failure)).boxed()
        }
    };
    let replies = async_stream::try_stream! {
        while let Some(reply) = coordinator.live.unless_stopping(replies.next()).await? {
            yield reply?;
        }
    };
    Ok(replies.boxed())
}

fn here(coordinator: Arc<Coordinator>, messages: Streaming<AppendRequest>) -> Replies {
    let (sender, mut waiting) = mpsc::channel(MESSAGES_AHEAD);
    let reader = AbortOnDropHandle::new(tokio::spawn(read(coordinator, messages, sender)));
    let replies = async_stream::try_stream! {
        while let Some(acknowledgement) = waiting.recv().await {
            yield acknowledgement.await.map_err(|_| Status::unknown("the append was cut short"))??;
        }
        // What was wrong with a message is told after all those before it have been answered.
        reader.await.map_err(|error| Status::internal(error.to_string()))??;
    };
    replies.boxed()
}

async fn read(
    coordinator: Arc<Coordinator>,
    mut messages: Streaming<AppendRequest>,
    waiting: mpsc::Sender<Acknowledgement>,
) -> Result<(), Status> {
    let out_of_order = || Status::invalid_argument("an append is a start, then any rows");
    let Some(Part::Start(start)) = messages.message().await?.and_then(|it| it.part) else {
        return Err(out_of_order());
    };
    let AppendStart { table, producer, mut columns } = start;
    let mut appender = Appender::start(coordinator, &table, producer).await?;
    if columns.is_empty() {
        columns = appender.columns.clone();
    }
    let columns = Arc::new(columns);
    while let Some(message) = messages.message().await? {
        let Some(Part::Rows(rows)) = message.part else { return Err(out_of_order()) };
        let (sequence, columns) = (rows.sequence, columns.clone());
        let decoded = tokio::task::spawn_blocking(move || decode(rows, &columns)).await;
        let decoded = decoded.unwrap_or_else(|_| Err("its Arrow bytes are not valid".into()));
        if waiting.send(appender.add(sequence, decoded).await?).await.is_err() {
            break;
        }
    }
    Ok(())
}

fn decode(message: AppendRows, columns: &[String]) -> Result<RecordBatch, String> {
    if message.arrow.is_empty() {
        return from_values(&message.values, columns);
    }
    if !message.values.is_empty() {
        return Err("it has both Arrow bytes and values".into());
    }
    let batch = ipc::decode(message.arrow).and_then(|(schema, all)| concat_batches(&schema, &all));
    batch.map_err(|error| format!("it is not an Arrow IPC stream: {error}"))
}

/// Each value is spelled out, and later read as its column's type. So no ID passes through a float.
fn from_values(rows: &[Row], columns: &[String]) -> Result<RecordBatch, String> {
    if let Some(row) = rows.iter().position(|row| row.values.len() != columns.len()) {
        let (number, given, wanted) = (row + 1, rows[row].values.len(), columns.len());
        return Err(format!("row {number} has {given} values, for {wanted} columns"));
    }
    let spelled = |kind: &Kind| match kind {
        Kind::Boolean(value) => value.to_string(),
        Kind::Integer(value) => value.to_string(),
        Kind::Unsigned(value) => value.to_string(),
        Kind::Real(value) => value.to_string(),
        Kind::Text(text) => text.clone(),
        Kind::Binary(_) => unreachable!("a column with bytes in it is not spelled"),
    };
    let bytes = |kind: &Kind| match kind {
        Kind::Binary(bytes) => bytes.to_vec(),
        other => spelled(other).into_bytes(),
    };
    let array = |column: usize| -> ArrayRef {
        let cells = rows.iter().map(|row| row.values[column].kind.as_ref());
        if cells.clone().any(|cell| matches!(cell, Some(Kind::Binary(_)))) {
            Arc::new(cells.map(|cell| cell.map(bytes)).collect::<BinaryArray>())
        } else {
            Arc::new(cells.map(|cell| cell.map(spelled)).collect::<StringArray>())
        }
    };
    let arrays = columns.iter().enumerate().map(|(column, name)| (name, array(column)));
    RecordBatch::try_from_iter(arrays).map_err(|error: ArrowError| error.to_string())
}
