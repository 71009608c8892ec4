//! Copying a store out, and checking it.

use futures::{Stream, TryStreamExt};
use headcount_proto::v1::{BackupRequest, BackupResponse, VerifyRequest, VerifyResponse};

use crate::{Client, ClientError, Server};

impl Client {
    /// One version's manifest, and then its objects but for those named in `held`, in pieces.
    pub async fn backup(
        &self,
        held: Vec<String>,
    ) -> Result<impl Stream<Item = Result<BackupResponse, ClientError>> + use<>, ClientError> {
        let request = &BackupRequest { held };
        let attempt = |server: Server| async move {
            let reply = server.api().backup(request.clone()).await;
            let pieces = reply.map_err(|status| server.error(status))?.into_inner();
            Ok((pieces, server))
        };
        let (pieces, server) = self.call(|_| true, attempt).await?;
        Ok(pieces.map_err(move |status| server.error(status)))
    }

    /// Has the server read and check every object that the newest version needs.
    pub async fn verify(&self) -> Result<VerifyResponse, ClientError> {
        let attempt = |server: Server| async move {
            let reply = server.api().verify(VerifyRequest {}).await;
            reply.map(tonic::Response::into_inner).map_err(|status| server.error(status))
        };
        self.call(|_| true, attempt).await
    }
}
