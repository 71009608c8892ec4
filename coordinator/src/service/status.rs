//! The `Status` and `GetTable` calls.

use std::time::Duration;

use headcount_catalog::{LoadedFile, Table};
use headcount_membership::{Member, Roster, is_same_node};
use headcount_proto::{
    ipc,
    v1::{self, GetTableResponse, Node, StatusRequest, StatusResponse},
};
use itertools::Itertools;
use tokio::time::timeout;
use tonic::Status;

use super::answer::{columns, unwritable};
use crate::{
    coordinator::Coordinator,
    write::{Leader, Origin},
};

/// `status` is what an operator runs when something hangs, so it must not.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) async fn get_table(
    coordinator: &Coordinator,
    name: &str,
) -> Result<GetTableResponse, Status> {
    let (snapshot, _) = coordinator.current().await?;
    let table = snapshot.table_named(name);
    let table = table.ok_or_else(|| Status::not_found(format!("there is no table {name}")))?;
    let files = table.loads.files.iter().map(|file| {
        let LoadedFile { name, digest, rows, first_time, last_time } = LoadedFile::clone(file);
        v1::LoadedFile { name, digest, rows, first_time, last_time }
    });
    Ok(GetTableResponse {
        table: Some(describe(table)),
        schema: ipc::encode(&table.schema(), &[]).map_err(unwritable)?,
        files: files.collect(),
        reading: table.loads.reading.clone().into_iter().collect(),
    })
}

pub(super) async fn status(coordinator: &Coordinator, origin: Origin) -> StatusResponse {
    let roster = coordinator.membership.roster().borrow().clone();
    let (current, leaders_jobs) = tokio::join!(
        timeout(PATIENCE, coordinator.current()),
        timeout(PATIENCE, leaders_jobs(coordinator, &roster, origin)),
    );
    let storage = coordinator.log.store().location().to_owned();
    let (snapshot, problem) = match current {
        Ok(Ok((snapshot, _))) if coordinator.workers.count() > 0 => (snapshot, None),
        Ok(Ok((snapshot, _))) => (snapshot, Some("no worker is running".into())),
        Ok(Err(status)) => (coordinator.log.head(), Some(status.message().into())),
        Err(_) => (coordinator.log.head(), Some(format!("{storage} does not answer"))),
    };
    let coordinators = roster.coordinators.iter().map(|member| {
        let state = match (&roster.problem, roster.leader()) {
            (Some(problem), _) => format!("unknown: {problem}"),
            (_, Some(leader)) if is_same_node(leader, member) => "leader".into(),
            _ if member.draining => "draining".into(),
            _ => "ready".into(),
        };
        node("coordinator", member.clone(), state)
    });
    let workers = coordinator.workers.states().into_iter();
    let workers = workers.map(|(member, state)| node("worker", member, state));
    let tables = snapshot.tables().sorted_by_key(|table| &table.name);
    StatusResponse {
        ready: problem.is_none(),
        problem: problem.unwrap_or_default(),
        storage,
        version: snapshot.version.0,
        nodes: coordinators.chain(workers.sorted_by(|a, b| a.id.cmp(&b.id))).collect(),
        tables: tables.map(|table| describe(table)).collect(),
        jobs: leaders_jobs.ok().flatten().unwrap_or_else(|| coordinator.jobs.list()),
    }
}

async fn leaders_jobs(
    coordinator: &Coordinator,
    roster: &Roster,
    origin: Origin,
) -> Option<Vec<v1::Job>> {
    let leader =
        roster.leader().filter(|_| origin == Origin::Client && !coordinator.is_leader())?;
    let mut leader = coordinator.reach(leader).await.ok()?;
    Some(leader.client.status(Leader::request(StatusRequest {})).await.ok()?.into_inner().jobs)
}

fn node(role: &str, member: Member, state: String) -> Node {
    Node { id: member.id, role: role.into(), address: member.url, state, pid: member.pid }
}

fn describe(table: &Table) -> v1::Table {
    let name_of = |id| table.column(id).map(|column| column.name.clone());
    v1::Table {
        name: table.name.clone(),
        columns: columns(&table.schema()),
        key: name_of(table.key).unwrap_or_default(),
        time: table.time.and_then(name_of),
        timezone: table.timezone.clone(),
        shards: table.shard_count(),
        rows: table.rows(),
        segments: table.segments().count() as u64,
        stored_bytes: table.extents().map(|extent| u64::from(extent.span.len)).sum(),
    }
}
