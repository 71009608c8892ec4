//! Errors as HTTP replies.

use arrow::error::ArrowError;
use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use headcount_client::ClientError;
use serde_json::{Value, json};
use tonic::{Code, Status};

#[derive(Debug)]
pub struct Failure(pub Status);

impl Failure {
    pub fn invalid(message: impl ToString) -> Self {
        Self(Status::invalid_argument(message.to_string()))
    }

    pub fn json(&self) -> Value {
        json!({"error": self.0.message()})
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        Self(error.into())
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::invalid(format!("cannot write the result: {error}"))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.code() {
            Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => {
                StatusCode::BAD_REQUEST
            }
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::Aborted | Code::Cancelled => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(self.json())).into_response()
    }
}
