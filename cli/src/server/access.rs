//! Who may call a server, and the settings that it refuses to start with.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use headcount_transport::Transport;

use crate::credentials::{Credentials, token};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Access")]
pub struct Access {
    #[command(flatten)]
    pub credentials: Credentials,
    /// A second token, which can only read
    #[arg(long, env = "HEADCOUNT_READ_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    read_token: Option<String>,
    /// A file of read-only tokens, like --token-file
    #[arg(long, env = "HEADCOUNT_READ_TOKEN_FILE", value_name = "FILE")]
    #[arg(conflicts_with = "read_token")]
    read_token_file: Option<PathBuf>,
    /// This node's PEM certificate, which turns TLS on
    #[arg(long, env = "HEADCOUNT_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, env = "HEADCOUNT_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS
    #[arg(long, env = "HEADCOUNT_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    allow_plaintext: bool,
}

impl Access {
    pub fn transport(&self, listen: SocketAddr) -> Result<Transport> {
        let identity = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let read_token = token(self.read_token.as_deref(), self.read_token_file.as_deref())?;
        let transport = Transport { read_token, ..self.credentials.transport(identity)? };
        ensure!(
            transport.token.is_some() || transport.read_token.is_none(),
            "--read-token protects nothing without --token"
        );
        if !listen.ip().is_loopback() {
            ensure!(
                transport.token.is_some(),
                "{listen} is open to other machines, so it needs --token or --token-file"
            );
            ensure!(
                identity.is_some() || self.allow_plaintext,
                "{listen} is open to other machines, so it needs --tls-cert and --tls-key, or \
                 --allow-plaintext on a network that you trust"
            );
        }
        Ok(transport)
    }

    /// Nodes prove themselves to each other with certificates, which takes an authority.
    pub fn check_for_cluster(&self) -> Result<()> {
        ensure!(
            self.tls_cert.is_none() || self.credentials.tls_ca.is_some(),
            "a node with --tls-cert needs --tls-ca, to check the other nodes' certificates"
        );
        Ok(())
    }
}
