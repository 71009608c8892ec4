//! Reading checksummed byte ranges.

use std::{fs::File, io, ops::Range, os::unix::fs::FileExt, path::Path};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::Store;
use crate::{CatalogError, Extent, ObjectId};

/// Reading this much that nobody wants is cheaper than another request.
const MAX_GAP_BYTES: u64 = 128 << 10;
const MAX_RUN_BYTES: u64 = 4 << 20;
const CONCURRENT_RUNS: usize = 16;

/// Neighbouring extents of one object, each with its place in the request.
struct Run {
    object: ObjectId,
    range: Range<u64>,
    extents: Vec<(usize, Extent)>,
}

type Placed = Vec<(usize, Bytes)>;

impl Store {
    /// The bytes of each extent, checked, and each in an allocation of its own.
    pub async fn read(&self, extents: &[Extent]) -> Result<Vec<Bytes>, CatalogError> {
        let mut results = vec![Bytes::new(); extents.len()];
        let wanted = extents.iter().copied().enumerate().filter(|(_, it)| it.span.len > 0);
        let mut reads = stream::iter(runs(wanted.collect()))
            .map(|run| self.read_run(run))
            .buffer_unordered(CONCURRENT_RUNS);
        while let Some(placed) = reads.try_next().await? {
            placed.into_iter().for_each(|(place, bytes)| results[place] = bytes);
        }
        Ok(results)
    }

    /// As [`Self::read`], for bytes that will soon be replaced, and are not worth a place on disk.
    pub async fn read_short_lived(&self, extents: &[Extent]) -> Result<Vec<Bytes>, CatalogError> {
        Self { cache: None, ..self.clone() }.read(extents).await
    }

    async fn read_run(&self, run: Run) -> Result<Placed, CatalogError> {
        if let Some(folder) = self.folder.clone() {
            return self.blocking(move |store| store.read_file(&folder, &run)).await;
        }
        let Some(cache) = self.cache.clone() else { return self.fetch(run).await };
        let (mut placed, absent) = self.blocking(move |_| cache.get_all(run.extents)).await;
        for run in runs(absent) {
            placed.extend(self.fetch(run).await?);
        }
        Ok(placed)
    }

    fn read_file(&self, folder: &Path, run: &Run) -> Result<Placed, CatalogError> {
        let path = run.object.path();
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => self.missing(&path),
            io::ErrorKind::UnexpectedEof => self.damaged(&path, "it is cut short"),
            _ => self.failure("read", &path, &cause),
        };
        let file = File::open(folder.join(path.as_ref())).map_err(failed)?;
        let read = |&(place, extent): &(usize, Extent)| {
            let mut bytes = vec![0; extent.span.len as usize];
            file.read_exact_at(&mut bytes, extent.span.offset).map_err(failed)?;
            self.check(&extent, &bytes)?;
            Ok((place, bytes.into()))
        };
        run.extents.iter().map(read).collect()
    }

    async fn fetch(&self, run: Run) -> Result<Placed, CatalogError> {
        let path = run.object.path();
        let fetched = match self.objects.get_range(&path, run.range.clone()).await {
            Ok(fetched) => fetched,
            Err(object_store::Error::NotFound { .. }) => return Err(self.missing(path)),
            Err(cause) => return Err(self.failure("read", path, &cause)),
        };
        self.blocking(move |store| {
            let cut = |(place, extent): (usize, Extent)| {
                let start = (extent.span.offset - run.range.start) as usize;
                let bytes = fetched.get(start..start + extent.span.len as usize);
                let bytes = bytes.ok_or_else(|| store.damaged(&path, "it is cut short"))?;
                store.check(&extent, bytes)?;
                if let Some(cache) = &store.cache {
                    cache.put(&extent, bytes);
                }
                Ok((place, Bytes::copy_from_slice(bytes)))
            };
            run.extents.into_iter().map(cut).collect()
        })
        .await
    }

    fn check(&self, extent: &Extent, bytes: &[u8]) -> Result<(), CatalogError> {
        if extent.span.holds(bytes) {
            return Ok(());
        }
        let reason = format!("bytes {:?} fail their checksum", extent.span.range());
        Err(self.damaged(extent.object.path(), reason))
    }

    /// Runs `work` off the async threads.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> T + Send + 'static,
    ) -> T {
        let store = self.clone();
        match tokio::task::spawn_blocking(move || work(&store)).await {
            Ok(result) => result,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }
}

fn runs(mut extents: Vec<(usize, Extent)>) -> Vec<Run> {
    extents.sort_unstable_by_key(|(_, extent)| (extent.object, extent.span.offset));
    let mut runs: Vec<Run> = Vec::new();
    for (place, extent) in extents {
        let range = extent.span.range();
        match runs.last_mut() {
            Some(run)
                if run.object == extent.object
                    && range.start <= run.range.end + MAX_GAP_BYTES
                    && range.end - run.range.start <= MAX_RUN_BYTES =>
            {
                run.range.end = run.range.end.max(range.end);
                run.extents.push((place, extent));
            }
            _ => runs.push(Run { object: extent.object, range, extents: vec![(place, extent)] }),
        }
    }
    runs
}
