//! Column encodings, dictionaries and the segment format.

mod layout;
mod types;

pub use layout::{ColumnId, ColumnLayout, Encoding, SegmentLayout, Span, Storage};
pub use types::{column_type, sql_name};
