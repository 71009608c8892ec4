//! Edits that take rows, values or columns out of a table, or change what it is called.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use headcount_segment::ColumnId;
use serde::{Deserialize, Serialize};

use crate::{
    Chunk, Column, Conflict, DictionaryId, Edit, Extent, ObjectId, Segment, SegmentId, Table,
    TableEdit, TableId, Version, edit::require,
};

/// The stored form counts the variants, so new ones go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Correction {
    /// `new` holds the rows of `old` that stay. Valid only while all of `old` are live.
    RemoveRows {
        old: Vec<SegmentId>,
        new: Vec<Arc<Segment>>,
    },
    /// `new` holds the values of `old` that rows still use, under the same codes.
    RetireValues {
        dictionary: DictionaryId,
        old: Extent,
        new: Vec<Chunk>,
    },
    /// Every value that no row uses has been retired.
    Swept,
    /// The files that filled the table may be loaded again.
    ForgetFiles,
    RenameColumn {
        column: ColumnId,
        name: String,
    },
    DropColumn(ColumnId),
    SetRetention(Option<String>),
    /// From now on the column, which has its values, is calculated for new rows.
    Calculate(Calculation),
}

/// What a table keeps about the rows that leave it, and about where its rows came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Custody {
    /// How long rows are kept, such as `90 days`.
    pub retention: Option<String>,
    /// The rows removed since the last sweep, whose values the dictionaries may still hold.
    pub unswept_rows: u64,
    /// The tables that it has rows from, directly or through others.
    pub sources: BTreeSet<TableId>,
    pub calculations: Vec<Calculation>,
    /// The last version that added one. Rows that were encoded before it lack its values.
    pub calculated: Version,
}

/// How a column follows from the rest of its row. Names, not IDs, survive a copy of the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calculation {
    pub column: String,
    pub sql: String,
    pub inputs: Vec<String>,
}

/// A segment that held rows which a condition matched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub old: SegmentId,
    pub removed_rows: u32,
    pub kept: Option<Arc<Segment>>,
    /// The matching rows, if they were asked for.
    pub removed: Option<Arc<Segment>>,
}

impl Chunk {
    /// One chunk never spans a longer run of retired codes, so memory follows the live ones.
    pub const LONGEST_GAP: u32 = 1 << 12;

    pub fn codes(&self) -> std::ops::Range<u32> {
        self.first_code..self.first_code + self.len
    }

    /// The codes that a merge of `chunks` spans.
    pub fn span_of(chunks: &[Self]) -> std::ops::Range<u32> {
        let ends = chunks.first().zip(chunks.last());
        ends.map_or(0..0, |(first, last)| first.first_code..last.codes().end)
    }
}

impl Correction {
    pub fn to(self, table: TableId) -> Edit {
        Edit::Table(table, TableEdit::Correct(self))
    }

