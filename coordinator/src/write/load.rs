//! One atomic write of rows, from its first message to its commit.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::{TryStreamExt, stream::BoxStream};
use headcount_catalog::{
    Amendment, CatalogError, Conflict, DataEdit, Edit, LoadedFile, Receipt, Snapshot, Table,
    TableEdit, Version,
};
use headcount_metrics::METRICS;
use headcount_proto::v1::{LoadFinish, LoadResponse, LoadRows};
use tokio::sync::watch;
use tonic::Status;

use super::{
    CommitError, before_the_rows,
    definition::{Definition, Intent, Target, conflict},
    encode::Encoding,
    parts::{Encoded, Parts},
};
use crate::{coordinator::Coordinator, jobs::Job, leases::Lease};

const MAX_TOKEN_BYTES: usize = 1024;
/// A client that pauses for this long no longer keeps its rows in the coordinator's memory.
const FLUSH_AFTER: Duration = Duration::from_secs(30);

pub(crate) enum Input {
    Rows(LoadRows),
    Finish(LoadFinish),
}

pub(crate) type Inputs = BoxStream<'static, Result<Input, Status>>;

pub(crate) struct Token {
    pub text: String,
    /// How long a repeat is recognised, at least.
    pub lifetime: Duration,
}

pub(crate) struct Load {
    pub definition: Definition,
    pub intent: Intent,
    pub token: Option<Token>,
}

pub(super) struct Received {
    pub encoding: Encoding,
    pub encoded: Encoded,
    pub finish: LoadFinish,
    pub is_repeat: bool,
    pub lease: Lease,
}

impl Load {
    /// The caller holds the lock on the table's name.
    pub async fn run(
        self,
        coordinator: &Arc<Coordinator>,
        input: Inputs,
    ) -> Result<LoadResponse, Status> {
        let kind = match self.intent {
            Intent::Replace { .. } => "rewrite",
            _ => "load",
        };
        let job = coordinator.jobs.start(kind, &self.definition.name);
        let result = self.write(coordinator, input, &job).await;
        job.finish(result)
    }

    /// Reads the input to its end, and encodes it unless it is small.
    pub(super) async fn receive(
        &self,
        coordinator: &Arc<Coordinator>,
        mut input: Inputs,
        job: &Job,
    ) -> Result<Received, Status> {
        if self.token.as_ref().is_some_and(|it| !(1..=MAX_TOKEN_BYTES).contains(&it.text.len())) {
            let message = format!("a token must be 1 to {MAX_TOKEN_BYTES} bytes long");
            return Err(Status::invalid_argument(message));
        }
        let (_, mut lease) = coordinator.current().await?;
        let prepare =
            |it: &Snapshot| Ok::<_, CommitError>(self.definition.prepare(&self.intent, it)?);
        let (snapshot, target) =
            coordinator.log.commit_with(prepare).await.map_err(before_the_rows)?;
        // A repeat is read to its end, where its digest is, but not encoded.
        let is_repeat = snapshot.table(target.table).is_some_and(|it| self.receipt(it).is_some());
        drop(snapshot);

        let encoding =
            Encoding { coordinator: coordinator.clone(), target, in_turn: false, streams: false };
        let (mut versions, mut seen) = (coordinator.log.watch(), lease.version);
        let mut parts = Parts::new(encoding.clone());
        let mut received = 0;
        let finish = loop {
            let next = tokio::select! {
                next = input.try_next() => next?,
                collected = parts.collect_one() => { collected?; continue }
                () = tokio::time::sleep(FLUSH_AFTER) => { parts.send().await?; continue }
                // An erasure waits for older leases, so give this one up if it is of no use.
                snapshot = erasing_after(&mut versions, seen) => {
                    seen = snapshot.version;
                    let mut newer = snapshot.erasures.pending.iter().filter(|it| it.version > lease.version);
                    if !parts.has_begun() {
                        lease = coordinator.leases.hold_head(&coordinator.log);
                    } else if newer.any(|erasure| erasure.table == encoding.target.table) {
                        return Err(conflict(Conflict::Retired));
                    }
                    continue
                }
            };
            match next {
                Some(Input::Rows(_)) if is_repeat => {}
                Some(Input::Rows(rows)) => {
                    received += u64::from(rows.row_count);
                    job.progress(format!("{received} rows"));
                    parts.add(rows).await?;
                }
                Some(Input::Finish(finish)) => break finish,
                None => return Err(Status::cancelled("the load ended before its finish")),
            }
        };
        Ok(Received { encoded: parts.finish().await?, encoding, finish, is_repeat, lease })
    }

    async fn write(
        &self,
        coordinator: &Arc<Coordinator>,
        input: Inputs,
        job: &Job,
    ) -> Result<LoadResponse, Status> {
        let Received { mut encoding, encoded, finish, is_repeat, lease: _lease } =
            self.receive(coordinator, input, job).await?;
        let rows = match encoded {
            Encoded::Bulk(edits) => {
                return Ok(self.commit(&encoding, &edits, &finish, false).await?);
            }
            Encoded::Small(rows) if rows.is_empty() => {
                return Ok(self.commit(&encoding, &[], &finish, is_repeat).await?);
            }
            Encoded::Small(rows) => rows,
        };
        let turns = encoding.coordinator.writes.turns.of(encoding.target.table);
        let _turn = turns.lock().await;
        encoding.in_turn = true;
        loop {
            match self.commit(&encoding, &encoding.run(&rows).await?, &finish, false).await {
                // Another coordinator also takes itself for the leader, and its values came first.
                Err(CommitError::Log(CatalogError::Conflict(
                    Conflict::DictionaryMoved | Conflict::Retired,
                ))) => {}
                result => return Ok(result?),
            }
        }
    }

