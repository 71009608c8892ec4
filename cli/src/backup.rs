//! `headcount backup` and `headcount verify`.

use std::{pin::pin, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use headcount_catalog::{Backup, Log, Store, StoreOptions};
use headcount_client::Client;
use indicatif::{HumanBytes, HumanCount};

use crate::{
    connection::{Intent, Target},
    folder::Folder,
    human,
    printable::printable,
};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// A folder on this machine or an s3:// URL, which is new or holds an earlier backup
    #[arg(long, value_name = "DIR_OR_S3_URL")]
    to: String,
    #[command(flatten)]
    target: Target,
}

pub async fn backup(args: BackupArgs) -> Result<()> {
    let connection = args.target.connect(Intent::Read).await?;
    let copied = copy(connection.client(), &args.to).await;
    connection.close().await;
    copied
}

async fn copy(client: &Client, to: &str) -> Result<()> {
    let started = Instant::now();
    // So that a server which is down leaves no empty backup behind.
    client.status().await?;
    let store = Store::open(to, StoreOptions { create: true, cache: None }).await?;
    let location = store.location().to_owned();
    let in_use = || format!("{location} is in use by a server or another command");
    let _lock = match Folder::of(to)? {
        Some(folder) => Some(folder.try_lock()?.with_context(in_use)?),
        None => None,
    };
    let held = store.held_objects().await?.iter().map(|object| object.name()).collect();
    let log = Log::open(store).await?;

    let mut pieces = pin!(client.backup(held).await?);
    let (mut backup, mut gathered) = (None::<Backup>, Vec::new());
    let (mut objects, mut bytes) = (0, 0);
    while let Some(piece) = pieces.try_next().await? {
        gathered.extend_from_slice(&piece.data);
        if !piece.last {
            continue;
        }
        let whole = std::mem::take(&mut gathered);
        match &backup {
            None => backup = Some(Backup::begin(log.clone(), &whole)?),
            Some(backup) => {
                (objects, bytes) = (objects + 1, bytes + whole.len() as u64);
                backup.receive(&piece.object, whole.into()).await?;
            }
        }
    }
    let Some(backup) = backup else { bail!("the server sent no manifest") };
    let version = backup.version().0;
    backup.finish().await?;
    eprintln!(
        "Backed up version {version} to {}: copied {} ({}) in {}",
        printable(&location),
        counted(objects),
        HumanBytes(bytes),
        human::duration(started.elapsed())
    );
    Ok(())
}

pub async fn verify(target: Target) -> Result<()> {
    let connection = target.connect(Intent::Read).await?;
    let verdict = connection.client().verify().await;
    connection.close().await;
    let verdict = verdict?;
    verdict.problems.iter().for_each(|problem| println!("{}", printable(problem)));
    let (bad, all) = (verdict.problems.len(), counted(verdict.objects));
    ensure!(bad == 0, "damaged or missing: {bad} of {all}");
    println!("Version {} is intact: {all}, {}", verdict.version, HumanBytes(verdict.bytes));
    Ok(())
}

fn counted(objects: u64) -> String {
    format!("{} object{}", HumanCount(objects), if objects == 1 { "" } else { "s" })
}
