//! Delimited text.

mod clutter;
mod layout;
mod records;
mod rows;

pub use layout::Layout;
pub use rows::Rows;
