//! Edits that concern more than one table, or the store as a whole.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Conflict, DataEdit, Edit, LiveEdit, Snapshot, Table, TableEdit, TableId, Version, same_name,
};

/// The stored form counts the variants, so new ones go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Amendment {
    RenameTable {
        table: TableId,
        name: String,
    },
    /// `table` has rows that were made from those of `sources`.
    Derive {
        table: TableId,
        sources: Vec<TableId>,
    },
    /// `new` is a copy of `old`, and is about to take its place.
    Succeed {
        old: TableId,
        new: TableId,
    },
    /// What this commit takes out of the table must leave every object and cache too.
    BeginErasure(TableId),
    /// That is done, for the erasures up to this version.
    EndErasures(Version),
    CreateView(Arc<View>),
    DropView(String),
}

/// A plain view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub name: String,
    /// Its `SELECT`.
    pub sql: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Erasures {
    /// Oldest first.
    pub pending: Vec<Erasure>,
    /// The last that is complete. A process that has not seen it may still have its values cached.
    pub finished: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Erasure {
    pub table: TableId,
    /// The version that removed the rows.
    pub version: Version,
}

impl Edit {
    /// Whether a server makes this edit by itself, and loses nothing if it is undone.
    pub(crate) fn is_upkeep(&self) -> bool {
        match self {
            Self::RaiseFloor(_) | Self::Amend(Amendment::EndErasures(_)) => true,
            Self::Table(_, TableEdit::Correct(correction)) => {
                use crate::Correction::{RetireValues, Swept};
                matches!(correction, RetireValues { .. } | Swept)
            }
            Self::Table(_, edit) => matches!(
                edit,
                TableEdit::Data(DataEdit::MergeValues { .. } | DataEdit::MergeSegments { .. })
                    | TableEdit::AbandonColumn(_)
                    | TableEdit::Live(LiveEdit::StoreView { .. })
            ),
            _ => false,
        }
    }
}

impl Snapshot {
    /// The tables that have rows which were made from those of `source`.
    pub fn made_from(&self, source: TableId) -> impl Iterator<Item = &Arc<Table>> {
        self.tables().filter(move |it| it.id != source && it.custody.sources.contains(&source))
    }

    /// The plain view of that name, whatever its case.
    pub fn view(&self, name: &str) -> Option<&Arc<View>> {
        self.views.iter().find(|view| same_name(&view.name, name))
    }

    pub(crate) fn amend(&mut self, amendment: &Amendment) -> Result<(), Conflict> {
        let version = self.version;
        match amendment {
            Amendment::RenameTable { table, name } => {
                if self.table_named(name).is_none_or(|named| named.id != *table) {
                    self.require_free(name)?;
                }
                let table = self.table_mut(*table)?;
                (table.name, table.written) = (name.clone(), version);
            }
            Amendment::Derive { table, sources } => {
                let live = sources.iter().filter_map(|source| self.table(*source));
                let all = live.flat_map(|it| &it.custody.sources).chain(sources);
                let all: Vec<_> = all.copied().collect();
                self.table_mut(*table)?.custody.sources.extend(all);
            }
            Amendment::Succeed { old, new } => {
                let mut custody = self.table(*old).ok_or(Conflict::TableGone)?.custody.clone();
                custody.unswept_rows = 0;
                self.table_mut(*new)?.custody = custody;
                for table in self.made_from(*old).map(|table| table.id).collect::<Vec<_>>() {
                    self.table_mut(table)?.custody.sources.insert(*new);
                }
            }
            Amendment::CreateView(view) => {
                self.require_free(&view.name)?;
                self.views.push(view.clone());
            }
            Amendment::DropView(name) => self.views.retain(|view| !same_name(&view.name, name)),
            Amendment::BeginErasure(table) => {
                self.erasures.pending.push(Erasure { table: *table, version });
            }
            Amendment::EndErasures(through) => {
                self.erasures.pending.retain(|erasure| erasure.version > *through);
                self.erasures.finished = self.erasures.finished.max(*through);
            }
        }
        Ok(())
    }
}
