//! One thread of a scan, which takes shards until none is left.

use std::{
    cell::LazyCell,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use arrow::{array::RecordBatch, compute::concat_batches};
use headcount_catalog::{Snapshot, Table, TableId};
use headcount_plan::{Fragment, Session, SqlBinder};
use headcount_scan::{
    Dimension, Host, IdMap, Lookup, Plan, Progress, Projection, Result, ScanError, Scanner,
    with_scanner,
};
use tokio::sync::mpsc::{Sender, error::TrySendError};

use super::reader::Reader;
use crate::{
    cores::{Core, Job},
    error::{WorkerError, through_kernel},
    memory::Hold,
    segments::is_small,
    service::Shared,
};

/// Rows are sent once this many have gathered.
const ROWS_PER_REPLY: usize = 1 << 13;

/// What the threads of one scan share.
pub(super) struct Work {
    pub shared: Arc<Shared>,
    pub job: Arc<Job>,
    pub snapshot: Arc<Snapshot>,
    pub table: Arc<Table>,
    pub session: Arc<Session>,
    pub fragment: Fragment,
    /// Whether `table` has only some of its segments, as a rule the newest.
    pub is_part: bool,
    pub shards: Vec<u32>,
    pub next_shard: AtomicUsize,
    pub threads: usize,
    pub rows: usize,
}

pub(super) enum Made {
    Partials(RecordBatch),
    Rows { shard: u32, rows: RecordBatch },
}

struct Thread<'a> {
    work: &'a Work,
    core: Core<'a>,
    memory: Hold<'a>,
    out: &'a Sender<Made>,
}

impl Host for Thread<'_> {
    fn pause(&self) -> Result<()> {
        self.core.pause()
    }

    fn may_hold(&self, bytes: usize) -> bool {
        self.memory.set(bytes)
    }

    fn budget(&self) -> usize {
        self.memory.budget
    }

    fn expected_rows(&self) -> usize {
        self.work.rows / self.work.threads
    }

    /// It is kept for as long as its tables stay as they are, as an index on them would be.
    fn dimension(&self, rows: &Projection, lookup: &Lookup) -> Result<Arc<Dimension>> {
        let table = |id| {
            self.work
                .snapshot
                .table(TableId(id))
                .ok_or_else(|| through_kernel(WorkerError::TableGone))
        };
        let tables = rows.select.source.lookup_tables().into_iter().chain([lookup.table]);
        // Compaction changes the order of its rows, which has to be the same on every worker.
        let segments = |table: &Table| table.segments().map(|it| it.id).collect::<Vec<_>>();
        let versions = tables.map(|id| table(id).map(|it| (id, it.written, segments(it))));
        let versions = versions.collect::<Result<Vec<_>>>()?;
        let recipe =
            postcard::to_stdvec(&(rows, lookup.distinct, &self.work.fragment.timezone, versions));
        self.work.shared.cache.derived(recipe.map_err(through_kernel)?, || {
            self.reading(table(lookup.table)?, |reader, binder| {
                Dimension::read(rows, lookup.distinct, reader, binder, self)
            })
        })
    }

    fn id_map(&self, recipe: &[u64], make: &dyn Fn() -> Result<IdMap>) -> Result<Arc<IdMap>> {
        self.work.shared.cache.derived(postcard::to_stdvec(recipe).map_err(through_kernel)?, make)
    }
}

/// Blocks until the shards are done.
pub(super) fn run(work: &Work, out: &Sender<Made>) -> Result<Progress> {
    let thread =
        Thread { work, core: work.job.core(), memory: work.shared.memory.hold(work.threads), out };
    if work.is_part {
        let shards = work.shards.iter().flat_map(|&shard| work.table.shards[shard as usize].iter());
        let small: Vec<_> = shards.map(AsRef::as_ref).filter(|it| is_small(it)).collect();
        work.shared.cache.prefetch(&small).map_err(through_kernel)?;
    }
    thread.reading(&work.table, |reader, binder| {
        with_scanner(&work.fragment.plan, reader, binder, &thread, |scanner| thread.scan(scanner))
    })
}

impl Thread<'_> {
    fn reading<T>(&self, table: &Table, work: impl FnOnce(&Reader, &SqlBinder) -> T) -> T {
        let reader = Reader { table, cache: &self.work.shared.cache };
        let earliest = LazyCell::new(|| reader.earliest_time());
        work(&reader, &SqlBinder { session: &self.work.session, earliest: &|| *earliest })
    }

    fn scan(&self, scanner: &mut Scanner) -> Result<Progress> {
        let mut partials = |batch| self.send(Made::Partials(batch));
        while let Some(&shard) = self.work.shards.get(self.work.next_shard.fetch_add(1, Relaxed)) {
            match self.work.fragment.plan {
                Plan::Partials(_) => scanner.scan(shard, &mut partials)?,
                Plan::Rows(_) => self.scan_rows(scanner, shard)?,
            }
        }
        scanner.finish(&mut partials)?;
        Ok(scanner.progress())
    }

    fn scan_rows(&self, scanner: &mut Scanner, shard: u32) -> Result<()> {
        let send = |batches: Vec<RecordBatch>| {
            let Some(first) = batches.first() else { return Ok(()) };
            self.send(Made::Rows { shard, rows: concat_batches(first.schema_ref(), &batches)? })
        };
        let (mut gathered, mut rows) = (Vec::new(), 0);
        scanner.scan(shard, &mut |batch| {
            rows += batch.num_rows();
            gathered.push(batch);
            if rows >= ROWS_PER_REPLY {
                rows = 0;
                send(std::mem::take(&mut gathered))?;
            }
            Ok(())
        })?;
        send(gathered)
    }

    fn send(&self, made: Made) -> Result<()> {
        match self.out.try_send(made) {
            Ok(()) => Ok(()),
            Err(TrySendError::Closed(_)) => Err(ScanError::Cancelled),
            Err(TrySendError::Full(made)) => {
                self.core.idle(|| self.out.blocking_send(made)).map_err(|_| ScanError::Cancelled)
            }
        }
    }
}
