//! `headcount status`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use headcount_proto::v1::StatusResponse;
use indicatif::{HumanBytes, HumanCount};

use crate::{
    connection::{Intent, Target},
    human,
    printable::printable,
};

pub async fn run(target: Target) -> Result<()> {
    let connection = target.connect(Intent::Read).await?;
    let status = connection.client().status().await;
    connection.close().await;
    let status = status?;
    report(&status, &mut io::stdout())?;
    ensure!(status.ready, "queries cannot be answered: {}", status.problem);
    Ok(())
}

fn report(status: &StatusResponse, out: &mut impl Write) -> io::Result<()> {
    let state = if status.ready { "Ready" } else { "Not ready" };
    writeln!(out, "{state}: {} at version {}", printable(&status.storage), status.version)?;

    let nodes = status.nodes.iter().cloned();
    let nodes = nodes.map(|n| vec![n.id, n.role, n.state, n.address, n.pid.to_string()]);
    section(out, &["node", "role", "state", "address", "pid"], nodes)?;

    let tables = status.tables.iter().cloned().map(|table| {
        vec![
            table.name,
            HumanCount(table.rows).to_string(),
            table.key,
            table.time.unwrap_or_default(),
            table.shards.to_string(),
            HumanCount(table.segments).to_string(),
            HumanBytes(table.stored_bytes).to_string(),
        ]
    });
    section(out, &["table", "rows", "key", "time", "shards", "segments", "size"], tables)?;

    let jobs = status.jobs.iter().cloned();
    let jobs = jobs.map(|j| vec![j.id.to_string(), j.kind, j.table, j.state, j.progress, j.error]);
    section(out, &["job", "kind", "table", "state", "progress", "error"], jobs)
}

fn section(
    out: &mut impl Write,
    header: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
) -> io::Result<()> {
    match rows.len() {
        0 => writeln!(out, "\nNo {}s", header[0]),
        _ => writeln!(out, "\n{}", human::table(header, rows)),
    }
}
