//! Table versions and manifests in object storage.

mod amendment;
mod correction;
mod data;
mod edit;
mod error;
mod live;
mod loads;
mod log;
mod snapshot;
mod store;
mod table;

pub use amendment::{Amendment, Erasure, Erasures, View};
pub use correction::{Calculation, Correction, Custody, Split, widened_from};
pub use data::{
    Chunk, Compaction, DataEdit, Dictionary, DictionaryId, Extent, ObjectId, Segment, SegmentId,
    TableId, Version,
};
pub use edit::{Conflict, Edit, TableEdit};
pub use error::CatalogError;
pub use live::{Live, LiveEdit, MaterializedView, Producer, StoredGrouping, StoredView};
pub use loads::{LoadedFile, Loads, Receipt};
pub use log::{Backup, Collected, Commit, Log, Manifest, Verdict};
pub use snapshot::Snapshot;
pub use store::{CacheOptions, FORMAT, Store, StoreOptions, open_s3};
pub use table::{Column, Table, same_name};
