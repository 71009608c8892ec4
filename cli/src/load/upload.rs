//! One `Load` call, fed from a thread that may block.

use anyhow::{Result, anyhow, ensure};
use arrow::array::RecordBatch;
use futures::{StreamExt, stream};
use headcount_client::{Client, ClientError};
use headcount_input::Chunk;
use headcount_proto::{
    MAX_ROWS_BYTES, ipc,
    v1::{LoadFinish, LoadRequest, LoadResponse, LoadRows, LoadStart, load_request::Part},
};
use tokio::{runtime::Handle, sync::mpsc, task::JoinHandle};

use super::narrow::narrowed;

/// Enough to keep the connection busy while the next message is made.
const MESSAGES_AHEAD: usize = 2;

/// The call has ended early. Its result says why.
#[derive(Debug, thiserror::Error)]
#[error("the server ended the load")]
struct Ended;

pub struct Upload {
    messages: mpsc::Sender<Part>,
    call: JoinHandle<Result<LoadResponse, ClientError>>,
    runtime: Handle,
}

impl Upload {
    pub fn start(client: &Client, runtime: &Handle, start: LoadStart) -> Self {
        let (messages, mut queue) = mpsc::channel(MESSAGES_AHEAD);
        let rest = stream::poll_fn(move |context| queue.poll_recv(context));
        let parts = stream::iter([Part::Start(start)]).chain(rest);
        let client = client.clone();
        let call =
            async move { client.load(parts.map(|part| LoadRequest { part: Some(part) })).await };
        Self { messages, call: runtime.spawn(call), runtime: runtime.clone() }
    }

    pub fn send(&mut self, chunk: &Chunk) -> Result<()> {
        if chunk.batch.num_rows() == 0 {
            Ok(())
        } else {
            self.send_rows(&chunk.batch, chunk.ends_file)
        }
    }

    fn send_rows(&self, batch: &RecordBatch, boundary: bool) -> Result<()> {
        let (rows, arrow) =
            (batch.num_rows(), narrowed(batch).and_then(|it| ipc::encode(&it.schema(), &[it]))?);
        if arrow.len() > MAX_ROWS_BYTES {
            ensure!(rows > 1, "a row is larger than the limit of {} MiB", MAX_ROWS_BYTES >> 20);
            drop(arrow);
            self.send_rows(&batch.slice(0, rows / 2), false)?;
            return self.send_rows(&batch.slice(rows / 2, rows - rows / 2), boundary);
        }
        let rows = Part::Rows(LoadRows { arrow, row_count: rows.try_into()?, boundary });
        ensure!(!self.call.is_finished(), Ended);
        Ok(self.messages.blocking_send(rows).map_err(|_| Ended)?)
    }

    /// Commits the load.
    pub fn finish(self, finish: LoadFinish) -> Result<LoadResponse> {
        // If the call has ended, its result says why.
        self.messages.blocking_send(Part::Finish(finish)).ok();
        self.result()
    }

    /// Ends the call without committing, and gives the `cause`, or the server's if it ended first.
    pub fn abandon(self, cause: anyhow::Error) -> anyhow::Error {
        // Waiting lets the server forget this attempt's columns before another begins.
        match self.result() {
            Err(reason) if cause.is::<Ended>() => reason,
            Ok(_) => anyhow!("the server answered before the load was finished"),
            Err(_) => cause,
        }
    }

    fn result(self) -> Result<LoadResponse> {
        drop(self.messages);
        Ok(self.runtime.block_on(self.call)??)
    }
}
