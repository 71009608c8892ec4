//! The gRPC services of a coordinator.

mod answer;
mod append;
mod backup;
mod deadline;
mod load;
mod status;
mod values;
mod watch;

use std::sync::Arc;

use futures::stream::BoxStream;
use headcount_membership::{Member, mismatch};
use headcount_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES,
    internal::{
        Empty, ForgetRequest, JoinResponse, LeadsRequest, LeadsResponse,
        lobby_server::{Lobby, LobbyServer},
        peer_server::{Peer, PeerServer},
    },
    v1::{
        AppendRequest, AppendResponse, BackupRequest, BackupResponse, DescribeRequest,
        DescribeResponse, GetTableRequest, GetTableResponse, LoadRequest, LoadResponse,
        QueryRequest, QueryResponse, StatusRequest, StatusResponse, VerifyRequest, VerifyResponse,
        WatchRequest, WatchResponse,
        headcount_server::{Headcount, HeadcountServer},
    },
};
use tonic::{Request, Response, Status, Streaming, service::Routes};
use tonic_health::{
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};

use crate::{coordinator::Coordinator, write::Origin};

#[derive(Clone)]
struct Service(Arc<Coordinator>);

pub(crate) fn routes(coordinator: &Arc<Coordinator>, health: HealthReporter) -> Routes {
    let service = Service(coordinator.clone());
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name("headcount.v1.Headcount")
            .with_service_name("grpc.health.v1.Health")
    };
    const BUILT_IN: &str = "the descriptors are built with the program";
    Routes::new(HeadcountServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(LobbyServer::new(service.clone()))
        .add_service(PeerServer::new(service))
        .add_service(HealthServer::new(HealthService::from_health_reporter(health)))
        .add_service(reflection().build_v1().expect(BUILT_IN))
        .add_service(reflection().build_v1alpha().expect(BUILT_IN))
}

#[tonic::async_trait]
impl Headcount for Service {
    type QueryStream = BoxStream<'static, Result<QueryResponse, Status>>;

    async fn query(
        &self,
        request: Request<QueryRequest>,
    ) -> Result<Response<Self::QueryStream>, Status> {
        Ok(Response::new(answer::answer(self.0.clone(), request)))
    }

    async fn describe(
        &self,
        request: Request<DescribeRequest>,
    ) -> Result<Response<DescribeResponse>, Status> {
        self.0.describe(request.into_inner().sql).await.map(Response::new)
    }

    async fn load(
        &self,
        request: Request<Streaming<LoadRequest>>,
    ) -> Result<Response<LoadResponse>, Status> {
        load::load(&self.0, Origin::of(&request), request.into_inner()).await.map(Response::new)
    }

    type AppendStream = BoxStream<'static, Result<AppendResponse, Status>>;

    async fn append(
        &self,
        request: Request<Streaming<AppendRequest>>,
    ) -> Result<Response<Self::AppendStream>, Status> {
        let origin = Origin::of(&request);
        append::append(self.0.clone(), origin, request.into_inner()).await.map(Response::new)
    }

    type WatchStream = BoxStream<'static, Result<WatchResponse, Status>>;

    async fn watch(
        &self,
        request: Request<WatchRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        watch::watch(&self.0, request.into_inner()).await.map(Response::new)
    }

    type BackupStream = BoxStream<'static, Result<BackupResponse, Status>>;

    async fn backup(
        &self,
        request: Request<BackupRequest>,
    ) -> Result<Response<Self::BackupStream>, Status> {
        Ok(Response::new(backup::backup(self.0.clone(), request.into_inner())))
    }

    async fn verify(&self, _: Request<VerifyRequest>) -> Result<Response<VerifyResponse>, Status> {
        backup::verify(&self.0).await.map(Response::new)
    }

    async fn get_table(
        &self,
        request: Request<GetTableRequest>,
    ) -> Result<Response<GetTableResponse>, Status> {
        status::get_table(&self.0, &request.get_ref().table).await.map(Response::new)
    }

    async fn status(
        &self,
        request: Request<StatusRequest>,
    ) -> Result<Response<StatusResponse>, Status> {
        Ok(Response::new(status::status(&self.0, Origin::of(&request)).await))
    }
}

#[tonic::async_trait]
impl Lobby for Service {
    async fn join(&self, request: Request<Member>) -> Result<Response<JoinResponse>, Status> {
        let Coordinator { membership, workers, .. } = &*self.0;
        let worker = request.into_inner();
        if let Some(why) = mismatch(&membership.me(), &worker).or_else(|| workers.refusal(&worker))
        {
            tracing::warn!("refused: {why}");
            return Err(Status::failed_precondition(why));
        }
        membership
            .welcome(worker)
            .map_err(|error| Status::failed_precondition(error.to_string()))?;
        Ok(Response::new(JoinResponse {}))
    }
}

#[tonic::async_trait]
impl Peer for Service {
    async fn forget(&self, request: Request<ForgetRequest>) -> Result<Response<Empty>, Status> {
        self.0.forget_all_but(headcount_catalog::Version(request.get_ref().version)).await?;
        Ok(Response::new(Empty {}))
    }

    async fn leads(&self, _: Request<LeadsRequest>) -> Result<Response<LeadsResponse>, Status> {
        if !self.0.is_leader() {
            return Err(Status::unavailable("the lead is changing hands"));
        }
        Ok(Response::new(LeadsResponse {}))
    }
}
