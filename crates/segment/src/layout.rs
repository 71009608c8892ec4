//! Where a segment's parts lie in its object, and what is known of them without reading.

use serde::{Deserialize, Serialize};

/// Names a column for the life of its table, whatever it is renamed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

/// How a column's values are held, in all of a table's segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    /// As codes of the column's dictionary.
    Dictionary,
    /// As themselves.
    Plain,
}

/// A byte range of an object, and the CRC-32 of what it should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub offset: u64,
    pub len: u32,
    pub checksum: u32,
}

impl Span {
    pub fn range(&self) -> std::ops::Range<u64> {
        self.offset..self.offset + u64::from(self.len)
    }

    /// Whether `bytes` are the ones that were written here.
    pub fn holds(&self, bytes: &[u8]) -> bool {
        bytes.len() == self.len as usize && crc32fast::hash(bytes) == self.checksum
    }
}

/// The codec that came out smallest for one column of one segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Encoding {
    BitPacked,
    ShortList,
    RunLength,
    Sparse,
    Bytes,
}

/// One column of one segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnLayout {
    pub column: ColumnId,
    pub span: Span,
    pub encoding: Encoding,
    pub nulls: u32,
    /// The least and greatest code or integer. Plain bytes have none.
    pub range: Option<(i64, i64)>,
}

/// One shard's rows for a range of time, sorted by key code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentLayout {
    pub rows: u32,
    /// A column that is not here is NULL in every row.
    pub columns: Vec<ColumnLayout>,
    /// The segment's keys as a bitset, where that is smaller than the key column.
    pub key_set: Option<Span>,
}

impl SegmentLayout {
    pub fn column(&self, id: ColumnId) -> Option<&ColumnLayout> {
        self.columns.iter().find(|layout| layout.column == id)
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.columns.iter().map(|layout| layout.span).chain(self.key_set)
    }

    pub fn stored_bytes(&self) -> u64 {
        self.spans().map(|span| u64::from(span.len)).sum()
    }
}
