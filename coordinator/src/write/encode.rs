//! Having a worker turn one part of a write into segments.

use std::sync::Arc;

use bytes::Bytes;
use headcount_catalog::{CatalogError, Conflict, DataEdit, Edit, Snapshot};
use headcount_proto::internal::{
    Empty, EncodeRequest, EncodeStart, encode_request::Part as Ask, encode_response::Part as Reply,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status};

use super::definition::Target;
use crate::{cluster::WorkerHandle, coordinator::Coordinator};

const MAX_WORKERS_TRIED: usize = 4;

#[derive(Clone)]
pub(super) struct Encoding {
    pub coordinator: Arc<Coordinator>,
    pub target: Target,
    /// The caller holds the table's turn, and will commit the new values with the rows.
    pub in_turn: bool,
    /// More rows will follow at once.
    pub streams: bool,
}

impl Encoding {
    /// The edits that add `rows`. If the worker dies, another starts the part again: all that the
    /// first can have left is committed values, and objects that nothing names.
    pub async fn run(&self, rows: &[Bytes]) -> Result<Vec<DataEdit>, Status> {
        let (mut failed, mut last_failure) = (Vec::new(), None);
        loop {
            let encoder = self.coordinator.workers.encoder(&failed).await;
            let encoder = encoder.map_err(|none_left| last_failure.take().unwrap_or(none_left))?;
            failed.push(encoder.worker.id.clone());
            match self.run_on(&encoder.worker, rows).await {
                Err(status)
                    if status.code() == Code::Unavailable && failed.len() < MAX_WORKERS_TRIED =>
                {
                    tracing::warn!("encoding a part again: {}", status.message());
                    last_failure = Some(Status::unavailable(status.message()));
                }
                result => return result.map_err(|it| Status::new(it.code(), it.message())),
            }
        }
    }

    /// The table's calculated columns, and the fragment that gives their values.
    async fn calculation(&self, snapshot: Arc<Snapshot>) -> Result<(Vec<u32>, Bytes), Status> {
        let Some(table) = snapshot.table(self.target.table) else { return Ok(Default::default()) };
        let columns = table.visible_columns();
        let (ids, expressions): (Vec<_>, Vec<_>) =
            columns.filter_map(|it| Some((it.id.0, &*table.calculation(it)?.sql))).unzip();
        if ids.is_empty() {
            return Ok(Default::default());
        }
        let planned = self.coordinator.engine.calculate(snapshot.clone(), table, &expressions);
        Ok((ids, planned.await?.fragment))
    }

    async fn run_on(&self, worker: &WorkerHandle, rows: &[Bytes]) -> Result<Vec<DataEdit>, Status> {
        let log = &self.coordinator.log;
        // Unbounded, but it holds only references to bytes that the load already keeps.
        let (sender, asks) = mpsc::unbounded_channel();
        // If the call has failed, its replies say why.
        let ask = |part| drop(sender.send(EncodeRequest { part: Some(part) }));
        // Its objects are named by the version that its codes are looked up in, which lets a commit
        // tell whether any have been retired since. The caller's lease is no later.
        let snapshot = log.head();
        let (version, (calculated, calculation)) =
            (snapshot.version.0, self.calculation(snapshot).await?);
        ask(Ask::Start(EncodeStart {
            table: self.target.table.0,
            version,
            job_version: version,
            columns: self.target.columns.iter().map(|column| column.0).collect(),
            in_turn: self.in_turn,
            streams: self.streams,
            calculated,
            calculation,
        }));
        rows.iter().for_each(|rows| ask(Ask::Rows(rows.clone())));
        ask(Ask::End(Empty {}));

        let mut replies =
            worker.client().encode(UnboundedReceiverStream::new(asks)).await?.into_inner();
        let turns = self.coordinator.writes.turns.of(self.target.table);
        let mut turn = None;
        loop {
            match replies.message().await?.and_then(|reply| reply.part) {
                Some(Reply::NeedTurn(_)) => {
                    if turn.is_none() && !self.in_turn {
                        turn = Some(turns.lock().await);
                    }
                    ask(Ask::Turn(log.head().version.0));
                }
                // Queries have no use for values without rows, so this needs no announcement.
                Some(Reply::Values(values)) => {
                    match log.commit(Edit::data(self.target.table, &decode_edits(&values)?)).await {
                        Ok(snapshot) => {
                            turn = None;
                            ask(Ask::Committed(snapshot.version.0));
                        }
                        // Another coordinator also takes itself for the leader.
                        Err(CatalogError::Conflict(Conflict::DictionaryMoved)) => {
                            ask(Ask::Turn(log.head().version.0));
                        }
                        Err(error) => return Err(super::before_the_rows(error.into())),
                    }
                }
                Some(Reply::Segments(edits)) => return decode_edits(&edits),
                None => return Err(Status::unavailable(format!("worker {} hung up", worker.id))),
            }
        }
    }
}

pub(crate) fn decode_edits(bytes: &[u8]) -> Result<Vec<DataEdit>, Status> {
    let edits = postcard::from_bytes(bytes);
    edits.map_err(|error| Status::internal(format!("a worker sent unreadable edits: {error}")))
}
