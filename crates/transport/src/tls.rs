//! Certificates and the authority that signs them.

use std::{fmt, fs, path::Path};

use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use crate::{CONNECT_TIMEOUT, TransportError};

/// One certificate serves a node both as a server and as a client of other nodes.
#[derive(Clone, Default)]
pub struct Tls {
    identity: Option<Identity>,
    authority: Option<Certificate>,
}

impl Tls {
    /// Reads PEM files: a certificate with its key, and the authority to trust.
    pub fn load(
        identity: Option<(&Path, &Path)>,
        authority: Option<&Path>,
    ) -> Result<Self, TransportError> {
        // It is already installed if this is not the first call.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let read = |path: &Path| {
            fs::read(path).map_err(|cause| TransportError::Read { path: path.into(), cause })
        };
        let identity = match identity {
            Some((certificate, key)) => Some(Identity::from_pem(read(certificate)?, read(key)?)),
            None => None,
        };
        Ok(Self {
            identity,
            authority: authority.map(read).transpose()?.map(Certificate::from_pem),
        })
    }

    /// Whether a server with these settings speaks TLS.
    pub fn has_identity(&self) -> bool {
        self.identity.is_some()
    }

    /// Whether a client with these settings expects TLS.
    pub fn is_configured(&self) -> bool {
        self.identity.is_some() || self.authority.is_some()
    }

    pub(crate) fn client(&self) -> ClientTlsConfig {
        let config = ClientTlsConfig::new().timeout(CONNECT_TIMEOUT);
        let config = match &self.authority {
            Some(authority) => config.ca_certificate(authority.clone()),
            None => config.with_native_roots(),
        };
        self.identity.iter().cloned().fold(config, ClientTlsConfig::identity)
    }

    /// A certificate is optional in the handshake, because users need none. The guard demands one
    /// for the services that only nodes call.
    pub(crate) fn server(&self) -> Option<ServerTlsConfig> {
        let config = ServerTlsConfig::new()
            .identity(self.identity.clone()?)
            .client_auth_optional(true)
            .timeout(CONNECT_TIMEOUT);
        Some(self.authority.iter().cloned().fold(config, ServerTlsConfig::client_ca_root))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}
