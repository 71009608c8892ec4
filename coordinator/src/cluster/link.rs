//! A connection to a worker whose calls all fail, by name, once the worker is lost.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures::{StreamExt, future::BoxFuture, stream};
use headcount_transport::{Channel, root_cause};
use http_body_util::{BodyStream, StreamBody};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status, body::Body};
use tower::{Service, ServiceExt};

/// gRPC has many codes for a broken connection. Through a link they are all `UNAVAILABLE`.
#[derive(Clone)]
pub struct Link {
    /// Such as "worker worker-1".
    node: Arc<str>,
    channel: Channel,
    lost: CancellationToken,
}

impl Link {
    pub(crate) fn new(node: String, channel: Channel, lost: CancellationToken) -> Self {
        Self { node: node.into(), channel, lost }
    }

    /// Whether `status` is a link's own, and not a reply from the other end.
    pub(crate) fn broke(status: &Status) -> bool {
        status.details() == BROKEN
    }
}

fn unreachable(node: &str, cause: &str) -> Status {
    let message = format!("{node} is unreachable: {cause}");
    Status::with_details(Code::Unavailable, message, Bytes::from_static(BROKEN))
}

const BROKEN: &[u8] = b"link";
const LOST: &str = "it has stopped answering";

impl Service<http::Request<Body>> for Link {
    type Response = http::Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let Self { node, channel, lost } = self.clone();
        Box::pin(async move {
            let response = lost.run_until_cancelled(channel.oneshot(request)).await;
            let response = response.ok_or_else(|| unreachable(&node, LOST))?;
            let response = response.map_err(|error| unreachable(&node, &root_cause(&error)))?;
            let next_frame =
                |(mut frames, node, lost): (BodyStream<_>, Arc<str>, CancellationToken)| async {
                    let frame = match lost.run_until_cancelled(frames.next()).await {
                        Some(frame) => {
                            frame?.map_err(|error: Status| unreachable(&node, &root_cause(&error)))
                        }
                        None => Err(unreachable(&node, LOST)),
                    };
                    Some((frame, (frames, node, lost)))
                };
            Ok(response.map(|body| {
                let frames = stream::unfold((BodyStream::new(body), node, lost), next_frame);
                Body::new(StreamBody::new(frames.fuse()))
            }))
        })
    }
}
