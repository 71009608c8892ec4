//! The one place where a request is let in or refused.

use std::net::IpAddr;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, header, uri::Authority};
use tonic::{
    Code, Status,
    transport::server::{TcpConnectInfo, TlsConnectInfo},
};

use crate::{Token, Transport};

/// What the caller's token allows. Every admitted request carries one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().copied().unwrap_or(Self::Read)
    }

    pub fn require_write(self) -> Result<(), Status> {
        match self {
            Self::Write => Ok(()),
            Self::Read => Err(Status::permission_denied("this token can only read")),
        }
    }
}

/// Who may call a path.
enum Audience {
    Anyone,
    Readers,
    Writers,
    Nodes,
}

impl Audience {
    /// A path that is not named here needs the full token, so a new RPC starts out closed.
    fn of(path: &str) -> Self {
        match path {
            "/livez" | "/readyz" => Self::Anyone,
            "/metrics"
            | "/headcount.v1.Headcount/Query"
            | "/headcount.v1.Headcount/GetTable"
            | "/headcount.v1.Headcount/Status" => Self::Readers,
            _ if path.starts_with("/grpc.health.v1.Health/") => Self::Anyone,
            _ if path.starts_with("/grpc.reflection.") => Self::Readers,
            _ if path.starts_with("/headcount.internal.") => Self::Nodes,
            _ => Self::Writers,
        }
    }
}

pub(crate) async fn admit(
    State(transport): State<Transport>,
    mut request: Request,
    next: Next,
) -> Response {
    match decide(&transport, &request) {
        Ok(access) => {
            request.headers_mut().remove(header::AUTHORIZATION);
            request.extensions_mut().insert(access);
            next.run(request).await
        }
        Err(refusal) if is_grpc(request.headers()) => refusal.into_http(),
        Err(refusal) => {
            let status = match refusal.code() {
                Code::Unauthenticated => StatusCode::UNAUTHORIZED,
                _ => StatusCode::FORBIDDEN,
            };
            (status, format!("{}\n", refusal.message())).into_response()
        }
    }
}

fn decide(transport: &Transport, request: &Request) -> Result<Access, Status> {
    let access = || authenticate(transport, request.headers());
    match Audience::of(request.uri().path()) {
        Audience::Anyone => return Ok(Access::Read),
        Audience::Readers => return access(),
        Audience::Writers => access()?.require_write()?,
        Audience::Nodes => {
            access()?.require_write()?;
            // The handshake has already checked any certificate against the authority.
            let tls = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
            if tls.is_some_and(|tls| tls.peer_certs().is_none()) {
                let reason = "only a node with a certificate from --tls-ca may call this";
                return Err(Status::permission_denied(reason));
            }
        }
    }
    Ok(Access::Write)
}

fn authenticate(transport: &Transport, headers: &HeaderMap) -> Result<Access, Status> {
    let Some(token) = &transport.token else {
        if is_from_a_web_page(headers) {
            return Err(Status::permission_denied("web pages may not call this server"));
        }
        return Ok(Access::Write);
    };
    let Some(presented) = bearer(headers) else {
        let reason = "this server needs a token; give it with --token or HEADCOUNT_TOKEN";
        return Err(Status::unauthenticated(reason));
    };
    let matches = |token: &Token| token.accepts(presented.as_bytes());
    if matches(token) {
        Ok(Access::Write)
    } else if transport.read_token.as_deref().is_some_and(matches) {
        Ok(Access::Read)
    } else {
        Err(Status::unauthenticated("the token is not valid for this server"))
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// A server with no token is on loopback, where any site's script can reach it: directly, which
/// shows in `Origin`, or by pointing its own name at loopback, which shows in `Host`.
fn is_from_a_web_page(headers: &HeaderMap) -> bool {
    let is_loopback = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    headers.contains_key(header::ORIGIN)
        || headers
            .get(header::HOST)
            .is_some_and(|host| !Authority::try_from(host.as_bytes()).is_ok_and(is_loopback))
}

pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|media| media.as_bytes().starts_with(b"application/grpc"))
}
