//! Ctrl-C and SIGTERM.

use std::time::Duration;

use anyhow::Result;
use tokio::signal::{
    ctrl_c,
    unix::{SignalKind, signal},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// What shells expect of a command that SIGINT ended.
pub const EXIT_CODE: u8 = 130;

/// How long an interrupted command has to clean up.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// Drops `work` at Ctrl-C.
pub async fn cancellable(work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::select! {
        biased;
        Ok(()) = ctrl_c() => Err(Interrupted.into()),
        outcome = work => outcome,
    }
}

/// Drops `work` at Ctrl-C, and from then on makes sure that the process exits soon, even if it is
/// blocked on a pipe.
pub async fn interruptible(work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    tokio::spawn(async move {
        interrupts.recv().await;
        tokio::time::sleep(GRACE).await;
        std::process::exit(EXIT_CODE.into());
    });
    cancellable(work).await
}

/// A token that the first SIGTERM or Ctrl-C cancels, so that a server drains. The second exits.
pub fn drain_on_signal() -> Result<(CancellationToken, AbortOnDropHandle<()>)> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    let drain = CancellationToken::new();
    let token = drain.clone();
    let listener = tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = terminations.recv() => {}
            }
            if drain.is_cancelled() {
                std::process::exit(EXIT_CODE.into());
            }
            tracing::info!("stopping once running calls finish; signal again to stop at once");
            drain.cancel();
        }
    });
    Ok((token, AbortOnDropHandle::new(listener)))
}
