//! Column encodings, dictionaries and the segment format.

mod column;
mod eights;
mod error;
mod integers;
mod key_set;
mod layout;
mod numbers;
mod physical;
mod types;
mod value_set;
mod values;
mod writer;

pub use column::Column;
pub use eights::{counting_sort, in_eights, order_by};
pub use error::FormatError;
pub use integers::{Integers, Scale};
pub use key_set::KeySet;
pub use layout::{ColumnId, ColumnLayout, Encoding, SegmentLayout, Span, Storage};
pub use numbers::{BLOCK, Numbers};
pub use physical::{Physical, cast};
pub use types::{column_type, sql_name};
pub use value_set::ValueSet;
pub use values::{Value, Values};
pub use writer::{ColumnRows, ObjectWriter};
