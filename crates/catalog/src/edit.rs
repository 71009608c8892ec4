//! The changes that a commit can make, and when each is refused.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use headcount_segment::{ColumnId, Storage};
use serde::{Deserialize, Serialize};

use crate::{
    Amendment, Chunk, Column, Correction, DataEdit, Dictionary, DictionaryId, LiveEdit, LoadedFile,
    ObjectId, Receipt, Segment, Table, TableId, Version,
};

/// One step of a commit. The stored form counts the variants, so new ones go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    /// Valid only with the snapshot's next table ID.
    CreateTable(Arc<Table>),
    DropTable(TableId),
    /// Shows a pending table to queries.
    RevealTable(TableId),
    Table(TableId, TableEdit),
    /// From now on, no job that began below this version can commit.
    RaiseFloor(Version),
    Amend(Amendment),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TableEdit {
    Data(DataEdit),
    /// Valid only with the table's next column ID.
    AddColumn(Column),
    /// Takes back a column that is still pending.
    AbandonColumn(ColumnId),
    /// Shows those of the columns that are pending, in this order, after the visible ones.
    RevealColumns(Vec<ColumnId>),
    Remember {
        files: Vec<Arc<LoadedFile>>,
        reading: BTreeMap<String, String>,
    },
    /// Valid only while the table holds no receipt for the token.
    KeepReceipt(Arc<Receipt>),
    Live(LiveEdit),
    Correct(Correction),
}

/// Why an edit does not fit a snapshot.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Conflict {
    #[error("table {0} already exists")]
    TableExists(String),
    #[error("the table was dropped or rewritten during this write")]
    TableGone,
    #[error("another write added column {0} meanwhile, with another type")]
    ColumnExists(String),
    #[error("a column was dropped during this write")]
    ColumnGone,
    /// The loser looks its values up again.
    #[error("another write added to the dictionary first")]
    DictionaryMoved,
    #[error("another job replaced the same data first")]
    Replaced,
    #[error("values were erased, or a calculated column added, during this load: run it again")]
    Retired,
    #[error("token {0} has been used")]
    TokenUsed(String),
    #[error("this write was held up for so long that its uploads may have been collected")]
    BelowFloor,
    #[error("malformed edit: {0}")]
    Malformed(&'static str),
}

pub(crate) fn require(holds: bool, otherwise: Conflict) -> Result<(), Conflict> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Edit {
    /// The objects that this edit makes a table depend on.
    pub fn new_objects(&self) -> Vec<ObjectId> {
        if let Self::Table(_, TableEdit::Live(LiveEdit::StoreView { stored, .. })) = self {
            return stored.extents().map(|extent| extent.object).collect();
        }
        if let Self::Table(_, TableEdit::Correct(correction)) = self {
            return correction.new_objects();
        }
        let Self::Table(_, TableEdit::Data(edit)) = self else { return Vec::new() };
        match edit {
            DataEdit::ChooseStorage { .. } => Vec::new(),
            DataEdit::AddValues { chunk, .. } | DataEdit::MergeValues { new: chunk, .. } => {
                vec![chunk.extent.object]
            }
            DataEdit::AddSegments(new) | DataEdit::MergeSegments { new, .. } => {
                new.iter().map(|segment| segment.id.object).collect()
            }
        }
    }

    /// A worker's edits to `table`.
    pub fn data(table: TableId, edits: &[DataEdit]) -> Vec<Self> {
        edits.iter().map(|edit| Self::Table(table, TableEdit::Data(edit.clone()))).collect()
    }
}

impl Table {
    /// Applies `edit` as part of `version`. After an error the table must be thrown away.
    pub(crate) fn apply(&mut self, edit: &TableEdit, version: Version) -> Result<(), Conflict> {
        self.live.before(edit, self.written, version);
        match edit {
            TableEdit::Data(edit) => self.apply_data(edit, version)?,
            TableEdit::Live(edit) => self.live.apply(edit)?,
            TableEdit::Correct(correction) => self.correct(correction, version)?,
            TableEdit::AddColumn(column) => {
                require(column.id == self.next_column, Conflict::Malformed("column ID"))?;
                self.next_column.0 += 1;
                self.columns.push(Column { pending: true, ..column.clone() });
                if !column.pending {
                    self.reveal(column.id, version)?;
                }
            }
            TableEdit::AbandonColumn(id) => {
                let unused = *id != self.key && Some(*id) != self.time;
                let pending = self.column(*id).is_some_and(|column| column.pending);
                require(unused && pending, Conflict::Malformed("the column is in use"))?;
                self.columns.retain(|column| column.id != *id);
                self.dictionaries.retain(|dictionary, _| dictionary.column != *id);
            }
            TableEdit::RevealColumns(ids) => {
                ids.iter().try_for_each(|id| self.reveal(*id, version))?
            }
            TableEdit::Remember { files, reading } => {
                let loads = Arc::make_mut(&mut self.loads);
                loads.files.extend_from_slice(files);
                loads.reading.extend(reading.clone());
            }
            TableEdit::KeepReceipt(receipt) => {
                let unused = self.loads.receipt(&receipt.token).is_none();
                require(unused, Conflict::TokenUsed(receipt.token.clone()))?;
                Arc::make_mut(&mut self.loads).keep(receipt.clone());
            }
        }
        Ok(())
    }

