//! A statement's outcome as a stream of messages.

use std::sync::Arc;

use arrow::{datatypes::Schema, error::ArrowError};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use headcount_proto::{
    ipc::PageWriter,
    v1::{Column, Header, QueryRequest, QueryResponse, RowFormat, Summary, query_response::Part},
};
use headcount_segment::sql_name;
use headcount_transport::Access;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Status};

use super::{deadline, values};
use crate::{coordinator::Coordinator, query::QueryError, statement::Outcome, write::Origin};

/// Enough for a short answer to be finished, and its resources freed, before the client reads.
const MESSAGES_AHEAD: usize = 4;

/// The statement runs in a task of its own, so that its deadline passes even while the client is
/// not reading. Dropping the stream ends the task.
pub(super) fn answer(
    coordinator: Arc<Coordinator>,
    request: Request<QueryRequest>,
) -> BoxStream<'static, Result<QueryResponse, Status>> {
    let (sender, mut parts) = mpsc::channel(MESSAGES_AHEAD);
    let task = AbortOnDropHandle::new(tokio::spawn(async move {
        let Some(timeout) = deadline::timeout(request.metadata()) else {
            return produce(coordinator, request, sender).await;
        };
        let produced = tokio::time::timeout(timeout, produce(coordinator, request, sender)).await;
        produced.map_err(|_| Status::deadline_exceeded("the statement ran past its deadline"))?
    }));
    async_stream::try_stream! {
        while let Some(part) = parts.recv().await {
            yield QueryResponse { part: Some(part) };
        }
        task.await.map_err(|error| Status::internal(format!("the statement failed: {error}")))??;
    }
    .boxed()
}

async fn produce(
    coordinator: Arc<Coordinator>,
    request: Request<QueryRequest>,
    sender: mpsc::Sender<Part>,
) -> Result<(), Status> {
    let send = async |parts: Vec<Part>| {
        for part in parts {
            sender.send(part).await.map_err(|_| Status::cancelled("the client has gone"))?;
        }
        Ok::<_, Status>(())
    };
    let (access, origin, format) =
        (Access::of(&request), Origin::of(&request), request.get_ref().format());
    let (mut batches, version) =
        match coordinator.execute(request.into_inner(), access, origin).await? {
            Outcome::Rows { batches, version } => (batches, version.0),
            Outcome::Done(summary) => {
                return send(vec![Part::Header(Header::default()), Part::Summary(summary)]).await;
            }
        };
    let schema = batches.schema();
    let mut arrow = match format {
        RowFormat::Arrow => Some(PageWriter::new(&schema).map_err(unwritable)?),
        RowFormat::Values => None,
    };
    send(vec![Part::Header(Header { columns: columns(&schema) })]).await?;
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await.map_err(QueryError::from)? {
        rows += batch.num_rows() as u64;
        let pages = match &mut arrow {
            Some(writer) => {
                writer.write(&batch).map(|it| it.into_iter().map(Part::Arrow).collect())
            }
            None => values::pages(&batch).map(|it| it.into_iter().map(Part::Rows).collect()),
        };
        send(pages.map_err(unwritable)?).await?;
    }
    drop(batches);
    let end = arrow.map(PageWriter::finish).transpose().map_err(unwritable)?;
    let summary = Part::Summary(Summary { rows, version, message: String::new() });
    send(end.into_iter().flatten().map(Part::Arrow).chain([summary]).collect()).await
}

pub(super) fn columns(schema: &Schema) -> Vec<Column> {
    let fields = schema.fields().iter();
    fields.map(|it| Column { name: it.name().clone(), r#type: sql_name(it.data_type()) }).collect()
}

pub(super) fn unwritable(error: ArrowError) -> Status {
    Status::internal(format!("cannot write the result: {error}"))
}
