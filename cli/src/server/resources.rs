//! How much of the machine each process may use.

use std::num::NonZeroUsize;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// No process can work in less.
pub const LEAST_MEMORY: u64 = 16 << 20;
/// Threads in one process share caches and merge in memory, so only a large machine gains from more.
const CORES_PER_WORKER: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    pub memory_bytes: u64,
    pub threads: usize,
}

impl Resources {
    /// What is not given is every core, and most of the memory that the cgroup or machine allows.
    pub fn new(memory_bytes: Option<u64>, threads: Option<NonZeroUsize>) -> Self {
        let threads = threads.or_else(|| std::thread::available_parallelism().ok());
        Self {
            memory_bytes: memory_bytes.unwrap_or_else(|| allowed_memory() / 4 * 3),
            threads: threads.map_or(1, NonZeroUsize::get),
        }
    }

    pub fn default_workers(self) -> usize {
        self.threads.div_ceil(CORES_PER_WORKER)
    }

    /// The coordinator's share when it runs beside its workers. It is idle while they scan, so it
    /// may use their cores.
    pub fn for_coordinator(self) -> Self {
        Self { memory_bytes: self.memory_bytes / 4, ..self }
    }

    /// The share of each of `workers` that run beside a coordinator.
    pub fn for_worker(self, workers: usize) -> Self {
        let memory_bytes = self.memory_bytes - self.for_coordinator().memory_bytes;
        Self {
            memory_bytes: memory_bytes / workers as u64,
            threads: self.threads.div_ceil(workers),
        }
    }
}

fn allowed_memory() -> u64 {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(memory);
    system.cgroup_limits().map_or(system.total_memory(), |cgroup| cgroup.total_memory)
}

/// Reads a size such as `4GB` or `512MiB`.
pub fn parse_size(text: &str) -> Result<u64, String> {
    text.parse::<bytesize::ByteSize>()
        .map(|size| size.as_u64())
        .map_err(|_| "write a size as a number and a unit, such as 4GB or 512MiB".to_owned())
}

pub fn parse_memory(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        ..LEAST_MEMORY => Err("a process needs at least 16MiB".to_owned()),
        bytes => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_add_up_to_no_more_than_the_limit() {
        let machine = Resources { memory_bytes: 8 << 30, threads: 8 };
        for workers in 1..=20 {
            let worker = machine.for_worker(workers);
            let total =
                machine.for_coordinator().memory_bytes + worker.memory_bytes * workers as u64;
            assert!(total <= machine.memory_bytes);
            assert!(worker.threads * workers >= machine.threads);
        }
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        assert_eq!(parse_memory("1.5GB"), Ok(1_500_000_000));
        assert_eq!(parse_memory("512Mi"), Ok(512 << 20));
        assert!(parse_memory("4").is_err() && parse_memory("lots").is_err());
    }
}
