//! Arrow Flight SQL. Every call becomes calls of the coordinator's own API, with the caller's access.
//!
//! Handles and tickets carry their whole statement, so any coordinator can take any call, and a
//! client that vanishes leaves nothing behind.

mod ingest;
mod metadata;
mod running;
mod service;
mod statement;

use arrow::{array::RecordBatch, datatypes::SchemaRef, error::ArrowError};
use arrow_flight::{
    FlightData, encode::FlightDataEncoderBuilder, error::FlightError,
    flight_service_server::FlightServiceServer,
};
use axum::{Router, body::Body, extract::Request, middleware::map_request};
use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use headcount_proto::MAX_ROWS_BYTES;
use headcount_transport::InProcess;
use http_body_util::BodyExt;
use tonic::Status;

type Frames = BoxStream<'static, Result<FlightData, Status>>;

pub fn router(api: InProcess) -> Router {
    let service = FlightServiceServer::new(service::Service::new(api));
    let service = service.max_decoding_message_size(MAX_ROWS_BYTES);
    Router::new()
        .route_service("/arrow.flight.protocol.FlightService/{method}", service)
        .layer(map_request(keep_interruptions))
}

/// tonic takes a cancelled upload for a finished one, which would commit half of an ingest.
async fn keep_interruptions(request: Request) -> Request {
    request.map(|body| Body::new(body.map_err(|_| Status::aborted("the upload was interrupted"))))
}

fn frames(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch, Status>> + Send + 'static,
) -> Frames {
    let encoder = FlightDataEncoderBuilder::new().with_schema(schema);
    encoder.build(batches.map_err(FlightError::from)).map_err(Status::from).boxed()
}

fn internal(error: ArrowError) -> Status {
    Status::internal(error.to_string())
}

/// For what a client has sent.
fn unreadable(error: impl Into<FlightError>) -> Status {
    match error.into() {
        FlightError::Tonic(status) => *status,
        other => Status::invalid_argument(format!("cannot read the request: {other}")),
    }
}
