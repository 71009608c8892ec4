//! How a command finds its server: by address, or by its data.

mod embedded;
mod local;

use std::sync::Arc;

use anyhow::Result;
use headcount_client::Client;

use self::local::Local;
use crate::{DEFAULT_DATA, credentials::Credentials};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Where")]
pub struct Target {
    /// A coordinator, such as http://HOST:7433, or several with commas between
    #[arg(long, env = "HEADCOUNT_SERVER", value_name = "URL")]
    server: Option<String>,
    /// A data folder or s3:// URL, used when there is no server [default: ./headcount-data]
    #[arg(long, value_name = "DIR")]
    data: Option<String>,
    /// The memory that this command may use if it has to be its own server, such as 4GB
    #[arg(long, env = "HEADCOUNT_MEMORY_LIMIT", value_name = "SIZE")]
    #[arg(value_parser = crate::server::parse_memory)]
    memory_limit: Option<u64>,
    #[command(flatten)]
    credentials: Credentials,
}

/// Only a write creates a missing store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
}

impl Target {
    pub async fn connect(&self, intent: Intent) -> Result<Connection> {
        let transport = self.credentials.transport(None)?;
        if let Some(servers) = self.servers()? {
            return Ok(Connection { client: Client::connect(servers, &transport)?, local: None });
        }
        let data = self.data.clone().or_else(|| variable("HEADCOUNT_DATA"));
        let data = data.as_deref().unwrap_or(DEFAULT_DATA);
        let local = Arc::new(Local::open(data, intent, transport, self.memory_limit).await?);
        let client = Client::with_failover(local.find_or_start().await?, local.clone());
        Ok(Connection { client, local: Some(local) })
    }

    /// What was typed wins over what is in the environment, so `--data` never writes to a server.
    fn servers(&self) -> Result<Option<&str>> {
        let server = self.server.as_deref().filter(|server| !server.is_empty());
        if self.data.is_none() {
            return Ok(server);
        }
        let typed = server.is_some() && self.server != variable("HEADCOUNT_SERVER");
        anyhow::ensure!(!typed, "give --server or --data, not both");
        Ok(None)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A client, and the server inside this process if it needed one.
pub struct Connection {
    client: Client,
    local: Option<Arc<Local>>,
}

impl Connection {
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Lets other commands finish their calls to this process's server, and hands the folder on.
    pub async fn close(self) {
        drop(self.client);
        if let Some(local) = self.local {
            local.close().await;
        }
    }
}
