//! Taking rows and values out of a table while writes go on. `docs/corrections.md` says why the
//! result is exact.

mod calls;
mod removal;
mod replace;
mod select;
mod sweep;

use std::sync::Arc;

use headcount_catalog::{Conflict, Edit, Snapshot, Table, TableId};
use tonic::Status;

pub(crate) use self::{removal::Removal, replace::replace, select::Selection, sweep::Sweep};
use crate::{coordinator::Coordinator, jobs::Job, write::conflict};

/// Each round has only the segments that arrived during the one before.
const ROUNDS_BESIDE_WRITERS: usize = 3;

/// Work that must cover every segment of a table at the version that commits it.
/// Its owner holds a lease, and the table's rewrite lock.
pub(crate) struct Pass<'a> {
    pub coordinator: &'a Coordinator,
    pub job: &'a Job,
    pub table: TableId,
    pub removal: Option<Removal<'a>>,
    pub sweep: Option<Sweep>,
}

impl Pass<'_> {
    /// Does the bulk of the work, while writers go on.
    pub async fn prepare(&mut self) -> Result<(), Status> {
        for _ in 0..ROUNDS_BESIDE_WRITERS {
            self.catch_up().await?;
        }
        Ok(())
    }

    /// Finishes the work in the table's turn, which holds small writes back, and commits it with
    /// the edits that `also` adds. Returns the new version and the number of rows removed.
    pub async fn commit(
        &mut self,
        mut also: impl FnMut(&Snapshot, &Self) -> Result<Vec<Edit>, Status>,
    ) -> Result<(Arc<Snapshot>, u64), Status> {
        let turn = self.coordinator.writes.turn(self.table);
        let _turn = turn.lock().await;
        loop {
            self.catch_up().await?;
            // A bulk load, or a rival leader, may still get in first.
            let decide = |snapshot: &Snapshot| match self.edits(table_in(snapshot, self.table)?) {
                Some(edits) => Ok(([edits, also(snapshot, self)?].concat(), true)),
                None => Ok((Vec::new(), false)),
            };
            if let (snapshot, true) = self.coordinator.commit(decide).await? {
                return Ok((snapshot, self.removed_rows()));
            }
        }
    }

    pub fn removed_rows(&self) -> u64 {
        self.removal.as_ref().map_or(0, Removal::rows)
    }

    async fn catch_up(&mut self) -> Result<(), Status> {
        let snapshot = self.coordinator.log.head();
        let table = table_in(&snapshot, self.table)?;
        if let Some(removal) = &mut self.removal {
            self.job.progress("finding and removing rows".into());
            removal.catch_up(self.coordinator, &snapshot, table).await?;
        }
        if let Some(sweep) = &mut self.sweep {
            self.job.progress("retiring unused values".into());
            let remaining = remaining(self.removal.as_ref(), table);
            sweep.catch_up(self.coordinator, snapshot.version, &remaining).await?;
        }
        Ok(())
    }

    /// `None` if `table` has segments or chunks that the work does not cover.
    fn edits(&self, table: &Table) -> Option<Vec<Edit>> {
        let mut corrections = Vec::new();
        if let Some(removal) = &self.removal {
            removal.covers(table).then_some(())?;
            corrections.extend(removal.correction());
        }
        if let Some(sweep) = &self.sweep {
            corrections.extend(sweep.corrections(&remaining(self.removal.as_ref(), table))?);
        }
        Some(corrections.into_iter().map(|correction| correction.to(table.id)).collect())
    }
}

/// `table` as it will be once the rows have gone.
fn remaining(removal: Option<&Removal>, table: &Table) -> Table {
    removal.map_or_else(|| table.clone(), |removal| removal.applied_to(table))
}

pub(crate) fn table_in(snapshot: &Snapshot, id: TableId) -> Result<&Arc<Table>, Status> {
    snapshot.table(id).ok_or_else(|| conflict(Conflict::TableGone))
}
