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
            // The console's pages hold no data, and are what asks for the token.
            _ if path == "/" || path.starts_with("/assets/") => Self::Anyone,
            // These do their work through `InProcess`, which asks again for each call.
            "/sql" | "/console/query" | "/console/watch" | "/console/status" => Self::Readers,
            _ if path.starts_with("/arrow.flight.protocol.FlightService/") => Self::Readers,
            "/metrics"
            | "/headcount.v1.Headcount/Describe"
            | "/headcount.v1.Headcount/Query"
            | "/headcount.v1.Headcount/Watch"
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

/// For a call from inside the process, on behalf of a caller who has been admitted.
pub(crate) async fn admit_as(
    State(access): State<Access>,
    mut request: Request,
    next: Next,
) -> Response {
    let allowed = match Audience::of(request.uri().path()) {
        Audience::Anyone | Audience::Readers => Ok(()),
        Audience::Writers => access.require_write(),
        Audience::Nodes => Err(Status::permission_denied("only a node may call this")),
    };
    if let Err(refusal) = allowed {
        return refusal.into_http();
    }
    request.extensions_mut().insert(access);
    next.run(request).await
}

fn decide(transport: &Transport, request: &Request) -> Result<Access, Status> {
    let access = || authenticate(transport, request);
    match Audience::of(request.uri().path()) {
        Audience::Anyone => return Ok(Access::Read),
        Audience::Readers => return access(),
        Audience::Writers => access()?.require_write()?,
        Audience::Nodes => {
            access()?.require_write()?;
            // The handshake has already checked any certificate against the authority.
            let tls = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
            if transport.tls.has_identity() && tls.and_then(TlsConnectInfo::peer_certs).is_none() {
                let reason = "only a node with a certificate from --tls-ca may call this";
                return Err(Status::permission_denied(reason));
            }
        }
    }
    Ok(Access::Write)
}

fn authenticate(transport: &Transport, request: &Request) -> Result<Access, Status> {
    let Some(token) = &transport.token else {
        if is_from_another_site(transport, request) {
            let reason =
                "with no token, this server takes calls only at localhost, and from no other site";
            return Err(Status::permission_denied(reason));
        }
        return Ok(Access::Write);
    };
    let Some(presented) = bearer(request.headers()) else {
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
fn is_from_another_site(transport: &Transport, request: &Request) -> bool {
    let is_loopback = |authority: &Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    let headers = request.headers();
    let named = headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()));
    let host = match named {
        Some(Ok(host)) if is_loopback(&host) => Some(host),
        Some(_) => return true,
        // HTTP/2, which browsers speak only to a name that the certificate bears.
        None => request.uri().authority().cloned(),
    };
    let own_origin = host.map(|host| transport.url(host));
    headers.get(header::ORIGIN).is_some_and(|origin| own_origin.is_none_or(|own| *origin != own))
}

pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|media| media.as_bytes().starts_with(b"application/grpc"))
}
