//! Bounds the rows that loads hold on a worker.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const UNIT: u64 = 1 << 10;

/// Parts share room for one large part. One part at a time may go beyond that, so that parts
/// which have each filled some of the room never wait for each other for ever.
pub(crate) struct Intake {
    room: Arc<Semaphore>,
    overflow: Arc<Semaphore>,
}

/// What one part has been allowed.
#[derive(Default)]
pub(super) struct Allowance {
    permits: Vec<OwnedSemaphorePermit>,
    overflows: bool,
}

impl Intake {
    pub fn new(part_bytes: u64) -> Self {
        let room = Arc::new(Semaphore::new((part_bytes / UNIT) as usize));
        Self { room, overflow: Arc::new(Semaphore::new(1)) }
    }

    /// Waits until the part may hold `bytes` more.
    pub(super) async fn allow(&self, allowance: &mut Allowance, bytes: usize) {
        if allowance.overflows {
            return;
        }
        let permit = tokio::select! {
            biased;
            room = self.room.clone().acquire_many_owned((bytes as u64).div_ceil(UNIT) as u32) => room,
            overflow = self.overflow.clone().acquire_owned() => {
                allowance.overflows = true;
                overflow
            }
        };
        allowance.permits.extend(permit);
    }
}
