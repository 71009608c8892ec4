//! Deleting what no version from the floor on needs.

use std::{
    collections::{HashMap, HashSet},
    fs,
    time::Duration,
};

use bytes::Bytes;

use super::{Log, record::Series};
use crate::{
    CatalogError, Edit, ObjectId, Store, Version,
    store::{DATA, PROBES},
};

/// A probe or a half-written file this old belongs to a process that died.
const LITTER_AGE: Duration = Duration::from_secs(15 * 60);

/// Bytes of an object that may be dead: this share of it, or this many.
const WASTE_PERCENT: u64 = 20;
const WASTE_BYTES: u64 = 64 << 10;

/// What one collection deleted, the log's own objects aside.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Collected {
    pub objects: u64,
    pub bytes: u64,
    /// Objects that had to stay for the sake of a part of them, and are worth emptying.
    pub sparse: HashSet<ObjectId>,
}

impl Log {
    /// Deletes what lies below the floor that [`Edit::RaiseFloor`] has committed.
    pub async fn collect_garbage(&self) -> Result<Collected, CatalogError> {
        let head = self.head();
        let floor = head.floor;
        if floor == Version::default() {
            return Ok(Collected::default());
        }
        // No commit after `head` can name an object of a job that began below its floor, so these
        // are all of them that any readable version will ever need.
        let oldest = self.at(floor).await?;
        let tables = oldest.all_tables();
        let mut needed: HashSet<_> =
            tables.flat_map(|it| it.extents()).map(|it| it.object).collect();
        for commit in self.commits(floor, head.version).await? {
            needed.extend(commit.edits.iter().flat_map(Edit::new_objects));
        }

        // Readers must have somewhere to start, and must know to distrust what is below it,
        // before anything goes.
        self.checkpoint(oldest).await?;
        self.store.overwrite(&Series::Floors.path(floor), Bytes::new()).await?;

        let mut live_bytes = HashMap::<_, u64>::new();
        for extent in head.tables().flat_map(|table| table.extents()) {
            *live_bytes.entry(extent.object).or_default() += u64::from(extent.span.len);
        }
        let (mut collected, mut paths) = (Collected::default(), Vec::new());
        for object in self.store.list(DATA).await? {
            let id = object.location.filename().and_then(ObjectId::from_name);
            let Some(id) = id.filter(|id| id.job_version < floor) else { continue };
            let waste = live_bytes.get(&id).map_or(0, |live| object.size.saturating_sub(*live));
            if !needed.contains(&id) {
                collected.objects += 1;
                collected.bytes += object.size;
                paths.push(object.location);
            } else if waste > WASTE_BYTES.max(object.size / 100 * WASTE_PERCENT) {
                collected.sparse.insert(id);
            }
        }
        for series in Series::ALL {
            let mut old = series.list(&self.store).await?;
            old.retain(|version| *version < floor);
            if let Series::Floors = series {
                // A listing that runs beside this must not miss both the old mark and the new.
                old.sort();
                old.pop();
            }
            paths.extend(old.into_iter().map(|version| series.path(version)));
        }
        let probes = self.store.list(PROBES).await?.into_iter();
        let stale = probes.filter(|probe| is_litter(probe.last_modified.into()));
        paths.extend(stale.map(|probe| probe.location));
        self.store.delete(paths).await?;
        self.store.blocking(move |store| delete_half_written_files(store, floor)).await;
        Ok(collected)
    }
}

fn is_litter(modified: std::time::SystemTime) -> bool {
    modified.elapsed().is_ok_and(|age| age > LITTER_AGE)
}

/// A folder's objects are first written as `name#1`, which listings leave out.
fn delete_half_written_files(store: &Store, floor: Version) {
    let Some(root) = store.folder() else { return };
    let folders = Series::ALL.map(Series::folder).into_iter().chain([DATA]);
    for entry in folders.flat_map(|folder| fs::read_dir(root.join(folder))).flatten().flatten() {
        let name = entry.file_name().display().to_string();
        let Some((name, _)) = name.split_once('#') else { continue };
        if ObjectId::from_name(name).is_some_and(|object| object.job_version < floor)
            || entry.metadata().and_then(|metadata| metadata.modified()).is_ok_and(is_litter)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
