//! What a load accepts. `docs/loading.md` states the same figures.

/// The most bytes of text in one row.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// The most columns in one load.
pub const MAX_COLUMNS: usize = 4096;
/// The most bytes in a column's name.
pub const MAX_NAME_BYTES: usize = 1024;
/// How deeply JSON objects and arrays may nest.
pub const MAX_NESTING: usize = 64;
