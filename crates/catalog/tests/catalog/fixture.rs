//! Writers that share one store, with a table whose rows and values are plain text.

use std::sync::Arc;

use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use headcount_catalog::{
    CatalogError, Chunk, Column, DataEdit, DictionaryId, Edit, Extent, Log, Segment, SegmentId,
    Snapshot, Store, StoreOptions, Table, TableId, Version,
};
use headcount_segment::{ColumnId, SegmentLayout, Span};

use crate::scripted::Scripted;

pub const TABLE: TableId = TableId(1);
pub const DICTIONARY: DictionaryId = DictionaryId { column: ColumnId(0), shard: 0 };

pub fn creating() -> StoreOptions {
    StoreOptions { create: true, cache: None }
}

pub fn span(offset: usize, bytes: &[u8]) -> Span {
    Span { offset: offset as u64, len: bytes.len() as u32, checksum: crc32fast::hash(bytes) }
}

pub fn create_table(id: TableId) -> Edit {
    let column = |id, data_type| Column {
        id: ColumnId(id),
        name: format!("c{id}"),
        data_type,
        storage: None,
        pending: false,
    };
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some("Europe/Berlin".into()));
    let columns =
        vec![column(0, DataType::Utf8), column(1, time), column(2, DataType::Decimal128(9, 2))];
    Edit::CreateTable(Arc::new(Table::new(id, "t", columns, ColumnId(0), 1)))
}

/// One process.
pub struct Writer {
    pub storage: Arc<Scripted>,
    pub log: Arc<Log>,
}

impl Writer {
    /// The first process of a new store, in which it has created the table.
    pub async fn first() -> Self {
        let writer = Self::open(Arc::default()).await.unwrap();
        writer.log.commit(vec![create_table(TABLE)]).await.unwrap();
        writer
    }

    pub async fn another(&self) -> Self {
        self.try_another().await.unwrap()
    }

    pub async fn try_another(&self) -> Result<Self, CatalogError> {
        Self::open(Scripted::over(&self.storage.shared)).await
    }

    pub async fn open(storage: Arc<Scripted>) -> Result<Self, CatalogError> {
        let log = Log::open(Store::over(storage.clone(), "bucket", creating()).await?).await?;
        Ok(Self { storage, log })
    }

    async fn upload(&self, text: &str) -> Extent {
        let (bytes, version) = (Bytes::from(text.to_owned()), self.log.head().version);
        let object = self.log.store().put(TABLE, version, bytes).await.unwrap();
        Extent { object, span: span(0, text.as_bytes()) }
    }

    /// Uploads a segment with a row for each letter.
    pub async fn segment(&self, rows: &str) -> Arc<Segment> {
        let Extent { object, span } = self.upload(rows).await;
        let layout = SegmentLayout { rows: span.len, columns: Vec::new(), key_set: Some(span) };
        Arc::new(Segment { id: SegmentId { object, index: 0 }, shard: 0, layout })
    }

    pub async fn add_rows(&self, rows: &str) -> Vec<Edit> {
        Edit::data(TABLE, &[DataEdit::AddSegments(vec![self.segment(rows).await])])
    }

    pub async fn append(&self, rows: &str) -> Version {
        self.log.commit(self.add_rows(rows).await).await.unwrap().version
    }

    /// Gives codes to those of the letters that have none in this process's newest version.
    pub async fn add_values(&self, letters: &str) -> Vec<Edit> {
        let known = self.values().await;
        let new: String = letters.chars().filter(|letter| !known.contains(*letter)).collect();
        let (first_code, len) = (known.len() as u32 + 1, new.len() as u32);
        let chunk = Chunk { extent: self.upload(&new).await, part: None, first_code, len };
        Edit::data(TABLE, &[DataEdit::AddValues { dictionary: DICTIONARY, chunk }])
    }

    /// Merges all the segments that this process knows of.
    pub async fn compaction(&self) -> Vec<Edit> {
        let head = self.log.head();
        let old = head.table(TABLE).unwrap().segments().map(|segment| segment.id).collect();
        let new = vec![self.segment(&self.rows_at(&head).await.unwrap()).await];
        Edit::data(TABLE, &[DataEdit::MergeSegments { old, new }])
    }

    /// Collects all that the newest version does not need.
    pub async fn collect(&self) {
        let newest = self.log.newest().await.unwrap().version;
        self.log.commit(vec![Edit::RaiseFloor(newest)]).await.unwrap();
        self.log.collect_garbage().await.unwrap();
    }

    /// The dictionary, in order of code.
    pub async fn values(&self) -> String {
        let dictionary = self.log.head().table(TABLE).unwrap().dictionary(DICTIONARY);
        self.text(dictionary.chunks.iter().map(|chunk| chunk.extent).collect()).await.unwrap()
    }

    pub async fn rows_at(&self, snapshot: &Snapshot) -> Result<String, CatalogError> {
        let segments = snapshot.table(TABLE).unwrap().segments();
        let extent =
            |it: &Arc<Segment>| Extent { object: it.id.object, span: it.layout.key_set.unwrap() };
        self.text(segments.map(extent).collect()).await
    }

    /// The rows that a process started now would see.
    pub async fn stored_rows(&self) -> String {
        let fresh = self.another().await;
        fresh.rows_at(&fresh.log.head()).await.unwrap()
    }

    async fn text(&self, extents: Vec<Extent>) -> Result<String, CatalogError> {
        Ok(String::from_utf8(self.log.store().read(&extents).await?.concat()).unwrap())
    }
}
