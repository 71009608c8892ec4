//! The `Backup` and `Verify` calls. The client writes the copy, so no call names a server's files.

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use headcount_catalog::{Manifest, Verdict};
use headcount_proto::v1::{BackupRequest, BackupResponse, VerifyResponse};
use tonic::Status;

use crate::coordinator::Coordinator;

/// Well under the 4 MiB that stock gRPC clients accept.
const PIECE_BYTES: usize = 1 << 20;

/// The lease keeps the version's objects from garbage collection until the stream ends.
pub(super) fn backup(
    coordinator: Arc<Coordinator>,
    request: BackupRequest,
) -> BoxStream<'static, Result<BackupResponse, Status>> {
    async_stream::try_stream! {
        let (snapshot, _lease) = coordinator.current().await?;
        let (store, job) = (coordinator.log.store(), coordinator.jobs.start("backup", ""));
        let held: HashSet<_> = request.held.into_iter().collect();
        let mut objects = snapshot.objects();
        objects.retain(|object| !held.contains(&object.name()));
        for piece in pieces("", Manifest::new(store, snapshot).to_bytes(), true) {
            yield piece;
        }
        let total = objects.len();
        for (done, object) in objects.into_iter().enumerate() {
            job.progress(format!("{done} of {total} objects"));
            let (name, mut reads) = (object.name(), store.stream(object).await?);
            let mut gathered = Vec::new();
            while let Some(read) = reads.try_next().await? {
                gathered.extend_from_slice(&read);
                if gathered.len() >= PIECE_BYTES {
                    for piece in pieces(&name, std::mem::take(&mut gathered).into(), false) {
                        yield piece;
                    }
                }
            }
            for piece in pieces(&name, gathered.into(), true) {
                yield piece;
            }
        }
        job.progress(format!("{total} objects"));
        job.finish(Ok(()))?;
    }
    .boxed()
}

fn pieces(object: &str, mut bytes: Bytes, ends_object: bool) -> Vec<BackupResponse> {
    let mut pieces = Vec::new();
    while pieces.is_empty() || !bytes.is_empty() {
        let data = bytes.split_to(bytes.len().min(PIECE_BYTES));
        let last = ends_object && bytes.is_empty();
        pieces.push(BackupResponse { object: object.into(), data, last });
    }
    pieces
}

pub(super) async fn verify(coordinator: &Coordinator) -> Result<VerifyResponse, Status> {
    let (snapshot, _lease) = coordinator.current().await?;
    let job = coordinator.jobs.start("verification", "");
    let verdict = coordinator.log.verify(&snapshot).await.map_err(Status::from);
    let Verdict { objects, bytes, problems } = job.finish(verdict)?;
    Ok(VerifyResponse { version: snapshot.version.0, objects, bytes, problems })
}
