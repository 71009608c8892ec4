//! A data folder's lock, and the published address of the server that holds it.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::interrupt::Interrupted;

const LOCK_FILE: &str = "server.lock";
const ADDRESS_FILE: &str = "server.json";
/// How often a waiting process tries the lock.
pub const POLL: Duration = Duration::from_millis(10);
const DYING: Duration = Duration::from_secs(1);

/// How to reach the server that is running on a folder.
#[derive(Serialize, Deserialize)]
pub struct Published {
    pub url: String,
    pub pid: u32,
    /// Set by a server inside a command, which only those who can read the folder may use.
    pub token: Option<String>,
}

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    /// `None` if `data` is a URL.
    pub fn of(data: &str) -> Result<Option<Self>> {
        if data.contains("://") {
            return Ok(None);
        }
        let path = std::path::absolute(data).context("--data is not a usable path")?;
        Ok(Some(Self(path)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn is_writable(&self) -> bool {
        access(&self.0, AccessFlags::W_OK).is_ok()
    }

    /// Waits for a command that holds the lock, but not for another server.
    pub async fn lock_for_server(&self, give_up: &CancellationToken) -> Result<Lock> {
        let mut has_said_so = false;
        let mut server_seen_at = None;
        loop {
            if let Some(lock) = self.try_lock()? {
                return Ok(lock);
            }
            match self.published() {
                Some(Published { url, pid, token: None }) => {
                    // A server that was just killed may hold the lock for a moment yet.
                    let held_for = server_seen_at.get_or_insert(Instant::now()).elapsed();
                    let path = self.0.display();
                    ensure!(held_for < DYING, "process {pid} is already serving {path} at {url}");
                }
                Some(Published { pid, .. }) if !has_said_so => {
                    tracing::info!("waiting for process {pid} to finish with {}", self.0.display());
                    has_said_so = true;
                }
                _ => {}
            }
            let paused = give_up.run_until_cancelled(tokio::time::sleep(POLL)).await;
            paused.ok_or(Interrupted)?;
        }
    }

    /// `None` if another process has the lock. The system releases it when a process dies.
    pub fn try_lock(&self) -> Result<Option<Lock>> {
        let failed = || format!("cannot lock the folder {}", self.0.display());
        let file = File::create(self.0.join(LOCK_FILE)).with_context(failed)?;
        match file.try_lock() {
            Ok(()) => {
                let lock = Lock { folder: self.clone(), _file: file };
                lock.withdraw();
                Ok(Some(lock))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(failed),
        }
    }

    /// Means something only while another process has the lock.
    pub fn published(&self) -> Option<Published> {
        serde_json::from_slice(&fs::read(self.0.join(ADDRESS_FILE)).ok()?).ok()
    }
}

pub struct Lock {
    folder: Folder,
    _file: File,
}

impl Lock {
    pub fn publish(&self, url: &str, token: Option<String>) -> Result<()> {
        let published = Published { url: url.to_owned(), pid: std::process::id(), token };
        // A temporary file is readable by its owner alone, and appears whole.
        let mut file = NamedTempFile::new_in(self.folder.path())?;
        file.write_all(&serde_json::to_vec(&published)?)?;
        file.persist(self.folder.path().join(ADDRESS_FILE))?;
        Ok(())
    }

    /// Makes new commands wait for the lock instead of calling this server.
    pub fn withdraw(&self) {
        // A stale address costs a command one failed connection.
        let _ = fs::remove_file(self.folder.path().join(ADDRESS_FILE));
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.withdraw();
    }
}
