//! The worker role: it scans shards, encodes loads and compacts segments. It holds only caches.

mod calendar;
mod compact;
mod cores;
mod correct;
mod encode;
mod error;
mod memory;
mod scan;
mod segments;
pub mod server;
mod service;

pub use memory::part_bytes;
pub use service::{Limits, Worker};
