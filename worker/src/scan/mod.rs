//! Runs a fragment over shards, and streams the results to the coordinator.

mod merge;
mod reader;
mod thread;

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_stream::try_stream;
use futures::Stream;
use headcount_catalog::Version;
use headcount_metrics::METRICS;
use headcount_plan::Fragment;
use headcount_proto::{
    internal::{Covered, ScanRequest, ScanResponse, scan_response::Part},
    ipc::PageWriter,
};
use headcount_scan::Progress;
use tokio::{sync::mpsc, task::JoinSet};

pub(crate) use self::reader::Reader;
use self::{
    merge::Merger,
    thread::{Made, Work},
};
use crate::{
    error::{Result, WorkerError},
    service::Shared,
};

/// Fewer rows than this are not worth another thread.
const ROWS_PER_THREAD: usize = 1 << 18;

/// Dropping the stream stops the scan.
pub(crate) fn scan(
    shared: Arc<Shared>,
    request: ScanRequest,
) -> impl Stream<Item = Result<ScanResponse>> {
    try_stream! {
        let query_id = request.query_id.clone();
        let work = Arc::new(prepare(shared, request).await?);
        let _stop = work.job.cancelled.clone().drop_guard();
        let (sender, mut made) = mpsc::channel(2);
        let mut threads = JoinSet::new();
        for sender in std::iter::repeat_n(sender, work.threads) {
            let work = work.clone();
            threads.spawn_blocking(move || thread::run(&work, &sender));
        }

        let (mut pages, mut merger, mut progress) = (Pages(None), Merger::new(&work), Progress::default());
        loop {
            // A failure is taken as soon as it comes, and the other threads are then stopped.
            let next = tokio::select! {
                biased;
                Some(ended) = threads.join_next() => Err(ended),
                Some(made) = made.recv() => Ok(made),
                else => break,
            };
            let replies = match next {
                Err(ended) => {
                    progress += ended??;
                    continue;
                }
                Ok(Made::Partials(batch)) => pages.write(&merger.add(batch).await?)?,
                Ok(Made::Rows { shard, rows }) => {
                    let covered = Covered { shards: vec![shard], ..Covered::default() };
                    [pages.write(&[rows])?, vec![Part::Covered(covered)]].concat()
                }
            };
            for part in replies {
                yield ScanResponse { part: Some(part) };
            }
        }
        for part in pages.write(&merger.finish().await?)? {
            yield ScanResponse { part: Some(part) };
        }

        let Progress { rows_read, rows_kept, segments_read, segments_skipped } = progress;
        METRICS.rows_read.inc_by(rows_read);
        tracing::debug!(query_id, shards = work.shards.len(), rows_read, "scanned");
        let shards = work.shards.clone();
        let covered = Covered { shards, complete: true, rows_read, rows_kept, segments_read, segments_skipped };
        yield ScanResponse { part: Some(Part::Covered(covered)) };
    }
}

async fn prepare(shared: Arc<Shared>, request: ScanRequest) -> Result<Work> {
    let fragment = Fragment::from_bytes(&request.fragment)?;
    let mut table = shared.table(fragment.table, request.version).await?;
    shared.indexes.tidy(&table, &shared.cache);
    if let Some(segments) = &request.segments {
        table = Arc::new(table.with_segments(postcard::from_bytes::<Vec<_>>(segments)?));
    }
    let shards = request.shards.iter().map(|&shard| table.shards.get(shard as usize));
    let shards =
        shards.collect::<Option<Vec<_>>>().ok_or(WorkerError::Protocol("no such shard"))?;
    let rows = shards.iter().flat_map(|shard| shard.iter()).map(|s| s.layout.rows as usize).sum();
    Ok(Work {
        snapshot: shared.log.at(Version(request.version)).await?,
        job: shared.cores.job(),
        session: shared.sessions.get(&fragment.timezone),
        threads: shared.cores.count().min(shards.len()).min(rows / ROWS_PER_THREAD).max(1),
        is_part: request.segments.is_some(),
        shards: request.shards,
        next_shard: 0.into(),
        shared,
        table,
        fragment,
        rows,
    })
}

/// The reply's Arrow stream, which starts with its first batch.
struct Pages(Option<PageWriter>);

impl Pages {
    fn write(&mut self, batches: &[RecordBatch]) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for batch in batches {
            let writer = match &mut self.0 {
                Some(writer) => writer,
                none => none.insert(PageWriter::new(batch.schema_ref())?),
            };
            parts.extend(writer.write(batch)?.into_iter().map(Part::Arrow));
        }
        Ok(parts)
    }
}
