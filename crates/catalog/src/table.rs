//! One version of one table.

use std::{collections::BTreeMap, sync::Arc};

use arrow_schema::{DataType, Field, Schema};
use headcount_segment::{ColumnId, Storage};
use serde::{Deserialize, Serialize};

use crate::{Custody, Dictionary, DictionaryId, Extent, Live, Loads, Segment, TableId, Version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    /// One that `headcount_segment::column_type` gives.
    #[serde(with = "type_by_name")]
    pub data_type: DataType,
    /// Chosen when the first values arrive.
    pub storage: Option<Storage>,
    /// Added by a load that has not committed, so queries do not see it.
    pub pending: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub id: TableId,
    pub name: String,
    pub columns: Vec<Column>,
    pub key: ColumnId,
    pub time: Option<ColumnId>,
    pub timezone: String,
    /// Created by a load that has not committed, so queries do not see it.
    pub pending: bool,
    /// Each shard's segments.
    pub shards: Vec<Arc<Vec<Arc<Segment>>>>,
    pub dictionaries: BTreeMap<DictionaryId, Arc<Dictionary>>,
    /// Above every column ID that the table has had.
    pub next_column: ColumnId,
    /// The last version that changed its rows or its visible columns.
    pub written: Version,
    pub loads: Arc<Loads>,
    pub live: Live,
    pub custody: Custody,
}

/// Whether two tables, or two columns of a table, would clash.
pub fn same_name(left: &str, right: &str) -> bool {
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

impl Table {
    /// A visible table in UTC with no rows and no time column.
    pub fn new(id: TableId, name: &str, columns: Vec<Column>, key: ColumnId, shards: u32) -> Self {
        let next_column = columns.iter().map(|column| column.id.0 + 1).max().unwrap_or(0);
        Self {
            id,
            name: name.into(),
            columns,
            key,
            time: None,
            timezone: "UTC".into(),
            pending: false,
            shards: vec![Arc::default(); shards as usize],
            dictionaries: BTreeMap::new(),
            next_column: ColumnId(next_column),
            written: Version::default(),
            loads: Arc::default(),
            live: Live::default(),
            custody: Custody::default(),
        }
    }

    /// The visible column of that name, whatever its case.
    pub fn column_named(&self, name: &str) -> Option<&Column> {
        self.visible_columns().find(|column| same_name(&column.name, name))
    }

    /// Every byte range that the table needs.
    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        let chunks = self.dictionaries.values().flat_map(|dictionary| &dictionary.chunks);
        let segments = self.segments().flat_map(|segment| {
            segment.layout.spans().map(|span| Extent { object: segment.id.object, span })
        });
        let views = self.live.stored_views().flat_map(|view| view.extents());
        chunks.map(|chunk| chunk.extent).chain(segments).chain(views)
    }

    pub fn column(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|column| column.id == id)
    }

    /// The columns that queries see.
    pub fn visible_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.pending)
    }

    pub fn schema(&self) -> Schema {
        let field = |column: &Column| Field::new(&column.name, column.data_type.clone(), true);
        Schema::new(self.visible_columns().map(field).collect::<Vec<_>>())
    }

    pub fn shard_count(&self) -> u32 {
        self.shards.len() as u32
    }

    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.shards.iter().flat_map(|segments| segments.iter())
    }

    /// A copy that holds these segments in place of its own.
    pub fn with_segments(&self, segments: impl IntoIterator<Item = Arc<Segment>>) -> Self {
        let mut shards = vec![Vec::new(); self.shards.len()];
        segments.into_iter().for_each(|segment| shards[segment.shard as usize].push(segment));
        Self { shards: shards.into_iter().map(Arc::new).collect(), ..self.clone() }
    }

    pub fn rows(&self) -> u64 {
        self.segments().map(|segment| u64::from(segment.layout.rows)).sum()
    }

    /// The sequence of codes that `column` uses in `shard`.
    pub fn dictionary_id(&self, column: ColumnId, shard: u32) -> DictionaryId {
        DictionaryId { column, shard: if column == self.key { shard } else { 0 } }
    }

    pub fn dictionary(&self, id: DictionaryId) -> Arc<Dictionary> {
        self.dictionaries.get(&id).cloned().unwrap_or_default()
    }
}

/// Arrow's own serde form counts its variants, which move from one release to the next.
mod type_by_name {
    use arrow_schema::DataType;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(data_type: &DataType, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(data_type)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<DataType, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}
