//! One server, and the choice of another when it fails.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use headcount_proto::{MAX_MESSAGE_BYTES, v1::headcount_client::HeadcountClient};
use headcount_transport::Transport;
use tonic::{Status, service::Routes};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{ClientError, wire::Wire};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// A coordinator, connected to on first use.
#[derive(Clone, Debug)]
pub struct Server {
    address: Arc<str>,
    channel: Wire,
}

impl Server {
    pub fn new(address: &str, transport: &Transport) -> Result<Self, ClientError> {
        Ok(Self { address: address.into(), channel: Wire::Network(transport.channel(address)?) })
    }

    pub(crate) fn in_process(routes: Routes) -> Self {
        Self { address: "this process".into(), channel: Wire::InProcess(routes) }
    }

    pub(crate) fn is_in_process(&self) -> bool {
        matches!(self.channel, Wire::InProcess(_))
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Succeeds if the server answers at all.
    pub async fn probe(&self) -> Result<(), ClientError> {
        let mut health = HealthClient::new(self.channel.clone());
        let check = health.check(HealthCheckRequest::default());
        let cause = match tokio::time::timeout(PROBE_TIMEOUT, check).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(status)) => headcount_transport::root_cause(&status),
            Err(_) => "it does not answer".to_owned(),
        };
        Err(ClientError::Unreachable { server: self.address.to_string(), cause })
    }

    pub(crate) fn api(&self) -> HeadcountClient<Wire> {
        HeadcountClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub(crate) fn error(&self, status: Status) -> ClientError {
        ClientError::from_status(&self.address, status)
    }
}

/// Where a client turns when its server fails.
#[async_trait]
pub trait Failover: Send + Sync {
    /// The server to try in place of `failed`.
    async fn replace(&self, failed: &Server) -> Result<Server, ClientError>;

    /// How many times one call may be tried.
    fn attempts(&self) -> usize;

    /// The servers, as an error should name them.
    fn describe(&self) -> String;
}

/// Servers that are tried in turn.
pub(crate) struct ServerList(pub Vec<Server>);

#[async_trait]
impl Failover for ServerList {
    async fn replace(&self, failed: &Server) -> Result<Server, ClientError> {
        let position = self.0.iter().position(|server| server.address == failed.address);
        Ok(self.0[position.map_or(0, |position| (position + 1) % self.0.len())].clone())
    }

    /// The first gets a second try, since only its connection may have been stale.
    fn attempts(&self) -> usize {
        self.0.len() + 1
    }

    fn describe(&self) -> String {
        self.0.iter().map(Server::address).collect::<Vec<_>>().join(" or ")
    }
}
