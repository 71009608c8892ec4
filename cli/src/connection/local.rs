//! The server of a store: the one that is running on it, or else one inside this process.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use headcount_catalog::Store;
use headcount_client::{ClientError, Failover, Server, Token, Transport};
use tokio::sync::Mutex;

use super::{Intent, embedded::Embedded};
use crate::{
    folder::{Folder, Lock, POLL, Published},
    server::{Resources, open_store},
};

/// After this long, a command says why it is waiting.
const QUIET_WAIT: Duration = Duration::from_secs(2);
/// How long a published server may fail to answer before it is given up on.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

pub struct Local {
    store: Store,
    folder: Option<Folder>,
    transport: Transport,
    memory_limit: Option<u64>,
    embedded: Mutex<Option<Embedded>>,
}

impl Local {
    pub async fn open(
        data: &str,
        intent: Intent,
        transport: Transport,
        memory_limit: Option<u64>,
    ) -> Result<Self> {
        let (store, created) = open_store(data, intent == Intent::Write, None).await?;
        if created {
            eprintln!("Created a store at {}", store.location());
        }
        let folder = Folder::of(data)?;
        Ok(Self { store, folder, transport, memory_limit, embedded: Mutex::default() })
    }

    pub async fn find_or_start(&self) -> Result<Server> {
        let mut embedded = self.embedded.lock().await;
        let started = match embedded.take() {
            Some(running) => running,
            None => match self.find_or_lock().await? {
                Found::Server(server) => return Ok(server),
                Found::Nobody(lock) => {
                    let resources = Resources::new(self.memory_limit, None);
                    Embedded::start(self.store.clone(), lock, resources).await?
                }
            },
        };
        Ok(embedded.insert(started).server().clone())
    }

    pub async fn close(&self) {
        if let Some(embedded) = self.embedded.lock().await.take() {
            embedded.stop().await;
        }
    }

    /// A holder that has published nothing is starting or stopping, and so is worth waiting for.
    async fn find_or_lock(&self) -> Result<Found> {
        let Some(folder) = self.folder.as_ref().filter(|folder| folder.is_writable()) else {
            return Ok(Found::Nobody(None));
        };
        let mut notice_at = Some(Instant::now() + QUIET_WAIT);
        let mut answer_due = None;
        loop {
            if let Some(lock) = folder.try_lock()? {
                return Ok(Found::Nobody(Some(lock)));
            }
            if let Some(published) = folder.published() {
                let server = self.server_at(&published)?;
                let due = *answer_due.get_or_insert(Instant::now() + SILENCE_LIMIT);
                let Err(error) = server.probe().await else { return Ok(Found::Server(server)) };
                let (pid, path) = (published.pid, folder.path().display());
                ensure!(Instant::now() < due, "process {pid} holds {path}, but: {error}");
            }
            if notice_at.take_if(|at| *at < Instant::now()).is_some() {
                eprintln!("Waiting for the process that holds {}", folder.path().display());
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn server_at(&self, published: &Published) -> Result<Server> {
        let mut transport = self.transport.clone();
        if let Some(secret) = &published.token {
            transport.token = Some(Arc::new(Token::fixed(secret)?));
        }
        Ok(Server::new(&published.url, &transport)?)
    }
}

enum Found {
    Server(Server),
    /// With the lock, unless the store is a bucket or is read-only, as a backup may be.
    Nobody(Option<Lock>),
}

#[async_trait]
impl Failover for Local {
    async fn replace(&self, _failed: &Server) -> Result<Server, ClientError> {
        self.find_or_start().await.map_err(|error| ClientError::NoServer(format!("{error:#}")))
    }

    /// Among many short commands, one server after another may exit just as it is called.
    fn attempts(&self) -> usize {
        20
    }

    fn describe(&self) -> String {
        self.store.location().to_owned()
    }
}
