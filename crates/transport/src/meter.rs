//! Counts and times every call to one of our own RPCs.

use std::time::Instant;

use axum::{body::Body, extract::Request, middleware::Next, response::Response};
use headcount_metrics::{Labels, METRICS};
use http::HeaderMap;
use http_body_util::BodyExt;
use tonic::Code;

use crate::guard::is_grpc;

const METHODS: [&str; 12] = [
    "Query", "Describe", "Load", "Append", "Watch", "GetTable", "Status", "Backup", "Verify",
    "Scan", "Encode", "Compact",
];

/// The names of the gRPC codes, by number.
const CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

pub(crate) async fn measure(request: Request, next: Next) -> Response {
    let name = request.uri().path().rsplit('/').next();
    let method = METHODS.into_iter().find(|method| name == Some(method));
    let Some(method) = method.filter(|_| is_grpc(request.headers())) else {
        return next.run(request).await;
    };
    let mut call = Call::start(method);
    let received = METRICS.received_bytes.get_or_create_owned(&call.method);
    let sent = METRICS.sent_bytes.get_or_create_owned(&call.method);

    let request = request.map(|body| {
        Body::new(body.map_frame(move |frame| {
            received.inc_by(frame.data_ref().map_or(0, |data| data.len() as u64));
            frame
        }))
    });
    let response = next.run(request).await;
    call.note_code(response.headers());
    response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            sent.inc_by(frame.data_ref().map_or(0, |data| data.len() as u64));
            if let Some(trailers) = frame.trailers_ref() {
                call.note_code(trailers);
            }
            frame
        }))
    })
}

/// Lives as long as the reply, and records the call when dropped.
struct Call {
    method: Labels<1>,
    started: Instant,
    code: Code,
}

impl Call {
    fn start(method: &'static str) -> Self {
        let method = [("method", method)];
        METRICS.requests_running.get_or_create(&method).inc();
        Self { method, started: Instant::now(), code: Code::Cancelled }
    }

    fn note_code(&mut self, headers: &HeaderMap) {
        if let Some(code) = headers.get("grpc-status") {
            self.code = Code::from_bytes(code.as_bytes());
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let seconds = self.started.elapsed().as_secs_f64();
        METRICS.requests_running.get_or_create(&self.method).dec();
        METRICS.request_seconds.get_or_create(&self.method).observe(seconds);
        let outcome = [self.method[0], ("code", CODES[self.code as usize])];
        METRICS.requests.get_or_create(&outcome).inc();
    }
}
