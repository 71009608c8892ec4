//! `headcount load TABLE - --follow`: commits the rows of a pipe as they come.

use std::{collections::HashSet, pin::pin, time::Instant};

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatch;
use futures::{TryStreamExt, stream};
use headcount_client::Client;
use headcount_input::{Chunk, Destination, Feed, Plan, Portion, Table};
use headcount_proto::v1::LoadFinish;
use tokio::{
    runtime::Handle,
    sync::{mpsc, watch},
    task::spawn_blocking,
};

use super::{LoadArgs, preview, rejects::Rejects, say, upload::Upload, wire};
use crate::{connection::Intent, human};

const READ_BYTES: usize = 64 << 10;
/// So many reads may wait, and are then parsed together.
const READS_AHEAD: usize = 16;
const MAX_NOTES: usize = 1000;

/// What the server has made durable.
#[derive(Clone, Copy, Default)]
struct Acknowledged {
    batches: u64,
    rows: u64,
}

pub async fn run(args: LoadArgs) -> Result<()> {
    ensure!(args.files == ["-"], "--follow reads standard input: give - as the only file");
    let started = Instant::now();
    let rejects = args.rejects.as_deref().map(Rejects::open).transpose()?;
    let connection = args.target.connect(Intent::Write).await?;
    let (client, table) = (connection.client().clone(), args.table.clone());
    let (batches, mut queue) = mpsc::channel(1);
    let acknowledged = watch::Sender::new(Acknowledged::default());
    let follower = Follower {
        destination: Destination { name: table.clone(), table: None },
        client: client.clone(),
        runtime: Handle::current(),
        acknowledged: acknowledged.clone(),
        said: HashSet::new(),
        sent: 0,
        args,
        batches,
        rejects,
    };
    let reading = spawn_blocking(move || follower.run());
    // The appends end when the follower does, so every row that it has read is committed first.
    let outcome = async {
        let batches = stream::poll_fn(move |context| queue.poll_recv(context));
        let mut replies = pin!(client.append(&table, batches));
        while let Some(reply) = replies.try_next().await? {
            acknowledged.send_modify(|it| {
                *it = Acknowledged { batches: it.batches + 1, rows: it.rows + reply.rows };
            });
        }
        reading.await?
    };
    let outcome = outcome.await;
    let (rows, time) = (acknowledged.borrow().rows, human::duration(started.elapsed()));
    say([format!("Loaded {} into {table} in {time}", human::rows(rows))]);
    drop(client);
    connection.close().await;
    outcome
}

/// Runs on a thread that may block.
struct Follower {
    args: LoadArgs,
    client: Client,
    runtime: Handle,
    destination: Destination,
    batches: mpsc::Sender<RecordBatch>,
    sent: u64,
    acknowledged: watch::Sender<Acknowledged>,
    rejects: Option<Rejects>,
    said: HashSet<String>,
}

impl Follower {
    fn run(mut self) -> Result<()> {
        self.describe()?;
        let mut feed = Feed::new("standard input", self.args.options());
        let (mut input, mut reads) = (read_standard_input(), Vec::new());
        loop {
            let ended = input.blocking_recv_many(&mut reads, READS_AHEAD) == 0;
            for bytes in reads.drain(..) {
                feed.push(&bytes.context("cannot read standard input")?);
            }
            while let Some(portion) = feed.read(ended, &self.destination)? {
                self.send(portion)?;
            }
            if ended {
                say(self.rejects.and_then(|rejects| rejects.note()));
                return Ok(());
            }
        }
    }

    fn describe(&mut self) -> Result<()> {
        let described = self.runtime.block_on(self.client.get_table(&self.args.table))?;
        self.destination.table = described.map(wire::table).transpose()?;
        self.destination.table.iter().try_for_each(|table| wire::check_flags(&self.args, table))
    }

    fn send(&mut self, portion: Portion) -> Result<()> {
        let Portion { plan, batches, bad_rows, notes } = portion;
        for note in plan.notes.iter().cloned().chain(notes) {
            if self.said.len() >= MAX_NOTES {
                self.said.clear();
            }
            say(self.said.insert(note.clone()).then_some(note));
        }
        if let Some(rejects) = &mut self.rejects {
            rejects.write(&bad_rows)?;
            rejects.flush()?;
        }
        if batches.is_empty() {
            return Ok(());
        }
        if !self.destination.table.as_ref().is_some_and(|table| is_ready_for(table, &plan)) {
            return self.load(&plan, batches);
        }
        for batch in batches {
            self.batches.blocking_send(batch)?;
            self.sent += 1;
        }
        Ok(())
    }

    /// Only a load can create the table, add a column, or have it remember how to read the rows.
    fn load(&mut self, plan: &Plan, batches: Vec<RecordBatch>) -> Result<()> {
        // Rows are committed in the order in which they came.
        let mut acknowledged = self.acknowledged.subscribe();
        self.runtime.block_on(acknowledged.wait_for(|it| it.batches == self.sent))?;
        let is_new = self.destination.table.is_none();
        let start = wire::start(&self.args, plan, is_new)?;
        let mut upload = Upload::start(&self.client, &self.runtime, start);
        let chunk = |batch| Chunk { batch, bad_rows: Vec::new(), bytes: 0, ends_file: false };
        if let Err(error) = batches.into_iter().try_for_each(|batch| upload.send(&chunk(batch))) {
            return Err(upload.abandon(error));
        }
        let reading = plan.remember.clone().into_iter().collect();
        let loaded = upload.finish(LoadFinish { reading, ..Default::default() })?;
        self.acknowledged.send_modify(|it| it.rows += loaded.rows);
        let table = &self.args.table;
        say(is_new.then(|| format!("Created table {table} with {}", preview::roles(plan))));
        self.describe()
    }
}

fn is_ready_for(table: &Table, plan: &Plan) -> bool {
    plan.schema.fields().iter().all(|field| table.schema.field_with_name(field.name()).is_ok())
        && plan.remember.iter().all(|(key, value)| table.remembered.get(key) == Some(value))
}

/// The thread stops reading when the channel is full, and so the pipe slows its writer down.
fn read_standard_input() -> mpsc::Receiver<std::io::Result<Vec<u8>>> {
    let (sender, reads) = mpsc::channel(READS_AHEAD);
    std::thread::spawn(move || {
        let mut buffer = vec![0; READ_BYTES];
        loop {
            let read = match std::io::Read::read(&mut std::io::stdin(), &mut buffer) {
                Ok(0) => break,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
                read => read.map(|length| buffer[..length].to_vec()),
            };
            if sender.blocking_send(read).is_err() {
                break;
            }
        }
    });
    reads
}
