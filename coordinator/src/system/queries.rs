//! This coordinator's running and recent statements.

use std::{
    collections::VecDeque,
    pin::pin,
    sync::{Arc, Weak},
    task::Poll,
    time::{Duration, Instant, SystemTime},
};

use datafusion::{
    error::DataFusionError, execution::SendableRecordBatchStream,
    physical_plan::stream::RecordBatchStreamAdapter,
};
use futures::{StreamExt, future::poll_fn};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{cancel, statement::Outcome};

const FINISHED_KEPT: usize = 1000;
const RUNNING: &str = "running";
const ERASED: &str = "(erased)";

/// `CANCEL` takes the stream away, which frees what it holds even if its client is not reading.
type Rows = Mutex<Option<SendableRecordBatchStream>>;

#[derive(Clone)]
pub(crate) struct Record {
    pub id: String,
    pub sql: String,
    pub state: &'static str,
    pub started: SystemTime,
    /// `None` while it runs.
    pub duration: Option<Duration>,
    pub rows: u64,
    pub error: Option<String>,
    token: CancellationToken,
    stream: Weak<Rows>,
}

#[derive(Default)]
struct Registry {
    running: Vec<Record>,
    finished: VecDeque<Record>,
}

#[derive(Clone, Default)]
pub(crate) struct Queries(Arc<Mutex<Registry>>);

/// A statement that is dropped before it ends was cancelled.
struct Running {
    queries: Queries,
    id: String,
    began: Instant,
    rows: u64,
}

impl Queries {
    /// Lists `statement` until its last row has gone, and lets `CANCEL` stop it.
    pub async fn track(
        &self,
        id: String,
        statement: impl Future<Output = Result<Outcome, Status>>,
    ) -> Result<Outcome, Status> {
        let token = CancellationToken::new();
        self.0.lock().running.push(Record {
            id: id.clone(),
            sql: String::new(),
            state: RUNNING,
            started: SystemTime::now(),
            duration: None,
            rows: 0,
            error: None,
            token: token.clone(),
            stream: Weak::new(),
        });
        let mut running = Running { queries: self.clone(), id, began: Instant::now(), rows: 0 };
        let outcome = cancel::scope(token.clone(), statement).await;
        match outcome.ok_or_else(cancel::cancelled)? {
            Ok(Outcome::Rows { batches, version }) => {
                Ok(Outcome::Rows { batches: running.follow(batches, token), version })
            }
            Ok(Outcome::Done(summary)) => {
                running.rows = summary.rows;
                running.end("done", None);
                Ok(Outcome::Done(summary))
            }
            Err(status) => {
                running.end("failed", Some(status.message().into()));
                Err(status)
            }
        }
    }

    pub fn describe(&self, id: &str, sql: &str) {
        self.update(id, |record| record.sql = sql.into());
    }

    /// Oldest first, with the running ones last.
    pub fn list(&self) -> Vec<Record> {
        let registry = self.0.lock();
        registry.finished.iter().chain(&registry.running).cloned().collect()
    }

    /// Whether it was running.
    pub fn cancel(&self, id: &str) -> bool {
        let found = self.update(id, |record| (record.token.clone(), record.stream.upgrade()));
        let Some((token, stream)) = found else { return false };
        token.cancel();
        drop(stream.and_then(|stream| stream.lock().take()));
        true
    }

    /// A statement's text, or its error, may quote an erased value.
    pub fn forget_texts(&self) {
        let Registry { running, finished } = &mut *self.0.lock();
        for record in running.iter_mut().chain(finished) {
            (record.sql, record.error) = (ERASED.into(), None);
        }
    }

    fn update<T>(&self, id: &str, change: impl FnOnce(&mut Record) -> T) -> Option<T> {
        self.0.lock().running.iter_mut().find(|record| record.id == id).map(change)
    }
}

impl Running {
    fn follow(
        mut self,
        batches: SendableRecordBatchStream,
        token: CancellationToken,
    ) -> SendableRecordBatchStream {
        let (schema, rows) = (batches.schema(), Arc::new(Mutex::new(Some(batches))));
        self.queries.update(&self.id, |record| record.stream = Arc::downgrade(&rows));
        let followed = async_stream::try_stream! {
            let mut cancelled = pin!(token.cancelled());
            loop {
                let next = poll_fn(|context| match (cancelled.as_mut().poll(context), &mut *rows.lock()) {
                    (Poll::Pending, Some(batches)) => batches.poll_next_unpin(context).map(Some),
                    _ => Poll::Ready(None),
                });
                let stopped = || DataFusionError::External(Box::new(Status::cancelled("stopped by CANCEL")));
                let Some(batch) = next.await.ok_or_else(stopped)? else { break };
                let failed = |error: &DataFusionError| self.end("failed", Some(headcount_plan::message(error)));
                let batch = batch.inspect_err(failed)?;
                self.rows += batch.num_rows() as u64;
                yield batch;
            }
            self.end("done", None);
        };
        Box::pin(RecordBatchStreamAdapter::new(schema, followed))
    }

    fn end(&self, state: &'static str, error: Option<String>) {
        let Registry { running, finished } = &mut *self.queries.0.lock();
        let Some(place) = running.iter().position(|record| record.id == self.id) else { return };
        let record = running.remove(place);
        let error = error.filter(|_| record.sql != ERASED);
        let duration = Some(self.began.elapsed());
        finished.push_back(Record { state, error, duration, rows: self.rows, ..record });
        if finished.len() > FINISHED_KEPT {
            finished.pop_front();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end("cancelled", None);
    }
}
