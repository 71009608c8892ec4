//! Turns one part of a load into segments, by the exchange that `worker.proto` describes.

mod calculated;
mod candidates;
mod indexes;
mod intake;
mod part;
mod storage;

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch},
    datatypes::DataType,
};
use async_stream::try_stream;
use futures::Stream;
use headcount_catalog::{Chunk, Column, DataEdit, Table, Version};
use headcount_proto::{
    internal::{
        Empty, EncodeRequest, EncodeResponse, EncodeStart, encode_request::Part as Asked,
        encode_response::Part as Reply,
    },
    ipc,
};
use headcount_segment::{ColumnId, Span, cast};
use tokio::{runtime::Handle, sync::mpsc};
use tonic::Streaming;

use self::{calculated::Calculator, candidates::Proposal, intake::Allowance, part::Part};
pub(crate) use self::{indexes::Indexes, intake::Intake};
use crate::{
    cores::Job,
    error::{Result, WorkerError},
    segments::{Object, Written},
    service::Shared,
};

/// Dropping the stream stops the work.
pub(crate) fn encode(
    shared: Arc<Shared>,
    requests: Streaming<EncodeRequest>,
) -> impl Stream<Item = Result<EncodeResponse>> {
    try_stream! {
        let job = shared.cores.job();
        let _stop = job.cancelled.clone().drop_guard();
        let (sender, mut replies) = mpsc::channel(1);
        let peer = Peer { requests, replies: sender, runtime: Handle::current() };
        let encoding = tokio::task::spawn_blocking(move || Encoding::start(&shared, &job, peer)?.run());
        while let Some(reply) = replies.recv().await {
            yield EncodeResponse { part: Some(reply) };
        }
        let edits = postcard::to_stdvec(&encoding.await??)?;
        yield EncodeResponse { part: Some(Reply::Segments(edits.into())) };
    }
}

/// The coordinator's end of the exchange.
struct Peer {
    requests: Streaming<EncodeRequest>,
    replies: mpsc::Sender<Reply>,
    runtime: Handle,
}

impl Peer {
    fn next(&mut self) -> Result<Asked> {
        let request = self.runtime.block_on(self.requests.message())?;
        request
            .and_then(|request| request.part)
            .ok_or(WorkerError::Protocol("the load was abandoned"))
    }

    fn ask(&mut self, reply: Reply) -> Result<Asked> {
        self.replies
            .blocking_send(reply)
            .map_err(|_| WorkerError::Protocol("the load was abandoned"))?;
        self.next()
    }
}

struct Encoding<'a> {
    shared: &'a Arc<Shared>,
    job: &'a Job,
    peer: Peer,
    start: EncodeStart,
    table: Arc<Table>,
    allowance: Allowance,
    received_bytes: usize,
    rows_ended: bool,
    /// With the turn held throughout, the edits that go into the one commit.
    edits: Vec<DataEdit>,
}

impl<'a> Encoding<'a> {
    fn start(shared: &'a Arc<Shared>, job: &'a Job, mut peer: Peer) -> Result<Self> {
        let Asked::Start(start) = peer.next()? else {
            return Err(WorkerError::Protocol("no start"));
        };
        let table = peer.runtime.block_on(shared.table(start.table, start.version))?;
        let (allowance, edits) = Default::default();
        Ok(Self {
            shared,
            job,
            peer,
            start,
            table,
            allowance,
            received_bytes: 0,
            rows_ended: false,
            edits,
        })
    }

    fn run(mut self) -> Result<Vec<DataEdit>> {
        let memory = self.shared.memory.hold(1);
        let calculator = Calculator::new(&mut self.start, &self.table, &self.shared.sessions)?;
        let mut held = Vec::new();
        if self.columns()?.iter().any(|column| column.storage.is_none()) {
            // The coordinator gives no turn until it has sent all the rows.
            while let Some(batches) = self.next_rows(&calculator)? {
                held.extend(batches);
                memory.set(self.received_bytes);
            }
            self.choose_storage(&held)?;
        }
        let mut part = Part::new(&self.table, &self.columns()?)?;
        loop {
            held.into_iter().try_for_each(|arrays| part.add(&self.table, &arrays, self.job))?;
            memory.set(self.received_bytes * 3 / 2);
            let Some(batches) = self.next_rows(&calculator)? else { break };
            held = batches;
        }
        part.dictionaries()
            .try_for_each(|values| values.look_up(&self.table, &self.shared.cache, self.job))?;

        let (mut object, mut chunks) = (Object::default(), Vec::new());
        if self.start.in_turn {
            chunks = self.propose(&mut part, &mut object)?;
        } else if part.dictionaries().any(|values| values.lacks_codes()) {
            self.commit(|this| {
                let mut object = Object::default();
                let chunks = this.propose(&mut part, &mut object)?;
                Ok(add_values(chunks, &this.write(object)?))
            })?;
        }
        part.dictionaries().for_each(|values| values.accept());
        for segments in part.encode(&self.table, self.job)? {
            object.add_segments(segments);
        }
        let written = self.write(object)?;
        if self.start.streams {
            // The next write will look its values up in them.
            for (proposal, span) in &chunks {
                self.shared.cache.keep_chunk(written.extent(*span), proposal.values.clone());
            }
            self.shared.indexes.warm(self.shared, &self.table, Version(self.start.version));
        }
        self.edits.extend(add_values(chunks, &written));
        let segments = written.into_segments();
        self.shared.indexes.encoded(&segments);
        self.edits.push(DataEdit::AddSegments(segments));
        Ok(self.edits)
    }

