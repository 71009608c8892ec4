//! Calls to whichever member of etcd answers.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use etcd_client::{Client, ConnectOptions};
use headcount_transport::Transport;
use tokio::time::{Instant, sleep, timeout};

use crate::MembershipError;

/// Short enough to try three members within one lease.
const CALL_TIMEOUT: Duration = Duration::from_millis(1200);
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(50);

/// A client each, because a shared one keeps sending calls to a dead member.
pub(super) struct Endpoints {
    clients: Vec<(String, Client)>,
    failures: AtomicUsize,
}

impl Endpoints {
    pub async fn new(urls: Vec<String>, transport: &Transport) -> Result<Self, MembershipError> {
        let mut clients = Vec::new();
        for url in urls {
            let mut options = ConnectOptions::new()
                .with_connect_timeout(CALL_TIMEOUT)
                .with_keep_alive(Duration::from_secs(10), Duration::from_secs(5))
                // etcd hangs up on a client that pings with no call open.
                .with_keep_alive_while_idle(false)
                .with_require_leader(true);
            if let Some(tls) = transport.client_tls().filter(|_| url.starts_with("https://")) {
                options = options.with_tls(tls);
            }
            let client = Client::connect([&url], Some(options)).await;
            let client = client.map_err(|error| unavailable(&url, &error))?;
            clients.push((url, client));
        }
        Ok(Self { clients, failures: AtomicUsize::new(0) })
    }

    /// One try. After a failure, the next call goes to the next member.
    pub async fn call<T, F>(&self, call: impl FnOnce(Client) -> F) -> Result<T, MembershipError>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let seen = self.failures.load(Ordering::Relaxed);
        let (url, client) = &self.clients[seen % self.clients.len()];
        let error = match timeout(CALL_TIMEOUT, call(client.clone())).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(error)) => unavailable(url, &error),
            Err(_) => {
                MembershipError::Etcd { endpoint: url.clone(), cause: "it does not answer".into() }
            }
        };
        // Calls that fail together must move on by one member, not past the healthy ones.
        let _ =
            self.failures.compare_exchange(seen, seen + 1, Ordering::Relaxed, Ordering::Relaxed);
        Err(error)
    }

    /// Tries until `patience` runs out, so `call` must be harmless to repeat.
    pub async fn insist<T, F>(
        &self,
        patience: Duration,
        call: impl Fn(Client) -> F,
    ) -> Result<T, MembershipError>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let deadline = Instant::now() + patience;
        loop {
            match self.call(&call).await {
                Err(_) if Instant::now() < deadline => sleep(PAUSE_BETWEEN_TRIES).await,
                result => return result,
            }
        }
    }
}

fn unavailable(url: &str, error: &etcd_client::Error) -> MembershipError {
    let cause = match error {
        etcd_client::Error::GRpcStatus(status) => std::error::Error::source(status)
            .map_or_else(|| status.message().into(), headcount_transport::root_cause),
        other => other.to_string(),
    };
    MembershipError::Etcd { endpoint: url.into(), cause }
}
