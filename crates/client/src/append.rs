//! A stream of rows, each batch of which is applied once.

use std::{
    collections::VecDeque,
    pin::pin,
    time::{Duration, Instant},
};

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt};
use headcount_proto::{
    ipc,
    v1::{AppendRequest, AppendResponse, AppendRows, AppendStart, append_request::Part},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use crate::{Client, ClientError, Server, watch::RECONNECT_AFTER};

/// No more is taken from the caller while this much waits to be acknowledged.
const WINDOW_BYTES: usize = 32 << 20;
/// How long a stream that has begun goes on looking for a server.
const PATIENCE: Duration = Duration::from_secs(60);

impl Client {
    /// Appends each batch to a table that exists, and gives an acknowledgement for each once it is
    /// durable. After a failure it sends the unacknowledged ones again, to any server.
    pub fn append<B: Stream<Item = RecordBatch> + Send>(
        &self,
        table: &str,
        batches: B,
    ) -> impl Stream<Item = Result<AppendResponse, ClientError>> + Send + use<B> {
        let (client, producer) = (self.clone(), Some(uuid::Uuid::new_v4().to_string()));
        let start = AppendStart { table: table.into(), producer, columns: Vec::new() };
        async_stream::try_stream! {
            let (mut batches, mut ended) = (pin!(batches), false);
            let (mut window, mut call) = (Window::default(), None::<Call>);
            while !(ended && window.messages.is_empty()) {
                let step = match &mut call {
                    None if window.messages.is_empty() => Step::Rows(batches.next().await),
                    None => {
                        let (started, reply) = client.connect_append(&start, &window).await?;
                        call = Some(started);
                        Step::Reply(Ok(reply))
                    }
                    Some(call) => tokio::select! {
                        biased;
                        reply = call.next() => Step::Reply(reply),
                        batch = batches.next(), if !ended && window.bytes < WINDOW_BYTES => Step::Rows(batch),
                    },
                };
                match step {
                    Step::Rows(None) => ended = true,
                    Step::Rows(Some(batch)) => {
                        let rows = window.push(&batch)?;
                        call.iter().for_each(|call| call.send(Part::Rows(rows.clone())));
                    }
                    Step::Reply(Ok(reply)) => {
                        window.acknowledge(&reply)?;
                        yield reply;
                    }
                    Step::Reply(Err(error)) if error.may_pass() => call = None,
                    Step::Reply(Err(error)) => Err(error)?,
                }
            }
        }
    }

    /// A call that has been sent the whole window, and its first acknowledgement.
    async fn connect_append(
        &self,
        start: &AppendStart,
        window: &Window,
    ) -> Result<(Call, AppendResponse), ClientError> {
        let (began, has_begun) = (Instant::now(), window.sent > window.messages.len() as u64);
        loop {
            match self.call(|_| true, |server| Call::start(server, start, window)).await {
                Err(ClientError::Unreachable { server, cause }) if !has_begun => {
                    return Err(ClientError::Unreachable { server, cause });
                }
                Err(error) if error.may_pass() && began.elapsed() < PATIENCE => {}
                outcome => return outcome,
            }
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }
}

enum Step {
    Rows(Option<RecordBatch>),
    Reply(Result<AppendResponse, ClientError>),
}

/// The messages that have not been acknowledged.
#[derive(Default)]
struct Window {
    messages: VecDeque<AppendRows>,
    bytes: usize,
    sent: u64,
}

impl Window {
    fn push(&mut self, batch: &RecordBatch) -> Result<&AppendRows, ClientError> {
        let arrow = ipc::encode(batch.schema_ref(), std::slice::from_ref(batch))?;
        (self.sent, self.bytes) = (self.sent + 1, self.bytes + arrow.len());
        self.messages.push_back(AppendRows { sequence: self.sent, arrow, values: Vec::new() });
        Ok(&self.messages[self.messages.len() - 1])
    }

    fn acknowledge(&mut self, reply: &AppendResponse) -> Result<(), ClientError> {
        let oldest = self.messages.pop_front().filter(|it| it.sequence == reply.sequence);
        let out_of_order = || ClientError::Malformed("an acknowledgement is out of order".into());
        self.bytes -= oldest.ok_or_else(out_of_order)?.arrow.len();
        Ok(())
    }
}

struct Call {
    server: Server,
    /// Holds only references to the window's bytes.
    requests: mpsc::UnboundedSender<AppendRequest>,
    replies: Streaming<AppendResponse>,
}

impl Call {
    async fn start(
        server: Server,
        start: &AppendStart,
        window: &Window,
    ) -> Result<(Self, AppendResponse), ClientError> {
        let (requests, queue) = mpsc::unbounded_channel();
        let replies = server.api().append(UnboundedReceiverStream::new(queue)).await;
        let replies = replies.map_err(|status| server.error(status))?.into_inner();
        let mut call = Self { server, requests, replies };
        call.send(Part::Start(start.clone()));
        window.messages.iter().for_each(|rows| call.send(Part::Rows(rows.clone())));
        let first = call.next().await?;
        Ok((call, first))
    }

    fn send(&self, part: Part) {
        // If the call has failed, its replies say why.
        drop(self.requests.send(AppendRequest { part: Some(part) }));
    }

    async fn next(&mut self) -> Result<AppendResponse, ClientError> {
        let reply = self.replies.message().await.transpose();
        let reply = reply.unwrap_or_else(|| Err(Status::unavailable("the append was cut short")));
        reply.map_err(|status| self.server.error(status))
    }
}
