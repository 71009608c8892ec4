//! `CANCEL JOB` and `CANCEL QUERY`.

use std::time::Duration;

use datafusion::sql::sqlparser::ast::KillType;
use headcount_proto::v1::{QueryRequest, Summary};
use tokio::time::timeout;
use tonic::Status;

use super::forward;
use crate::{
    coordinator::Coordinator,
    write::{Origin, Route},
};

const WAIT_FOR_A_PEER: Duration = Duration::from_secs(3);

/// It does not queue for admission, since the queue may be what it is meant to free.
pub(super) async fn cancel(
    coordinator: &Coordinator,
    (kind, id): (Option<KillType>, u64),
    request: QueryRequest,
    origin: Origin,
) -> Result<Summary, Status> {
    let done = |message: String| super::done(coordinator.log.head().version, message);
    if kind != Some(KillType::Query) {
        if let Route::Leader(leader) = coordinator.route(origin).await? {
            return forward(*leader, request).await;
        }
        coordinator.jobs.cancel(id)?;
        return Ok(done(format!("Cancelled job {id}")));
    }
    let id = format!("{id:016x}");
    if coordinator.queries.cancel(&id) {
        return Ok(done(format!("Cancelled query {id}")));
    }
    let peers = if origin == Origin::Client { coordinator.peers() } else { Vec::new() };
    for peer in peers {
        let Ok(peer) = coordinator.dial(&peer) else { continue };
        if let Ok(Ok(summary)) = timeout(WAIT_FOR_A_PEER, forward(peer, request.clone())).await {
            return Ok(summary);
        }
    }
    Err(Status::not_found(format!("query {id} is not running")))
}
