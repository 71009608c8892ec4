//! The versions that a process keeps in memory.

use std::{collections::BTreeMap, sync::Arc};

use super::Commit;
use crate::{Snapshot, Version};

const SNAPSHOTS: usize = 32;
const COMMITS: usize = 512;

/// Holds only what is known to be committed.
#[derive(Default)]
pub(super) struct Recent {
    /// Each with the tick of its last use.
    snapshots: BTreeMap<Version, (Arc<Snapshot>, u64)>,
    tick: u64,
    commits: BTreeMap<Version, Arc<Commit>>,
    /// The newest that is known to exist.
    pub checkpoint: Version,
    /// The highest floor seen in storage.
    pub floor: Version,
}

impl Recent {
    /// The newest snapshot that is not after `version`.
    pub fn nearest(&mut self, version: Version) -> Option<Arc<Snapshot>> {
        self.tick += 1;
        let (_, (snapshot, used)) = self.snapshots.range_mut(..=version).next_back()?;
        *used = self.tick;
        Some(snapshot.clone())
    }

    pub fn keep_snapshot(&mut self, snapshot: Arc<Snapshot>) {
        self.tick += 1;
        self.snapshots.insert(snapshot.version, (snapshot, self.tick));
        if self.snapshots.len() > SNAPSHOTS {
            let but_newest = self.snapshots.iter().rev().skip(1);
            if let Some((&idlest, _)) = but_newest.min_by_key(|(_, (_, used))| *used) {
                self.snapshots.remove(&idlest);
            }
        }
    }

    pub fn forget_before(&mut self, version: Version) {
        self.snapshots.retain(|kept, _| *kept >= version);
        self.commits.retain(|kept, _| *kept > version);
    }

    pub fn commit(&self, version: Version) -> Option<Arc<Commit>> {
        self.commits.get(&version).cloned()
    }

    pub fn keep_commit(&mut self, version: Version, commit: Arc<Commit>) {
        self.commits.insert(version, commit);
        if self.commits.len() > COMMITS {
            self.commits.pop_first();
        }
    }
}
