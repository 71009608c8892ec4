//! Table versions and manifests in object storage.

mod data;
mod edit;
mod error;
mod loads;
mod log;
mod snapshot;
mod store;
mod table;

pub use data::{
    Chunk, Compaction, DataEdit, Dictionary, DictionaryId, Extent, ObjectId, Segment, SegmentId,
    TableId, Version,
};
pub use edit::{Conflict, Edit, TableEdit};
pub use error::CatalogError;
pub use loads::{LoadedFile, Loads, Receipt};
pub use log::{Collected, Commit, Log};
pub use snapshot::Snapshot;
pub use store::{CacheOptions, FORMAT, Store, StoreOptions, open_s3};
pub use table::{Column, Table, same_name};
