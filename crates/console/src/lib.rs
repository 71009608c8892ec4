//! The web console and `POST /sql`. Every request becomes calls of the coordinator's own API, with
//! the caller's access.

mod assets;
mod failure;
mod feed;
mod sql;
mod status;
mod upload;

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, FromRequestParts},
    http::{HeaderValue, header, request::Parts},
    middleware::map_response,
    response::Response,
    routing::{get, post},
};
use headcount_client::Client;
use headcount_transport::{Access, InProcess};

pub use crate::upload::{LoadFile, Upload};

/// Above the limit on a statement, which has the better message.
const MAX_BODY_BYTES: usize = 4 << 20;

/// Nothing inline, nothing from elsewhere, no markup made from strings, and no framing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn router(api: InProcess, load_file: LoadFile) -> Router {
    assets::router()
        .route("/sql", post(sql::answer))
        .route("/console/query", post(feed::query))
        .route("/console/watch", post(feed::watch))
        .route("/console/status", get(status::status))
        .route("/console/load", post(upload::load).layer(Extension(load_file)))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(map_response(protect))
        .with_state(api)
}

async fn protect(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (header::HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        (header::HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    ];
    for (name, value) in headers {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Whoever sent the request.
struct Caller {
    client: Client,
    access: Access,
}

impl FromRequestParts<InProcess> for Caller {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        api: &InProcess,
    ) -> Result<Self, Self::Rejection> {
        let access = parts.extensions.get().copied().unwrap_or(Access::Read);
        Ok(Self { client: Client::in_process(api, access), access })
    }
}
