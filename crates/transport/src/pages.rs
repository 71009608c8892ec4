//! The plain HTTP paths that every node serves beside gRPC.

use axum::{Router, extract::State, response::IntoResponse, routing::get};
use headcount_metrics::METRICS;
use http::{StatusCode, header};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tonic::service::Routes;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

/// Kubernetes' gRPC probes cannot use TLS, so health is served over HTTP too.
pub(crate) fn beside(routes: Routes) -> Router {
    let pages = Router::new()
        .route("/livez", get("alive\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(routes.clone());
    routes.into_axum_router().merge(pages).with_state(())
}

async fn readiness(State(routes): State<Routes>) -> impl IntoResponse {
    if is_ready(routes).await {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

async fn metrics(State(routes): State<Routes>) -> impl IntoResponse {
    METRICS.ready.set(is_ready(routes).await.into());
    METRICS.memory_bytes.set(resident_bytes().unwrap_or(0) as i64);
    ([(header::CONTENT_TYPE, headcount_metrics::CONTENT_TYPE)], headcount_metrics::render())
}

/// Asks the node's own gRPC health service, so the two can never disagree.
async fn is_ready(routes: Routes) -> bool {
    let reply = HealthClient::new(routes).check(HealthCheckRequest::default()).await;
    reply.is_ok_and(|reply| reply.get_ref().status() == ServingStatus::Serving)
}

fn resident_bytes() -> Option<u64> {
    let pid = sysinfo::get_current_pid().ok()?;
    let mut system = System::new();
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    Some(system.process(pid)?.memory())
}
