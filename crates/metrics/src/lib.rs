//! This process's Prometheus metrics.

use std::sync::LazyLock;

use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

/// The media type of [`render`]'s text.
pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Label values are static, so no request can grow the number of series.
pub type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Declares each metric once: its field, its exported name and its help text.
macro_rules! metrics {
    ($(#[doc = $help:literal] $name:ident: $kind:ty = $initial:expr,)*) => {
        pub struct Metrics {
            $(#[doc = $help] pub $name: $kind,)*
            registry: Registry,
        }

        pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
            let mut registry = Registry::with_prefix("headcount");
            $(
                let $name: $kind = $initial;
                let help = $help.trim().trim_end_matches('.');
                registry.register(stringify!($name), help, $name.clone());
            )*
            Metrics { $($name,)* registry }
        });
    };
}

metrics! {
    /// Finished calls, by method and gRPC code.
    requests: Family<Labels<2>, Counter> = Family::default(),
    /// Time from a call's start to the end of its reply, by method.
    request_seconds: Family<Labels<1>, Histogram> = Family::new_with_constructor(seconds),
    /// Calls in progress, by method.
    requests_running: Family<Labels<1>, Gauge> = Family::default(),
    /// Bytes of requests, by method.
    received_bytes: Family<Labels<1>, Counter> = Family::default(),
    /// Bytes of replies, by method.
    sent_bytes: Family<Labels<1>, Counter> = Family::default(),
    /// Queries that are waiting for their turn.
    queries_queued: Gauge = Gauge::default(),
    /// Rows that scans have read.
    rows_read: Counter = Counter::default(),
    /// Rows that loads have committed.
    rows_loaded: Counter = Counter::default(),
    /// Reads that the memory cache served.
    cache_hits: Counter = Counter::default(),
    /// Reads that went past the memory cache.
    cache_misses: Counter = Counter::default(),
    /// Bytes in the memory cache.
    cache_bytes: Gauge = Gauge::default(),
    /// Time from asking for a commit until it is durable and announced.
    commit_seconds: Histogram = seconds(),
    /// The newest version of the store that this process has read.
    store_version: Gauge = Gauge::default(),
    /// The process's resident memory.
    memory_bytes: Gauge = Gauge::default(),
    /// The process's memory limit.
    memory_limit_bytes: Gauge = Gauge::default(),
    /// Always 1, for each role that the process has.
    role: Family<Labels<1>, Gauge> = Family::default(),
    /// Whether the process can answer queries, as 1 or 0.
    ready: Gauge = Gauge::default(),
}

/// From 1 ms to about 4 minutes.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.0, 19))
}

/// Every metric, in the OpenMetrics text format.
pub fn render() -> String {
    let mut page = String::new();
    text::encode(&mut page, &METRICS.registry).expect("writing to a string cannot fail");
    page
}
