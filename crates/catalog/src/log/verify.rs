//! Checking everything that a store needs.

use std::collections::BTreeMap;

use bytes::Bytes;
use headcount_segment::{Column, KeySet};

use super::{Commit, Log, record::Series};
use crate::{CatalogError, Extent, ObjectId, Snapshot, Store, Table};

/// How much of an object is in memory at once.
const BYTES_AT_ONCE: u64 = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub objects: u64,
    pub bytes: u64,
    /// One for each object that is damaged or missing.
    pub problems: Vec<String>,
}

#[derive(Clone, Copy)]
enum Content {
    /// A segment's column or a dictionary chunk, of this length.
    Column(u32),
    KeySet,
    Other,
}

impl Log {
    /// Reads the records that lead to `snapshot`, and reads and decodes all that it names.
    /// The caller keeps the floor at or below it.
    pub async fn verify(&self, snapshot: &Snapshot) -> Result<Verdict, CatalogError> {
        let mut verdict = Verdict::default();
        self.verify_records(snapshot, &mut verdict).await?;
        for table in snapshot.all_tables() {
            for pieces in contents(table).into_values() {
                verdict.bytes += pieces.iter().map(|it| u64::from(it.0.span.len)).sum::<u64>();
                let owner = format!("table {}", table.name);
                verdict.note(&owner, self.store.verify(pieces).await)?;
            }
        }
        Ok(verdict)
    }

    async fn verify_records(
        &self,
        snapshot: &Snapshot,
        verdict: &mut Verdict,
    ) -> Result<(), CatalogError> {
        let (store, floor) = (&self.store, self.read_floor().await?);
        let mut checkpoints = Series::Checkpoints.list(store).await?;
        checkpoints.retain(|version| *version > floor);
        checkpoints.extend((floor.0 > 0).then_some(floor));
        let checkpoints = checkpoints.into_iter().map(|version| (Series::Checkpoints, version));
        let versions = (floor.0 + 1..=snapshot.version.0).map(crate::Version);
        for (series, version) in checkpoints.chain(versions.map(|it| (Series::Versions, it))) {
            let read = match series {
                Series::Versions => series.read::<Commit>(store, version).await.map(drop),
                _ => series.read::<Snapshot>(store, version).await.map(drop),
            };
            // It may have been collected meanwhile.
            if read.is_ok() || self.read_floor().await? <= version {
                verdict.note("the log", read)?;
            }
        }
        Ok(())
    }
}

impl Verdict {
    /// Storage that does not answer says nothing about the object, so that is an error.
    fn note(&mut self, owner: &str, outcome: Result<(), CatalogError>) -> Result<(), CatalogError> {
        self.objects += 1;
        match outcome {
            Err(problem @ (CatalogError::Damaged { .. } | CatalogError::Missing { .. })) => {
                self.problems.push(format!("{owner}: {problem}"));
                Ok(())
            }
            other => other,
        }
    }
}

impl Store {
    async fn verify(&self, mut pieces: Vec<(Extent, Content)>) -> Result<(), CatalogError> {
        pieces.sort_by_key(|(extent, _)| extent.span.offset);
        let part = |(extent, _): &(Extent, Content)| extent.span.offset / BYTES_AT_ONCE;
        for pieces in pieces.chunk_by(|left, right| part(left) == part(right)) {
            let (extents, contents): (Vec<_>, Vec<_>) = pieces.iter().copied().unzip();
            let read = self.read(&extents).await?;
            let decode_all = move |store: &Store| {
                let decoded = read.iter().zip(contents).try_for_each(decode);
                decoded.map_err(|error| store.damaged(extents[0].object.path(), error))
            };
            self.blocking(decode_all).await?;
        }
        Ok(())
    }
}

fn decode((bytes, content): (&Bytes, Content)) -> Result<(), headcount_segment::FormatError> {
    match content {
        Content::Column(len) => Column::read(bytes, len as usize).map(drop),
        Content::KeySet => KeySet::read(bytes).map(drop),
        Content::Other => Ok(()),
    }
}

fn contents(table: &Table) -> BTreeMap<ObjectId, Vec<(Extent, Content)>> {
    let mut known: std::collections::HashMap<_, _> =
        table.extents().map(|extent| (extent, Content::Other)).collect();
    for chunk in table.dictionaries.values().flat_map(|dictionary| &dictionary.chunks) {
        known.insert(chunk.extent, Content::Column(chunk.len));
    }
    for segment in table.segments() {
        let (layout, extent) = (&segment.layout, |span| Extent { object: segment.id.object, span });
        let columns = layout.columns.iter();
        known.extend(columns.map(|column| (extent(column.span), Content::Column(layout.rows))));
        known.extend(layout.key_set.map(|span| (extent(span), Content::KeySet)));
    }
    let mut objects = BTreeMap::<_, Vec<_>>::new();
    known.into_iter().for_each(|piece| objects.entry(piece.0.object).or_default().push(piece));
    objects
}
