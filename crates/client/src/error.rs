//! Why a call failed, in words for the user.

use std::error::Error;

use arrow::error::ArrowError;
use headcount_transport::{TransportError, root_cause};
use tonic::{Code, ConnectError, Status};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// No connection was made, so nothing was done.
    #[error("cannot reach a Headcount server at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    /// The connection broke during the call. A write may or may not have been committed.
    #[error("lost the connection to the Headcount server at {server}: {cause}")]
    Disconnected { server: String, cause: String },
    /// The server answered with an error.
    #[error("{message}")]
    Refused { code: Code, message: String },
    #[error("the server's reply is not valid: {0}")]
    Malformed(String),
    /// There is no server to try.
    #[error("{0}")]
    NoServer(String),
    #[error(transparent)]
    Transport(#[from] TransportError),
}

impl ClientError {
    /// The server's gRPC code, if it answered.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub(crate) fn from_status(server: &str, status: Status) -> Self {
        // A status that came over the wire has no source.
        let Some(source) = status.source() else {
            return Self::Refused { code: status.code(), message: status.message().to_owned() };
        };
        let (server, cause) = (server.to_owned(), root_cause(source));
        let mut chain = std::iter::successors(Some(source), |&error| error.source());
        if chain.any(|error| error.is::<ConnectError>()) {
            Self::Unreachable { server, cause }
        } else {
            Self::Disconnected { server, cause }
        }
    }

    /// Whether a call that is harmless to repeat may succeed later.
    pub(crate) fn may_pass(&self) -> bool {
        self.another_server_may_succeed()
            || matches!(self.code(), Some(Code::Unknown | Code::Aborted))
    }

    pub(crate) fn another_server_may_succeed(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Disconnected { .. }
                | Self::Refused { code: Code::Unavailable, .. }
        )
    }
}

impl From<ClientError> for Status {
    fn from(error: ClientError) -> Self {
        Self::new(error.code().unwrap_or(Code::Unknown), error.to_string())
    }
}

impl From<ArrowError> for ClientError {
    fn from(error: ArrowError) -> Self {
        Self::Malformed(error.to_string())
    }
}
