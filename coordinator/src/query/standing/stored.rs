//! A merged grouping as objects. Each holds some groups, with a column for each measure.

use bytes::Bytes;
use datafusion::{common::exec_datafusion_err, error::Result};
use headcount_catalog::{Extent, Snapshot, StoredGrouping, Table, Version};
use headcount_plan::conform;
use headcount_proto::ipc;
use headcount_segment::Span;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    OnProgress, Sets, Standing, batch_of,
    merged::Merged,
    offload,
    state::{Kept, external},
};

/// An object ends with the group that takes it past this size.
const PIECE_BYTES: usize = 16 << 20;

impl Standing {
    pub fn fingerprint(&self) -> u128 {
        xxh3_128(&self.shape.fragment)
    }

    pub async fn store(
        &self,
        snapshot: &Snapshot,
        job_version: Version,
        progress: OnProgress<'_>,
    ) -> Result<StoredGrouping> {
        let (merged, _) = self.at(snapshot, progress).await?;
        let groups = merged.groups.count() as u64;
        // All are made before any is sent, since queries that bring new rows wait for `merged`.
        let encoded = offload(merged.memory_bytes(), move || encode(&merged)).await?;
        let mut pieces = Vec::new();
        for bytes in encoded {
            let len = u32::try_from(bytes.len());
            let len =
                len.map_err(|_| exec_datafusion_err!("one group of the view is over 4 GiB"))?;
            let span = Span { offset: 0, len, checksum: crc32fast::hash(&bytes) };
            let put = self.services.log.store().put(self.shape.grouping.table, job_version, bytes);
            pieces.push(Extent { object: put.await.map_err(external)?, span });
        }
        Ok(StoredGrouping { fingerprint: self.fingerprint(), groups, pieces })
    }

    /// These groups as one of the table's views has stored them, if any has.
    pub(super) async fn load(&self, table: &Table) -> Result<Option<Kept>> {
        let fingerprint = self.fingerprint();
        let stored = table.live.stored_views().filter_map(|view| {
            Some((view.version, view.groupings.iter().find(|it| it.fingerprint == fingerprint)?))
        });
        let Some((version, stored)) = stored.max_by_key(|(version, _)| *version) else {
            return Ok(None);
        };
        let mut merged = Merged::new(&self.shape, self.services.reservation())?;
        for piece in &stored.pieces {
            let read = self.services.log.store().read(std::slice::from_ref(piece)).await;
            let (bytes, schema) = (read.map_err(external)?.remove(0), self.shape.schema.clone());
            let size = bytes.len();
            let fold = move || {
                for batch in ipc::decode(bytes)?.1 {
                    merged.fold(&conform(&batch, &schema)?)?;
                }
                Ok(merged)
            };
            merged = offload(size, fold).await?;
        }
        Ok(Some(Kept { merged, versions: (version, version) }))
    }
}

fn encode(merged: &Merged) -> Result<Vec<Bytes>> {
    let mut passed = 0;
    let piece_of = |&group: &usize| {
        let piece = passed / PIECE_BYTES;
        passed += merged.bytes_of(std::iter::once(group)) + size_of::<u64>();
        piece
    };
    let pieces = (0..merged.groups.count()).chunk_by(piece_of);
    let encoded = pieces.into_iter().map(|(_, groups)| {
        let groups = groups.collect_vec();
        let (mut columns, each) = (merged.groups.arrays(&groups)?, groups.chunks(1).collect_vec());
        for cells in &merged.measures {
            columns.push(cells.combine(&each, Sets::Whole)?);
        }
        let batch = batch_of(columns, groups.len())?;
        Ok(ipc::encode(&batch.schema(), &[batch])?)
    });
    encoded.collect()
}