    fn columns(&self) -> Result<Vec<&Column>> {
        let column = |&id| self.table.column(ColumnId(id)).ok_or(WorkerError::TableGone);
        self.start.columns.iter().map(column).collect()
    }

    /// The next message's batches, with their columns' types.
    fn next_rows(&mut self, calculator: &Calculator) -> Result<Option<Vec<Vec<ArrayRef>>>> {
        if self.rows_ended {
            return Ok(None);
        }
        let bytes = match self.peer.next()? {
            Asked::Rows(bytes) => bytes,
            Asked::End(_) => {
                self.rows_ended = true;
                return Ok(None);
            }
            _ => return Err(WorkerError::Protocol("the rows have no end")),
        };
        // A part that holds the turn is small, and larger ones may be waiting for that turn.
        if !self.start.in_turn {
            self.peer.runtime.block_on(self.shared.intake.allow(&mut self.allowance, bytes.len()));
        }
        self.received_bytes += bytes.len();
        let (_core, columns) = (self.job.core(), self.columns()?);
        ipc::decode(bytes)?
            .1
            .iter()
            .map(|batch| calculator.fill(typed(batch, &columns[..calculator.given])?))
            .collect::<Result<_>>()
            .map(Some)
    }

    fn choose_storage(&mut self, batches: &[Vec<ArrayRef>]) -> Result<()> {
        let undecided =
            self.columns()?.into_iter().enumerate().filter(|(_, column)| column.storage.is_none());
        let chosen = self.job.map(undecided.collect::<Vec<_>>(), |(index, column)| {
            let storage =
                storage::choose(&self.table, column, batches.iter().map(|arrays| &arrays[index]));
            storage.map(|storage| storage.map(|storage| (column.id, storage)))
        })?;
        let edits = |this: &Self| {
            let still_open =
                |id| this.table.column(id).is_some_and(|column| column.storage.is_none());
            let open = chosen.iter().flatten().filter(|&&(column, _)| still_open(column));
            open.map(|&(column, storage)| DataEdit::ChooseStorage { column, storage })
                .collect::<Vec<_>>()
        };
        if self.start.in_turn {
            self.edits = edits(self);
            for column in &mut Arc::make_mut(&mut self.table).columns {
                let choice = chosen.iter().flatten().find(|choice| choice.0 == column.id);
                column.storage = column.storage.or(choice.map(|choice| choice.1));
            }
        } else if !edits(self).is_empty() {
            self.commit(|this| Ok(edits(this)))?;
        }
        Ok(())
    }

    /// Takes the table's turn and has `edits` of its newest version committed.
    fn commit(&mut self, mut edits: impl FnMut(&Self) -> Result<Vec<DataEdit>>) -> Result<()> {
        let mut asked = self.peer.ask(Reply::NeedTurn(Empty {}))?;
        loop {
            let (Asked::Turn(version) | Asked::Committed(version)) = asked else {
                return Err(WorkerError::Protocol("no turn was given"));
            };
            self.table =
                self.peer.runtime.block_on(self.shared.table(self.start.table, version))?;
            if matches!(asked, Asked::Committed(_)) {
                return Ok(());
            }
            let edits = postcard::to_stdvec(&edits(self)?)?;
            asked = self.peer.ask(Reply::Values(edits.into()))?;
        }
    }

    /// Writes the values that still have no code to `object`.
    fn propose(&self, part: &mut Part, object: &mut Object) -> Result<Vec<(Proposal, Span)>> {
        let lacking: Vec<_> = part.dictionaries().filter(|values| values.lacks_codes()).collect();
        let proposals =
            self.job.map(lacking, |values| values.propose(&self.table, &self.shared.cache))?;
        let _core = self.job.core();
        let write =
            |proposal: Proposal| object.add_chunk(&proposal.values).map(|span| (proposal, span));
        proposals.into_iter().flatten().map(write).collect()
    }

    fn write(&self, object: Object) -> Result<Written> {
        object.write(self.shared.cache.store(), &self.table, Version(self.start.job_version))
    }
}

fn add_values(chunks: Vec<(Proposal, Span)>, written: &Written) -> Vec<DataEdit> {
    let edit = |(Proposal { dictionary, part, first_code, values }, span)| {
        let chunk =
            Chunk { extent: written.extent(span), part, first_code, len: values.len() as u32 };
        DataEdit::AddValues { dictionary, chunk }
    };
    chunks.into_iter().map(edit).collect()
}

/// The batch's arrays, each of its column's type or a dictionary of it.
fn typed(batch: &RecordBatch, columns: &[&Column]) -> Result<Vec<ArrayRef>> {
    if batch.num_columns() != columns.len() {
        return Err(
            tonic::Status::invalid_argument("the rows do not have the load's columns").into()
        );
    }
    let typed = |(array, column): (&ArrayRef, &&Column)| match array.data_type() {
        DataType::Dictionary(_, values) if **values == column.data_type => Ok(array.clone()),
        _ => cast(array, &column.data_type)
            .map_err(|cause| WorkerError::Misfit { column: column.name.clone(), cause }),
    };
    batch.columns().iter().zip(columns).map(typed).collect()
}
