//! The versions that running queries and jobs read, which garbage collection must keep.

use std::{collections::BTreeMap, sync::Arc};

use headcount_catalog::{Log, Version};
use parking_lot::Mutex;

/// How many leases each version has.
#[derive(Clone, Default)]
pub(crate) struct Leases(Arc<Mutex<BTreeMap<Version, usize>>>);

/// Holds the floor at or below its version.
pub(crate) struct Lease {
    leases: Leases,
    pub version: Version,
}

impl Leases {
    pub fn hold(&self, version: Version) -> Lease {
        self.hold_found(|| version)
    }

    /// No floor that [`Self::oldest_or_head`] has given is above this lease.
    pub fn hold_head(&self, log: &Log) -> Lease {
        self.hold_found(|| log.head().version)
    }

    pub fn oldest(&self) -> Option<Version> {
        self.0.lock().keys().next().copied()
    }

    pub fn oldest_or_head(&self, log: &Log) -> Version {
        let held = self.0.lock();
        held.keys().next().copied().unwrap_or_else(|| log.head().version)
    }

    fn hold_found(&self, find: impl FnOnce() -> Version) -> Lease {
        let mut held = self.0.lock();
        let version = find();
        *held.entry(version).or_default() += 1;
        Lease { leases: self.clone(), version }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut held = self.leases.0.lock();
        match held.get_mut(&self.version) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(held.remove(&self.version)),
        }
    }
}
