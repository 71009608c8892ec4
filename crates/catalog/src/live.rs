//! What a table keeps for streams and materialized views, and how to tell what is new in it.

use std::{collections::BTreeMap, sync::Arc};

use headcount_segment::ColumnId;
use serde::{Deserialize, Serialize};

use crate::{
    CatalogError, Conflict, DataEdit, Edit, Extent, Log, Snapshot, Table, TableEdit, Version,
    edit::require, same_name,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Live {
    /// The last version that did more to the table than add to it.
    pub rewritten: Version,
    /// By the ID that each gave itself.
    pub producers: Arc<BTreeMap<String, Producer>>,
    pub views: Vec<Arc<MaterializedView>>,
}

/// How far a stream of appends has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Producer {
    pub sequence: u64,
    /// When it last wrote, in seconds since 1970.
    pub seen: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MaterializedView {
    pub name: String,
    /// Its `SELECT`.
    pub sql: String,
    /// The columns that it reads.
    pub columns: Vec<ColumnId>,
    /// `None` until it has been filled, and again once the table has been rewritten.
    pub stored: Option<StoredView>,
}

/// A view's merged groups over all the rows of one version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredView {
    pub version: Version,
    /// One for each grouping in the view's query.
    pub groupings: Vec<StoredGrouping>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredGrouping {
    /// A hash of the fragment that made it.
    pub fingerprint: u128,
    pub groups: u64,
    /// Each is an Arrow IPC stream of some of the groups.
    pub pieces: Vec<Extent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LiveEdit {
    /// Valid only while the producer's sequence number is `from`.
    AdvanceProducer {
        name: String,
        from: Option<u64>,
        to: Producer,
    },
    CreateView(Arc<MaterializedView>),
    DropView(String),
    /// Valid only if the table has not been rewritten since the version that it holds.
    StoreView {
        name: String,
        stored: StoredView,
    },
}

impl Producer {
    /// A producer that has been silent for this long is forgotten.
    pub const LIFETIME_SECONDS: u64 = 7 * 24 * 60 * 60;
}

impl StoredView {
    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        self.groupings.iter().flat_map(|grouping| grouping.pieces.iter().copied())
    }
}

impl Edit {
    /// Whether all that was there before it, rows and names, is still there and the same.
    pub fn only_adds(&self) -> bool {
        match self {
            Self::CreateTable(_) | Self::RevealTable(_) | Self::RaiseFloor(_) => true,
            Self::Table(_, TableEdit::Live(LiveEdit::DropView(_))) => false,
            Self::Amend(crate::Amendment::Derive { .. }) => true,
            Self::Table(_, edit) => edit.keeps_rows(),
            _ => false,
        }
    }
}

impl TableEdit {
    /// Edits that are not listed here make every view and subscription of the table start again.
    fn keeps_rows(&self) -> bool {
        if let Self::Correct(correction) = self {
            return correction.keeps_rows();
        }
        matches!(
            self,
            Self::Data(
                DataEdit::ChooseStorage { .. }
                    | DataEdit::AddValues { .. }
                    | DataEdit::MergeValues { .. }
                    | DataEdit::AddSegments(_)
                    | DataEdit::MergeSegments { .. }
            ) | Self::AddColumn(_)
                | Self::AbandonColumn(_)
                | Self::RevealColumns(_)
                | Self::Remember { .. }
                | Self::KeepReceipt(_)
                | Self::Live(_)
        )
    }
}

impl Live {
    /// Keeps the views true through `edit`, of a table that was last `written` before it.
    pub(crate) fn before(&mut self, edit: &TableEdit, written: Version, version: Version) {
        let keeps_rows = edit.keeps_rows();
        if !keeps_rows {
            self.rewritten = version;
        }
        let previous = Version(version.0 - 1);
        for view in &mut self.views {
            let Some(stored) = &view.stored else { continue };
            if !keeps_rows {
                Arc::make_mut(view).stored = None;
            } else if (written..previous).contains(&stored.version) {
                // The commits since it was stored added no rows, and may have been collected.
                Arc::make_mut(view).stored.iter_mut().for_each(|it| it.version = previous);
            }
        }
    }

    pub(crate) fn apply(&mut self, edit: &LiveEdit) -> Result<(), Conflict> {
        let place = |name| self.views.iter().position(|view| same_name(&view.name, name));
        match edit {
            LiveEdit::AdvanceProducer { name, from, to } => {
                let producers = Arc::make_mut(&mut self.producers);
                let before = producers.insert(name.clone(), *to).map(|it| it.sequence);
                require(before == *from, Conflict::TokenUsed(name.clone()))?;
                if before.is_none() {
                    producers.retain(|_, it| it.seen + Producer::LIFETIME_SECONDS >= to.seen);
                }
            }
            LiveEdit::CreateView(view) => self.views.push(view.clone()),
            LiveEdit::DropView(name) => {
                self.views.remove(place(name).ok_or(Conflict::TableGone)?);
            }
            LiveEdit::StoreView { name, stored } => {
                let place = place(name).ok_or(Conflict::TableGone)?;
                require(self.rewritten <= stored.version, Conflict::Replaced)?;
                Arc::make_mut(&mut self.views[place]).stored = Some(stored.clone());
            }
        }
        Ok(())
    }

    pub fn stored_views(&self) -> impl Iterator<Item = &StoredView> {
        self.views.iter().filter_map(|view| view.stored.as_ref())
    }
}

impl Table {
    /// The edits that give its producers and views to `heir`, which takes its place.
    pub fn inheritance(&self, heir: &Self) -> impl Iterator<Item = TableEdit> {
        let producers = self.live.producers.iter().map(|(name, producer)| {
            LiveEdit::AdvanceProducer { name: name.clone(), from: None, to: *producer }
        });
        let views = self.live.views.iter().map(|view| {
            let names = view.columns.iter().filter_map(|id| Some(&self.column(*id)?.name));
            let columns = names.filter_map(|name| heir.columns.iter().find(|it| it.name == *name));
            let columns = columns.map(|column| column.id).collect();
            let view = MaterializedView { columns, stored: None, ..(**view).clone() };
            LiveEdit::CreateView(Arc::new(view))
        });
        producers.chain(views).map(TableEdit::Live)
    }
}

impl Snapshot {
    /// Every materialized view, with its table.
    pub fn materialized_views(
        &self,
    ) -> impl Iterator<Item = (&Arc<Table>, &Arc<MaterializedView>)> {
        self.tables().flat_map(|table| table.live.views.iter().map(move |view| (table, view)))
    }

    pub fn materialized_view(&self, name: &str) -> Option<(&Arc<Table>, &Arc<MaterializedView>)> {
        self.materialized_views().find(|(_, view)| same_name(&view.name, name))
    }
}

impl Log {
    /// `table`, which is of version `through`, with only the rows that came after `after`.
    /// They are in the segments that first held them, whatever compaction has done since.
    pub async fn added(
        &self,
        table: &Table,
        after: Version,
        through: Version,
    ) -> Result<Table, CatalogError> {
        require(table.live.rewritten <= after, Conflict::Replaced)?;
        let mut added = Vec::new();
        for commit in self.commits(after, through).await? {
            for edit in &commit.edits {
                if let Edit::Table(id, TableEdit::Data(DataEdit::AddSegments(segments))) = edit
                    && *id == table.id
                {
                    added.extend_from_slice(segments);
                }
            }
        }
        Ok(table.with_segments(added))
    }
}
