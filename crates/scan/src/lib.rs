//! The scan kernel: segments and lookup tables in, sketches out.
//!
//! A [`Scanner`] walks a shard one window of keys at a time, across all of its segments, so that
//! whatever it keeps per key stays in the CPU's cache. Within a window, rows move in batches of
//! small dense IDs, and become values only where an expression or the result needs them.

mod aggregate;
mod bound;
mod buffer;
mod context;
mod dimension;
mod error;
mod expr;
mod frame;
mod id_map;
mod locate;
mod plan;
mod relation;
mod rows;
mod scanner;
mod simd;
mod stored;
mod table;

pub use bound::{Binder, Expr, Function, Shortcut};
pub use context::Progress;
pub use dimension::Dimension;
pub use error::{Result, ScanError};
pub use id_map::IdMap;
pub use locate::{Matches, locate};
pub use plan::{
    Aggregation, Formula, Join, JoinKind, Lookup, Measure, MeasureKind, Plan, Projection, Select,
    Source,
};
pub use scanner::{Scanner, with_scanner};
pub use table::{Host, TableColumn, TableReader};
