//! The token and TLS flags that clients and servers share.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use headcount_transport::{Tls, Token, Transport, TransportError};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Access")]
pub struct Credentials {
    /// The access token. Other users can see a command line, so prefer the variable or a file
    #[arg(long, env = "HEADCOUNT_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// A file of tokens, one a line, reread when it changes. The first is sent; any is accepted
    #[arg(long, env = "HEADCOUNT_TOKEN_FILE", value_name = "FILE", conflicts_with = "token")]
    pub token_file: Option<PathBuf>,
    /// The PEM authority that signs the cluster's certificates [default: the system's]
    #[arg(long, env = "HEADCOUNT_TLS_CA", value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
}

impl Credentials {
    /// `identity` is a certificate and its key.
    pub fn transport(&self, identity: Option<(&Path, &Path)>) -> Result<Transport, TransportError> {
        Ok(Transport {
            token: token(self.token.as_deref(), self.token_file.as_deref())?,
            tls: Tls::load(identity, self.tls_ca.as_deref())?,
            ..Transport::default()
        })
    }
}

pub fn token(
    secret: Option<&str>,
    file: Option<&Path>,
) -> Result<Option<Arc<Token>>, TransportError> {
    let token = secret.map(Token::fixed).or_else(|| file.map(Token::from_file));
    Ok(token.transpose()?.map(Arc::new))
}
