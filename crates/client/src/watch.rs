//! A query's answer as it changes.

use std::time::Duration;

use arrow::{array::RecordBatch, compute::concat_batches, datatypes::SchemaRef};
use futures::Stream;
use headcount_proto::{
    ipc::PageReader,
    v1::{RowFormat, WatchKind, WatchRequest, WatchResponse},
};
use tonic::{Status, Streaming};

use crate::{Client, ClientError, Server};

/// Between rounds of the servers, while none of them answers.
pub(crate) const RECONNECT_AFTER: Duration = Duration::from_millis(250);

/// The whole answer at a version, or how it differs from that of the last event.
#[derive(Clone, Debug)]
pub struct Event {
    pub version: u64,
    /// If so, it replaces all that came before, and may have other columns.
    pub is_snapshot: bool,
    /// The columns that identify a row.
    pub key: Vec<usize>,
    pub upserts: RecordBatch,
    /// Each upsert's place in the new answer.
    pub positions: Vec<u32>,
    /// Rows of the last answer. They are applied before the upserts.
    pub deletes: RecordBatch,
}

impl Client {
    /// A snapshot of a `SELECT`, then its changes. Once it has begun it outlasts any outage: it
    /// reconnects, and starts with a snapshot that is no older than the last event.
    pub fn watch(
        &self,
        sql: &str,
    ) -> impl Stream<Item = Result<Event, ClientError>> + Send + use<> {
        let client = self.clone();
        let format = RowFormat::Arrow.into();
        let mut request = WatchRequest { sql: sql.into(), format, min_version: 0 };
        async_stream::try_stream! {
            let mut has_begun = false;
            loop {
                let start = |server| Call::start(server, request.clone());
                let error = match client.call(|_| true, start).await {
                    Err(error) => error,
                    Ok((mut call, mut event)) => loop {
                        (request.min_version, has_begun) = (event.version, true);
                        yield event;
                        match call.next().await {
                            Ok(next) => event = next,
                            Err(error) => break error,
                        }
                    },
                };
                // A coordinator that is stopping waits for its own callers, who have no other.
                if !has_begun || !error.may_pass() || client.current.lock().is_in_process() {
                    Err(error)?;
                }
                tokio::time::sleep(RECONNECT_AFTER).await;
            }
        }
    }
}

struct Call {
    server: Server,
    replies: Streaming<WatchResponse>,
    key: Vec<usize>,
}

impl Call {
    async fn start(server: Server, request: WatchRequest) -> Result<(Self, Event), ClientError> {
        let replies = server.api().watch(request).await.map_err(|status| server.error(status))?;
        let mut call = Self { server, replies: replies.into_inner(), key: Vec::new() };
        let snapshot = call.next().await?;
        Ok((call, snapshot))
    }

    async fn next(&mut self) -> Result<Event, ClientError> {
        let (mut upserts, mut deletes) = (Rows::default(), Rows::default());
        let mut positions = Vec::new();
        let (version, kind) = loop {
            let reply = self.replies.message().await.transpose();
            let reply =
                reply.unwrap_or_else(|| Err(Status::unavailable("the watch was cut short")));
            let reply = reply.map_err(|status| self.server.error(status))?;
            if !reply.columns.is_empty() {
                self.key = reply.key.iter().map(|&column| column as usize).collect();
            }
            let kind = reply.kind();
            upserts.batches.extend(upserts.pages.read(reply.arrow_upserts)?);
            deletes.batches.extend(deletes.pages.read(reply.arrow_deletes)?);
            positions.extend(reply.positions);
            if !reply.more {
                break (reply.version, kind);
            }
        };
        let no_schema = || ClientError::Malformed("an event has no schema".into());
        let schema = upserts.pages.schema().ok_or_else(no_schema)?;
        let (upserts, deletes) = (upserts.finish(&schema)?, deletes.finish(&schema)?);
        let is_snapshot = kind == WatchKind::Snapshot;
        if is_snapshot {
            positions = (0..upserts.num_rows() as u32).collect();
        }
        Ok(Event { version, is_snapshot, key: self.key.clone(), upserts, positions, deletes })
    }
}

#[derive(Default)]
struct Rows {
    pages: PageReader,
    batches: Vec<RecordBatch>,
}

impl Rows {
    fn finish(self, schema: &SchemaRef) -> Result<RecordBatch, ClientError> {
        Ok(concat_batches(schema, &self.batches)?)
    }
}