    pub(crate) fn new_objects(&self) -> Vec<ObjectId> {
        match self {
            Self::RemoveRows { new, .. } => new.iter().map(|segment| segment.id.object).collect(),
            Self::RetireValues { new, .. } => new.iter().map(|chunk| chunk.extent.object).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether every query gives the same answer after it.
    pub(crate) fn keeps_rows(&self) -> bool {
        matches!(
            self,
            Self::RetireValues { .. } | Self::Swept | Self::ForgetFiles | Self::SetRetention(_)
        )
    }
}

impl Table {
    pub fn calculation(&self, column: &Column) -> Option<&Calculation> {
        self.custody.calculations.iter().find(|calculation| calculation.column == column.name)
    }

    pub(crate) fn correct(&mut self, edit: &Correction, version: Version) -> Result<(), Conflict> {
        match edit {
            Correction::RemoveRows { old, new } => self.remove_rows(old, new)?,
            Correction::RetireValues { dictionary, old, new } => {
                let dictionary = self.dictionary_mut(*dictionary)?;
                let place = dictionary.chunks.iter().position(|chunk| chunk.extent == *old);
                let place = place.ok_or(Conflict::Replaced)?;
                let (before, after) = (dictionary.chunks[place].codes(), Chunk::span_of(new));
                let within =
                    new.is_empty() || before.start <= after.start && after.end <= before.end;
                require(within, Conflict::Malformed("a retirement added codes"))?;
                dictionary.chunks.splice(place..=place, new.iter().cloned());
                dictionary.retired = version;
            }
            Correction::Calculate(calculation) => {
                self.custody.calculations.push(calculation.clone());
                self.custody.calculated = version;
            }
            Correction::Swept => self.custody.unswept_rows = 0,
            Correction::ForgetFiles => Arc::make_mut(&mut self.loads).files.clear(),
            Correction::RenameColumn { column, name } => self.rename_column(*column, name)?,
            Correction::DropColumn(column) => self.drop_column(*column)?,
            Correction::SetRetention(retention) => self.custody.retention.clone_from(retention),
        }
        if !edit.keeps_rows() {
            self.written = version;
        }
        Ok(())
    }

    fn remove_rows(&mut self, old: &[SegmentId], new: &[Arc<Segment>]) -> Result<(), Conflict> {
        let (rows_before, mut old) = (self.rows(), old.iter().collect::<HashSet<_>>());
        for segments in &mut self.shards {
            if segments.iter().any(|segment| old.contains(&segment.id)) {
                Arc::make_mut(segments).retain(|segment| !old.remove(&segment.id));
            }
        }
        require(old.is_empty(), Conflict::Replaced)?;
        self.add_segments(new)?;
        let removed = rows_before.checked_sub(self.rows());
        self.custody.unswept_rows += removed.ok_or(Conflict::Malformed("a removal added rows"))?;
        Ok(())
    }

    /// A load that looked a value up before it was retired would store a code that means nothing.
    pub(crate) fn check_codes_are_current(&self, new: &[Arc<Segment>]) -> Result<(), Conflict> {
        let is_current = |segment: &Arc<Segment>| {
            let ids = segment.layout.columns.iter();
            let ids = ids.map(|layout| self.dictionary_id(layout.column, segment.shard));
            let mut dictionaries = ids.filter_map(|id| self.dictionaries.get(&id));
            let encoded = segment.id.object.job_version;
            self.custody.calculated <= encoded && dictionaries.all(|it| it.retired <= encoded)
        };
        require(new.iter().all(is_current), Conflict::Retired)
    }

    fn rename_column(&mut self, id: ColumnId, name: &str) -> Result<(), Conflict> {
        let free = self.column_named(name).is_none_or(|column| column.id == id);
        require(free, Conflict::ColumnExists(name.into()))?;
        let column = self.columns.iter_mut().find(|column| column.id == id);
        let former = std::mem::replace(&mut column.ok_or(Conflict::ColumnGone)?.name, name.into());
        let calculations = self.custody.calculations.iter_mut();
        calculations.filter(|it| it.column == former).for_each(|it| it.column = name.into());
        let reading = &mut Arc::make_mut(&mut self.loads).reading;
        let former_type = reading.remove(&widened_from(&former));
        reading.extend(former_type.map(|it| (widened_from(name), it)));
        Ok(())
    }

    fn drop_column(&mut self, id: ColumnId) -> Result<(), Conflict> {
        require(id != self.key && Some(id) != self.time, Conflict::Malformed("a needed column"))?;
        let place = self.columns.iter().position(|column| column.id == id);
        let column = self.columns.remove(place.ok_or(Conflict::ColumnGone)?);
        Arc::make_mut(&mut self.loads).reading.remove(&widened_from(&column.name));
        self.custody.calculations.retain(|calculation| calculation.column != column.name);
        self.dictionaries.retain(|dictionary, _| dictionary.column != id);
        // With no layout naming its bytes, garbage collection sees them as waste.
        for segment in self.shards.iter_mut().flat_map(Arc::make_mut) {
            if segment.layout.column(id).is_some() {
                Arc::make_mut(segment).layout.columns.retain(|layout| layout.column != id);
            }
        }
        Ok(())
    }
}

/// The key in a table's `reading` of the type that a column had at first.
pub fn widened_from(column: &str) -> String {
    format!("widened_from:{column}")
}
