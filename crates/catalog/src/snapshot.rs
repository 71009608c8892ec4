//! All tables at one version.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Conflict, Edit, Erasures, LiveEdit, Table, TableEdit, TableId, Version, edit::require,
    same_name,
};

/// Successive snapshots share all that a commit did not touch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub version: Version,
    /// No job that began below this version can commit, and older versions may be unreadable.
    pub floor: Version,
    pub erasures: Erasures,
    pub views: Vec<Arc<crate::View>>,
    /// The store that this one is a backup of, until it is written to.
    pub backup_of: Option<uuid::Uuid>,
    tables_created: u64,
    tables: BTreeMap<TableId, Arc<Table>>,
}

impl Version {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl Snapshot {
    /// Finds pending tables too.
    pub fn table(&self, id: TableId) -> Option<&Arc<Table>> {
        self.tables.get(&id)
    }

    /// The tables that queries see.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.all_tables().filter(|table| !table.pending)
    }

    /// Pending tables too.
    pub fn all_tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables.values()
    }

    /// The visible table of that name, whatever its case.
    pub fn table_named(&self, name: &str) -> Option<&Arc<Table>> {
        self.tables().find(|table| same_name(&table.name, name))
    }

    pub fn next_table_id(&self) -> TableId {
        TableId(self.tables_created + 1)
    }

    /// The next version, if every edit fits.
    pub fn apply(&self, edits: &[Edit]) -> Result<Self, Conflict> {
        let mut next = self.clone();
        next.advance(edits)?;
        Ok(next)
    }

    /// Becomes the next version. After an error the snapshot must be thrown away.
    pub(crate) fn advance(&mut self, edits: &[Edit]) -> Result<(), Conflict> {
        self.version = self.version.next();
        edits.iter().try_for_each(|edit| self.apply_one(edit))
    }

    fn apply_one(&mut self, edit: &Edit) -> Result<(), Conflict> {
        let version = self.version;
        self.backup_of.take_if(|_| !edit.is_upkeep());
        match edit {
            Edit::Amend(amendment) => self.amend(amendment)?,
            Edit::CreateTable(table) => {
                require(table.id == self.next_table_id(), Conflict::Malformed("table ID"))?;
                if !table.pending {
                    self.require_free(&table.name)?;
                }
                self.tables_created += 1;
                self.tables.insert(table.id, table.clone());
            }
            Edit::DropTable(id) => {
                self.tables.remove(id).ok_or(Conflict::TableGone)?;
            }
            Edit::RevealTable(id) => {
                let table = self.table(*id).ok_or(Conflict::TableGone)?;
                if table.pending {
                    self.require_free(&table.name)?;
                    self.table_mut(*id)?.pending = false;
                }
            }
            Edit::Table(id, table_edit) => {
                if let TableEdit::Live(LiveEdit::CreateView(view)) = table_edit {
                    self.require_free(&view.name)?;
                }
                for object in edit.new_objects() {
                    require(object.table == *id, Conflict::Malformed("another table's object"))?;
                    require(object.job_version >= self.floor, Conflict::BelowFloor)?;
                }
                self.table_mut(*id)?.apply(table_edit, version)?;
            }
            Edit::RaiseFloor(floor) => {
                require(*floor <= version, Conflict::Malformed("a floor in the future"))?;
                self.floor = self.floor.max(*floor);
            }
        }
        Ok(())
    }

    pub(crate) fn forget_table(&mut self, id: TableId) {
        self.tables.remove(&id);
    }

    pub(crate) fn require_free(&self, name: &str) -> Result<(), Conflict> {
        require(self.view(name).is_none(), Conflict::TableExists(name.into()))?;
        require(self.materialized_view(name).is_none(), Conflict::TableExists(name.into()))?;
        require(self.table_named(name).is_none(), Conflict::TableExists(name.into()))
    }

    pub(crate) fn table_mut(&mut self, id: TableId) -> Result<&mut Table, Conflict> {
        self.tables.get_mut(&id).map(Arc::make_mut).ok_or(Conflict::TableGone)
    }
}
