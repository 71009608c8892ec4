//! A load that is encoded, for a statement that commits it together with other edits.

use std::sync::Arc;

use headcount_catalog::{DataEdit, Edit, Segment, Snapshot, TableEdit, TableId};
use headcount_proto::v1::LoadFinish;
use tonic::Status;

use super::{
    Inputs, Load,
    definition::{Target, conflict},
    load::{Received, loaded_file},
    parts::Encoded,
};
use crate::{coordinator::Coordinator, jobs::Job, leases::Lease};

/// Its values are committed, and its rows are not.
pub(crate) struct Staged {
    load: Load,
    target: Target,
    data: Vec<DataEdit>,
    finish: LoadFinish,
    _lease: Lease,
}

impl Load {
    /// The caller holds the lock on the table's name.
    pub async fn stage(
        self,
        coordinator: &Arc<Coordinator>,
        input: Inputs,
        job: &Job,
    ) -> Result<Staged, Status> {
        let Received { encoding, encoded, finish, lease, .. } =
            self.receive(coordinator, input, job).await?;
        let data = match encoded {
            Encoded::Bulk(data) => data,
            Encoded::Small(rows) if rows.is_empty() => Vec::new(),
            Encoded::Small(rows) => encoding.run(&rows).await?,
        };
        Ok(Staged { load: self, target: encoding.target, data, finish, _lease: lease })
    }
}

impl Staged {
    pub fn table(&self) -> TableId {
        self.target.table
    }

    pub fn segments(&self) -> impl Iterator<Item = Arc<Segment>> {
        let lists = self.data.iter().filter_map(|edit| match edit {
            DataEdit::AddSegments(segments) => Some(segments),
            _ => None,
        });
        lists.flatten().cloned()
    }

    pub fn rows(&self) -> u64 {
        self.segments().map(|segment| u64::from(segment.layout.rows)).sum()
    }

    /// `snapshot` with the table and columns that this load introduces visible, for planning.
    pub fn revealed_in(&self, snapshot: &Snapshot) -> Result<Snapshot, Status> {
        let columns = TableEdit::RevealColumns(self.target.columns.clone());
        let reveal = [Edit::Table(self.table(), columns), Edit::RevealTable(self.table())];
        let mut revealed = snapshot.apply(&reveal).map_err(conflict)?;
        revealed.version = snapshot.version;
        Ok(revealed)
    }

    /// The edits that add its rows, even if the table holds its files. With `files_forgotten`,
    /// they follow an edit that forgets those.
    pub fn edits(&self, snapshot: &Snapshot, files_forgotten: bool) -> Result<Vec<Edit>, Status> {
        let mut finish = self.finish.clone();
        let mut files = std::mem::take(&mut finish.files);
        let (mut edits, _) = self.load.decide(snapshot, &self.target, &self.data, &finish)?;
        if let Some(table) = snapshot.table(self.table()).filter(|_| !files_forgotten) {
            files.retain(|file| table.loads.files.iter().all(|held| held.digest != file.digest));
        }
        let (files, reading) = (files.iter().map(loaded_file).collect(), Default::default());
        edits.push(Edit::Table(self.table(), TableEdit::Remember { files, reading }));
        Ok(edits)
    }
}
