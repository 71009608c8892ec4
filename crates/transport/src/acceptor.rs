//! The server's side of TLS. tonic's own offers only HTTP/2, which many HTTP clients do not speak.

use std::{io, sync::Arc};

use futures::{Stream, StreamExt};
use rustls::{
    RootCertStore, ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::CONNECT_TIMEOUT;

const HANDSHAKES_AT_ONCE: usize = 1024;

#[derive(Clone)]
pub(crate) struct Acceptor(TlsAcceptor);

impl Acceptor {
    /// A client's certificate is optional in the handshake, because users need none. The guard
    /// demands one for the services that only nodes call.
    pub fn new(
        certificate: &[u8],
        key: &[u8],
        authority: Option<&[u8]>,
    ) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let chain = |pem| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
        let verifier = match authority {
            Some(authority) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(chain(authority)?);
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                    .allow_unauthenticated()
                    .build()?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        // The parser's own message may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "its key is not a PEM key")?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier);
        let mut config = config.with_single_cert(chain(certificate)?, key)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self(Arc::new(config).into()))
    }

    pub fn secure(
        self,
        connections: impl Stream<Item = io::Result<TcpStream>>,
    ) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> {
        let handshakes = connections.map(move |connection| {
            let handshake = connection.map(|connection| self.0.accept(connection));
            async { timeout(CONNECT_TIMEOUT, handshake?).await? }
        });
        handshakes.buffer_unordered(HANDSHAKES_AT_ONCE)
    }
}
