//! Table versions and manifests in object storage.

mod data;
mod table;

pub use data::{
    Chunk, Compaction, DataEdit, Dictionary, DictionaryId, Extent, ObjectId, Segment, SegmentId,
    TableId, Version,
};
pub use table::{Column, Table};
