//! Who may replace a table's segments: statements one at a time, and upkeep only between them.

use std::sync::Arc;

use headcount_catalog::TableId;
use tokio::sync::{OwnedMutexGuard, watch};

use super::Writes;

/// The number of statements that hold a table's rewrite lock or wait for it.
pub(super) type Claimants = watch::Sender<usize>;

/// The right to replace a table's segments.
pub(crate) struct Claim {
    claimants: Arc<Claimants>,
    _alone: Option<OwnedMutexGuard<()>>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.claimants.send_modify(|count| *count -= 1);
    }
}

impl Writes {
    /// Stops the table's upkeep, and waits for earlier claims.
    pub async fn claim(&self, table: TableId) -> Claim {
        let mut claim = Claim { claimants: self.claims.of(table), _alone: None };
        claim.claimants.send_modify(|count| *count += 1);
        claim._alone = Some(self.rewrites.of(table).lock_owned().await);
        claim
    }

    /// Runs `upkeep` under the table's rewrite lock, and drops it if a statement claims that or
    /// cancels its job.
    pub async fn unless_claimed<T>(
        &self,
        table: TableId,
        upkeep: impl Future<Output = T>,
    ) -> Option<T> {
        let (claimants, rewrites) = (self.claims.of(table), self.rewrites.of(table));
        let _alone = rewrites.lock().await;
        let mut count = claimants.subscribe();
        let claimed = async { count.wait_for(|count| *count > 0).await.map(drop) };
        tokio::select! {
            biased;
            _ = claimed => None,
            outcome = crate::cancel::scope(Default::default(), upkeep) => outcome,
        }
    }
}
