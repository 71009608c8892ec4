//! What coordinators and workers share: the fragment, our SQL functions, and their codec.

mod binder;
mod buckets;
mod formula;
mod fragment;
pub mod functions;
mod merge;
mod message;
mod sessions;
mod shortcut;
mod zones;

pub use binder::SqlBinder;
pub use formula::{column, column_index, schema_of, to_formula};
pub use fragment::Fragment;
pub use merge::{conform, merge, partial_type};
pub use message::message;
pub use sessions::{Session, Sessions};
