//! Work that `CANCEL` can stop, together with every job that it starts.

use tokio_util::sync::CancellationToken;
use tonic::Status;

tokio::task_local! {
    static CURRENT: CancellationToken;
}

/// Runs `work`, and drops it if `token` is cancelled.
pub(crate) async fn scope<T>(token: CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    CURRENT.scope(token.clone(), token.run_until_cancelled_owned(work)).await
}

/// What stops the running work, if anything can.
pub(crate) fn current() -> Option<CancellationToken> {
    CURRENT.try_get().ok()
}

/// A write is dropped wherever it stands, which may be in the middle of its commit.
pub(crate) fn cancelled() -> Status {
    Status::cancelled("stopped by CANCEL; a write that was already committing may have applied")
}
