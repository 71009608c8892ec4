//! Loads that a test feeds message by message.

use std::thread::JoinHandle;

use arrow::array::RecordBatch;
use headcount_client::{Client, ClientError, Transport};
use headcount_proto::{
    ipc,
    v1::{LoadFinish, LoadRequest, LoadResponse, LoadRows, LoadStart, load_request::Part},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

/// A load that stays open until it is finished. Dropping it abandons it.
pub struct OpenLoad {
    parts: mpsc::UnboundedSender<LoadRequest>,
    call: JoinHandle<Result<LoadResponse, ClientError>>,
}

impl OpenLoad {
    /// Starts to load into `start.table` at `url`, and sends the first rows.
    pub fn start(url: &str, start: LoadStart, rows: &RecordBatch) -> Self {
        let (parts, requests) = mpsc::unbounded_channel();
        let url = url.to_owned();
        let call = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime starts").block_on(async {
                let client = Client::connect(&url, &Transport::default())?;
                client.load(UnboundedReceiverStream::new(requests)).await
            })
        });
        let load = Self { parts, call };
        let schema = ipc::encode(&rows.schema(), &[]).expect("a schema can be written");
        load.push(Part::Start(LoadStart { schema, ..start }));
        load.send(rows);
        load
    }

    /// Sends rows that end at a boundary, as a file's do.
    pub fn send(&self, rows: &RecordBatch) {
        let arrow =
            ipc::encode(&rows.schema(), std::slice::from_ref(rows)).expect("rows are written");
        self.push(Part::Rows(LoadRows {
            arrow,
            row_count: rows.num_rows() as u32,
            boundary: true,
        }));
    }

    pub fn finish(self, digest: &str) -> Result<LoadResponse, ClientError> {
        self.finish_with(LoadFinish { digest: digest.into(), ..Default::default() })
    }

    pub fn finish_with(self, finish: LoadFinish) -> Result<LoadResponse, ClientError> {
        self.push(Part::Finish(finish));
        self.end()
    }

    /// Ends the stream, and waits for the server's verdict.
    pub fn end(self) -> Result<LoadResponse, ClientError> {
        drop(self.parts);
        self.call.join().expect("the call does not panic")
    }

    fn push(&self, part: Part) {
        // If the call has failed, its result says why.
        let _ = self.parts.send(LoadRequest { part: Some(part) });
    }
}
