//! How Headcount's processes listen and connect: HTTP/2 settings, TLS and tokens.

mod acceptor;
mod guard;
mod in_process;
mod meter;
mod pages;
mod tls;
mod token;

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use tokio::net::TcpListener;
use tonic::{
    Request, Status,
    service::{Interceptor, Routes, interceptor::InterceptedService},
    transport::{ClientTlsConfig, Endpoint, Server, server::TcpIncoming},
};

pub use crate::{guard::Access, in_process::InProcess, tls::Tls, token::Token};

/// What one slow reader can make its own process buffer.
const STREAM_WINDOW: u32 = 4 << 20;
/// So large that stalled streams never hold up the others on their connection.
const CONNECTION_WINDOW: u32 = 1 << 30;
const FRAME_BYTES: u32 = 256 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// Servers are more patient with clients, which may be laptops on poor networks.
const CLIENT_PING_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("'{0}' is not a server address; write it as http://HOST:PORT or https://HOST:PORT")]
    Address(String),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("a token must be one or more printable ASCII characters, with no spaces")]
    Token,
    #[error("the TLS certificate, key or authority is not usable: {}", root_cause(.0))]
    Tls(tonic::transport::Error),
    #[error("cannot use the certificate {}, with its key and authority: {cause}", path.display())]
    Identity { path: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("the server stopped: {}", root_cause(.0))]
    Serve(tonic::transport::Error),
}

/// The innermost error, which is the one that says what happened.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// A connection that presents this process's token, and reconnects when it is next used.
pub type Channel = InterceptedService<tonic::transport::Channel, Credentials>;

/// One process's credentials. The default is plaintext with no token.
#[derive(Clone, Debug, Default)]
pub struct Transport {
    /// Presented to other processes, and required of callers.
    pub token: Option<Arc<Token>>,
    /// Lets callers read.
    pub read_token: Option<Arc<Token>>,
    pub tls: Tls,
    /// For an etcd that has an authority of its own.
    pub etcd_tls: Tls,
}

impl Transport {
    /// The URL at which others reach a server that this transport runs at `HOST:PORT`.
    pub fn url(&self, address: impl std::fmt::Display) -> String {
        let scheme = if self.tls.has_identity() { "https" } else { "http" };
        format!("{scheme}://{address}")
    }

    /// The authority and certificate for calling etcd.
    pub fn client_tls(&self) -> Option<ClientTlsConfig> {
        [&self.etcd_tls, &self.tls].into_iter().find(|tls| tls.is_configured()).map(Tls::client)
    }

    /// A channel to a URL, or to `HOST:PORT`, which means TLS if this process has any TLS setting.
    pub fn channel(&self, address: &str) -> Result<Channel, TransportError> {
        let url = match (address.contains("://"), self.tls.is_configured()) {
            (true, _) => address.to_owned(),
            (false, true) => format!("https://{address}"),
            (false, false) => format!("http://{address}"),
        };
        let invalid = || TransportError::Address(address.to_owned());
        let endpoint = Endpoint::from_shared(url).map_err(|_| invalid())?;
        let endpoint = match endpoint.uri().scheme_str() {
            Some("http") => endpoint,
            Some("https") => endpoint.tls_config(self.tls.client()).map_err(TransportError::Tls)?,
            _ => return Err(invalid()),
        };
        let channel = endpoint
            .tcp_nodelay(true)
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .connect_lazy();
        Ok(InterceptedService::new(channel, Credentials(self.token.clone())))
    }

    /// Serves `routes`, `/metrics` and the probes until `shutdown`, then finishes running calls.
    pub async fn serve(
        &self,
        listener: TcpListener,
        routes: Routes,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), TransportError> {
        let service = pages::beside(routes)
            .layer(axum::middleware::from_fn_with_state(self.clone(), guard::admit))
            .layer(axum::middleware::from_fn(meter::measure));
        let server = Server::builder()
            .accept_http1(true)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .http2_keepalive_interval(Some(PING_INTERVAL))
            .http2_keepalive_timeout(Some(CLIENT_PING_TIMEOUT));
        let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
        let served = match self.tls.acceptor.clone() {
            Some(acceptor) => {
                let connections = acceptor.secure(connections);
                server.serve_with_incoming_shutdown(service, connections, shutdown).await
            }
            None => server.serve_with_incoming_shutdown(service, connections, shutdown).await,
        };
        served.map_err(TransportError::Serve)
    }
}

/// Adds the token to each call of a [`Channel`].
#[derive(Clone, Debug)]
pub struct Credentials(Option<Arc<Token>>);

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = self.0.as_ref().and_then(|token| token.header()) {
            request.metadata_mut().insert("authorization", header);
        }
        Ok(request)
    }
}
