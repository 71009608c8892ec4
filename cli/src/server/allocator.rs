//! The allocator, whose spare memory counts against a process's limit.

use mimalloc::{MiMalloc, option_set, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Freed memory is kept for some seconds, and in huge pages, which spares the next query its page
/// faults. That can come to several hundred megabytes, which a smaller limit than this has no room for.
const ROOMY_BYTES: u64 = 2 << 30;
const LEAST_PURGE_KIB: std::ffi::c_long = 64;

pub fn keep_within(limit_bytes: u64) {
    if limit_bytes >= ROOMY_BYTES {
        return;
    }
    option_set(sys::mi_option_purge_delay, 0);
    option_set(sys::mi_option_arena_purge_min_size, LEAST_PURGE_KIB);
    #[cfg(target_os = "linux")]
    if let Err(error) = nix::sys::prctl::set_thp_disable(true) {
        tracing::warn!(%error, "huge pages stay on, and may take this worker past its memory limit");
    }
}
