//! Deleting, replacing, erasing, expiring and backing up.

mod backup;
mod erasure;
mod interleavings;
mod kept_store;
mod model;
mod replace;
mod retention;

use std::{
    fs,
    path::{Path, PathBuf},
};

use headcount_client::{Client, ClientError};
use headcount_integration_tests::{Node, block_on};
use headcount_proto::v1::Summary;

const EAGER: [&str; 2] = ["--upkeep-interval", "0.02"];

async fn summary(client: &Client, sql: &str) -> Result<Summary, ClientError> {
    let mut answer = client.query(sql).await?;
    answer.collect_batches().await?;
    Ok(answer.summary().unwrap().clone())
}

/// Runs a statement that writes.
#[track_caller]
fn write(node: &Node, sql: &str) -> Summary {
    let outcome = block_on(async { summary(&node.client(), sql).await });
    outcome.unwrap_or_else(|error| panic!("{sql:.200}: {error}"))
}

/// The kinds of the jobs that are in that state.
fn jobs(node: &Node, state: &str) -> Vec<String> {
    let status = block_on(async { node.client().status().await }).unwrap();
    status.jobs.into_iter().filter(|job| job.state == state).map(|job| job.kind).collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| files_under(&entry.path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The files under `folder` that hold `secret`, as it is or in any compressed frame, whether or
/// not anything still names that part of the file.
fn traces(folder: &Path, secret: &[u8]) -> Vec<PathBuf> {
    const FRAME_START: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
    let holds = |bytes: &[u8]| bytes.windows(secret.len()).any(|window| window == secret);
    let mut files = files_under(folder);
    files.retain(|path| {
        let bytes = fs::read(path).unwrap_or_default();
        let mut frames = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(&FRAME_START));
        holds(&bytes)
            || frames.any(|at| {
                let (mut text, frame) = (Vec::new(), zstd::Decoder::new(&bytes[at..]).unwrap());
                drop(std::io::copy(&mut frame.single_frame(), &mut text));
                holds(&text)
            })
    });
    files
}
