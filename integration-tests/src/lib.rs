//! Runs real `headcount` processes for tests, on loopback and in temporary folders.
//!
//! Everything that a test starts is killed when its handle is dropped.

mod cluster;
mod fleet;
mod loading;
mod node;
mod oracle;
mod port;
mod process;
mod proxy;
mod sandbox;
mod services;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use arrow::util::display::{ArrayFormatter, FormatOptions};
use headcount_client::{Client, ClientError};
pub use nix::sys::signal::Signal;

pub use crate::{
    cluster::Cluster,
    fleet::{Fleet, Layout, Wired},
    loading::OpenLoad,
    node::{Node, NodeBuilder},
    oracle::{comparable, oracle, python},
    port::free_port,
    process::{Process, Ran, command_line, is_running, program, signal},
    proxy::{Proxy, Wire},
    sandbox::{Sandbox, binary},
    services::{Etcd, S3},
};

/// Only a broken test waits this long, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds, and panics if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The root of this repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in the workspace")
}

/// A public data set in `../shared/data`, where that folder is beside the repository.
pub fn shared_data(name: &str) -> Option<PathBuf> {
    let folder = repository().join("../shared/data").canonicalize().ok()?;
    let path = folder.join(name);
    assert!(path.exists(), "{} is missing", path.display());
    Some(path)
}

/// A query's rows as text, with NULL as `NULL`.
pub async fn rows(client: &Client, sql: &str) -> Result<Vec<Vec<String>>, ClientError> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in client.query(sql).await?.collect_batches().await? {
        let columns =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns: Vec<_> = columns.collect::<Result<_, _>>()?;
        let cells = |row| columns.iter().map(|column| column.value(row).to_string()).collect();
        rows.extend((0..batch.num_rows()).map(cells));
    }
    Ok(rows)
}

/// Runs a future to its end from blocking code, whether or not the test itself is async.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime starts").block_on(future)
    };
    let outcome = std::thread::scope(|scope| scope.spawn(run).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
