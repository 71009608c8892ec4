//! What carries a call to a server.

use std::task::{Context, Poll};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use headcount_transport::Channel;
use tonic::{
    body::Body,
    codegen::{
        Service,
        http::{Request, Response},
    },
    service::Routes,
};

#[derive(Clone, Debug)]
pub(crate) enum Wire {
    Network(Channel),
    InProcess(Routes),
}

impl Service<Request<Body>> for Wire {
    type Response = Response<Body>;
    type Error = tonic::transport::Error;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        match self {
            Self::Network(channel) => channel.poll_ready(context),
            Self::InProcess(_) => Poll::Ready(Ok(())),
        }
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        match self {
            Self::Network(channel) => channel.call(request).map_ok(|it| it.map(Body::new)).boxed(),
            Self::InProcess(routes) => routes.call(request).map_err(|never| match never {}).boxed(),
        }
    }
}
