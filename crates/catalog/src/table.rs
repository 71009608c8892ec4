//! One version of one table.

use std::{collections::BTreeMap, sync::Arc};

use arrow_schema::{DataType, Field, Schema};
use headcount_segment::{ColumnId, Storage};
use serde::{Deserialize, Serialize};

use crate::{Dictionary, DictionaryId, Segment, TableId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    /// One that `headcount_segment::column_type` gives.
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
}

impl Table {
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