    fn reveal(&mut self, id: ColumnId, version: Version) -> Result<(), Conflict> {
        let place = self.columns.iter().position(|column| column.id == id);
        let place = place.ok_or(Conflict::ColumnGone)?;
        if self.columns[place].pending {
            let column = self.columns.remove(place);
            let free = self.column_named(&column.name).is_none();
            require(free, Conflict::ColumnExists(column.name.clone()))?;
            self.columns.push(Column { pending: false, ..column });
            self.written = version;
        }
        Ok(())
    }

    fn apply_data(&mut self, edit: &DataEdit, version: Version) -> Result<(), Conflict> {
        match edit {
            DataEdit::ChooseStorage { column, storage } => {
                let column = self.columns.iter_mut().find(|known| known.id == *column);
                let chosen = &mut column.ok_or(Conflict::ColumnGone)?.storage;
                require(chosen.replace(*storage).is_none(), Conflict::DictionaryMoved)?;
            }
            DataEdit::AddValues { dictionary, chunk } => {
                let dictionary = self.dictionary_mut(*dictionary)?;
                let follows = dictionary.last_code.checked_add(1) == Some(chunk.first_code);
                require(follows, Conflict::DictionaryMoved)?;
                let last_code = dictionary.last_code.checked_add(chunk.len);
                dictionary.last_code = last_code.ok_or(Conflict::Malformed("too many codes"))?;
                dictionary.chunks.push(chunk.clone());
            }
            DataEdit::MergeValues { dictionary, old, new } => {
                let chunks = &mut self.dictionary_mut(*dictionary)?.chunks;
                let start = chunks.iter().position(|chunk| Some(&chunk.extent) == old.first());
                let start = start.ok_or(Conflict::Replaced)?;
                let merged = chunks.get(start..start + old.len()).ok_or(Conflict::Replaced)?;
                require(merged.iter().map(|chunk| &chunk.extent).eq(old), Conflict::Replaced)?;
                let same_codes = new.codes() == Chunk::span_of(merged);
                require(same_codes, Conflict::Malformed("a merge changed codes"))?;
                chunks.splice(start..start + old.len(), [new.clone()]);
            }
            DataEdit::AddSegments(segments) => {
                self.check_codes_are_current(segments)?;
                self.add_segments(segments)?;
                self.written = version;
            }
            DataEdit::MergeSegments { old, new } => {
                let mut old: HashSet<_> = old.iter().collect();
                let mut rows_by_shard = BTreeMap::new();
                for segment in new {
                    *rows_by_shard.entry(segment.shard).or_insert(0) += segment.layout.rows;
                }
                let mut same_rows = true;
                for (shard, new_rows) in rows_by_shard {
                    let merged = self.shard_mut(shard)?.extract_if(.., |live| old.remove(&live.id));
                    same_rows &= merged.map(|segment| segment.layout.rows).sum::<u32>() == new_rows;
                }
                require(old.is_empty(), Conflict::Replaced)?;
                require(same_rows, Conflict::Malformed("a merge changed the number of rows"))?;
                self.add_segments(new)?;
            }
        }
        Ok(())
    }

    pub(crate) fn add_segments(&mut self, segments: &[Arc<Segment>]) -> Result<(), Conflict> {
        for segment in segments {
            for layout in &segment.layout.columns {
                let column = self.column(layout.column).ok_or(Conflict::ColumnGone)?;
                if let (Some(Storage::Dictionary), Some((_, code))) = (column.storage, layout.range)
                {
                    let dictionary = self.dictionary_id(column.id, segment.shard);
                    let last_code = self.dictionaries.get(&dictionary).map_or(0, |it| it.last_code);
                    require(code <= last_code.into(), Conflict::Malformed("an uncommitted code"))?;
                }
            }
            self.shard_mut(segment.shard)?.push(segment.clone());
        }
        Ok(())
    }

    fn shard_mut(&mut self, shard: u32) -> Result<&mut Vec<Arc<Segment>>, Conflict> {
        let segments = self.shards.get_mut(shard as usize);
        segments.map(Arc::make_mut).ok_or(Conflict::Malformed("no such shard"))
    }

    pub(crate) fn dictionary_mut(&mut self, id: DictionaryId) -> Result<&mut Dictionary, Conflict> {
        self.column(id.column).ok_or(Conflict::ColumnGone)?;
        Ok(Arc::make_mut(self.dictionaries.entry(id).or_default()))
    }
}