    async fn commit(
        &self,
        encoding: &Encoding,
        data: &[DataEdit],
        finish: &LoadFinish,
        rows_were_skipped: bool,
    ) -> Result<LoadResponse, CommitError> {
        let decide = |snapshot: &Snapshot| {
            let (edits, response) = self.decide(snapshot, &encoding.target, data, finish)?;
            if rows_were_skipped && !response.repeated {
                return Err(Status::aborted("the token expired during the load; run it again"));
            }
            Ok((edits, response))
        };
        let (_, response) = encoding.coordinator.commit(decide).await?;
        if !response.repeated {
            METRICS.rows_loaded.inc_by(response.rows);
        }
        Ok(response)
    }

    fn receipt<'a>(&self, table: &'a Table) -> Option<&'a Arc<Receipt>> {
        table.loads.receipt(&self.token.as_ref()?.text)
    }

    /// The last commit. It is decided afresh after a lost race, in which a twin may have won.
    pub(super) fn decide(
        &self,
        snapshot: &Snapshot,
        target: &Target,
        data: &[DataEdit],
        finish: &LoadFinish,
    ) -> Result<(Vec<Edit>, LoadResponse), Status> {
        let table = snapshot.table(target.table).ok_or_else(|| conflict(Conflict::TableGone))?;
        if let Some(receipt) = self.receipt(table) {
            if receipt.digest != finish.digest {
                let (token, table) = (&receipt.token, &table.name);
                let message = format!("token {token} was used for other rows of {table}");
                return Err(Status::failed_precondition(message));
            }
            let (rows, version) = (receipt.rows, receipt.version.0);
            return Ok((Vec::new(), LoadResponse { rows, version, repeated: true, removed: 0 }));
        }
        if self.token.is_none() && !finish.files.is_empty() {
            let held: HashSet<_> = table.loads.files.iter().map(|file| &file.digest).collect();
            if let Some(file) = finish.files.iter().find(|file| held.contains(&file.digest)) {
                let message = format!("{} already holds {}", table.name, file.name);
                return Err(Status::already_exists(message));
            }
        }

        let (rows, version) = (data.iter().map(added_rows).sum(), snapshot.version.next());
        let mut edits = Edit::data(table.id, data);
        let mut changes = vec![TableEdit::RevealColumns(target.columns.clone())];
        match &self.intent {
            Intent::Load | Intent::Insert(_) => {}
            Intent::Create | Intent::Replace { .. } if !table.pending => {
                return Err(conflict(Conflict::TableExists(table.name.clone())));
            }
            Intent::Create => {}
            Intent::Replace { old, reading } => {
                let now = snapshot.table(old.id).filter(|now| now.written == old.written);
                let changed =
                    || Status::aborted(format!("{} changed meanwhile; try again", old.name));
                let now @ Table { loads, .. } = &**now.ok_or_else(changed)?;
                changes.extend(now.inheritance(table));
                let reading = reading.iter().cloned().chain(loads.reading.clone()).collect();
                changes.push(TableEdit::Remember { files: loads.files.clone(), reading });
                changes.extend(loads.receipts.iter().cloned().map(TableEdit::KeepReceipt));
                edits.push(Edit::Amend(Amendment::Succeed { old: old.id, new: table.id }));
                edits.push(Edit::DropTable(old.id));
            }
        }
        edits.extend(self.definition.retention.map(|it| it.edit(table)).transpose()?);
        if !self.definition.sources.is_empty() {
            let sources = self.definition.sources.clone();
            edits.push(Edit::Amend(Amendment::Derive { table: table.id, sources }));
        }
        if !finish.files.is_empty() || !finish.reading.is_empty() {
            let files = finish.files.iter().map(loaded_file).collect();
            changes.push(TableEdit::Remember {
                files,
                reading: finish.reading.clone().into_iter().collect(),
            });
        }
        if let Some(token) = &self.token {
            let issued = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            let expires = issued + token.lifetime.as_secs();
            let (token, digest) = (token.text.clone(), finish.digest.clone());
            let receipt = Receipt { token, digest, rows, version, issued, expires };
            changes.push(TableEdit::KeepReceipt(Arc::new(receipt)));
        }
        edits.extend(changes.into_iter().map(|change| Edit::Table(table.id, change)));
        edits.push(Edit::RevealTable(table.id));
        Ok((edits, LoadResponse { rows, version: version.0, repeated: false, removed: 0 }))
    }
}

/// Waits for a version after `seen` in which an erasure is unfinished.
async fn erasing_after(
    versions: &mut watch::Receiver<Arc<Snapshot>>,
    seen: Version,
) -> Arc<Snapshot> {
    let found = versions.wait_for(|it| it.version > seen && !it.erasures.pending.is_empty()).await;
    found.expect("the log outlives its loads").clone()
}

fn added_rows(edit: &DataEdit) -> u64 {
    let DataEdit::AddSegments(segments) = edit else { return 0 };
    segments.iter().map(|segment| u64::from(segment.layout.rows)).sum()
}

pub(super) fn loaded_file(file: &headcount_proto::v1::LoadedFile) -> Arc<LoadedFile> {
    let headcount_proto::v1::LoadedFile { name, digest, rows, first_time, last_time } =
        file.clone();
    Arc::new(LoadedFile { name, digest, rows, first_time, last_time })
}
