//! A table's segments and dictionary chunks, and the edits that workers make to them.

use std::sync::Arc;

use headcount_segment::{ColumnId, SegmentLayout, Span, Storage};
use serde::{Deserialize, Serialize};

/// Names a table. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId(pub u64);

/// Counts the store's commits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Version(pub u64);

/// Names an immutable object of segments and dictionary chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    pub table: TableId,
    /// The version at which the job that wrote it began.
    pub job_version: Version,
    pub random: u64,
}

/// A checksummed byte range of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Extent {
    pub object: ObjectId,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SegmentId {
    pub object: ObjectId,
    /// Its place among the object's segments.
    pub index: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub id: SegmentId,
    pub shard: u32,
    pub layout: SegmentLayout,
}

/// The values of consecutive codes. Code 0 is NULL.
///
/// The key has one sequence of codes in each shard, and its chunks' `part` is the shard.
/// Any other column has one sequence in all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    pub extent: Extent,
    /// The hash part that all its values belong to, if they belong to one.
    pub part: Option<u32>,
    pub first_code: u32,
    pub len: u32,
}

/// One sequence of codes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dictionary {
    /// In order of code.
    pub chunks: Vec<Chunk>,
    /// The highest code ever given out. It never falls, so no code is used twice.
    pub last_code: u32,
    /// The last version that retired any. Codes that were looked up before it are void.
    pub retired: Version,
}

/// Names one sequence of codes in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DictionaryId {
    pub column: ColumnId,
    /// For the key, the shard. For any other column, 0.
    pub shard: u32,
}

/// A change to a table's data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DataEdit {
    /// Valid only while the column has no storage.
    ChooseStorage { column: ColumnId, storage: Storage },
    /// Valid only if the chunk starts right after the dictionary's last code.
    AddValues { dictionary: DictionaryId, chunk: Chunk },
    /// The same codes and values in fewer chunks. Valid only while all of `old` are live.
    MergeValues { dictionary: DictionaryId, old: Vec<Extent>, new: Chunk },
    /// New rows.
    AddSegments(Vec<Arc<Segment>>),
    /// The same rows in other segments. Valid only while all of `old` are live.
    MergeSegments { old: Vec<SegmentId>, new: Vec<Arc<Segment>> },
}

/// Work for one call to a worker, which it holds in memory one list at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compaction {
    /// Each list is of one shard, and becomes one segment.
    pub segments: Vec<Vec<SegmentId>>,
    /// Each list has consecutive codes, and becomes one chunk.
    pub chunks: Vec<(DictionaryId, Vec<Chunk>)>,
}
