//! Certificates and the authority that signs them.

use std::{fmt, fs, path::Path};

use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::{CONNECT_TIMEOUT, TransportError, acceptor::Acceptor};

/// One certificate serves a node both as a server and as a client of other nodes.
#[derive(Clone, Default)]
pub struct Tls {
    identity: Option<Identity>,
    authority: Option<Certificate>,
    pub(crate) acceptor: Option<Acceptor>,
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
        let authority = authority.map(read).transpose()?;
        let mut tls = Self::default();
        if let Some((certificate_path, key_path)) = identity {
            let (certificate, key) = (read(certificate_path)?, read(key_path)?);
            let acceptor = Acceptor::new(&certificate, &key, authority.as_deref());
            let unusable =
                |cause| TransportError::Identity { path: certificate_path.into(), cause };
            tls.acceptor = Some(acceptor.map_err(unusable)?);
            tls.identity = Some(Identity::from_pem(certificate, key));
        }
        Ok(Self { authority: authority.map(Certificate::from_pem), ..tls })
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
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}
