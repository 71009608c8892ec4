//! The coordinator role: it plans queries, scatters them to workers, and commits writes.

mod admission;
mod cancel;
mod cluster;
mod config;
mod coordinator;
mod correct;
mod jobs;
mod leases;
mod live;
mod query;
mod query_id;
mod server;
mod service;
mod statement;
mod system;
mod upkeep;
mod write;

pub use config::{Config, Tuning};
pub use server::{Server, StartError, start};
