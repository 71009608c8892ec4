//! The stored rows of a window.

use std::{rc::Rc, sync::Arc};

use headcount_segment::{ColumnId, Physical, Storage};

use super::{Producer, Sink};
use crate::{
    Progress, Result, TableColumn,
    context::Context,
    expr::{Domain, Filter, Input},
    rows::{Origin, Rows},
    stored::{Segment, StoredShard},
};

pub(super) struct TableSource<'a> {
    context: &'a Context<'a>,
    columns: Arc<[TableColumn]>,
    /// The shard being scanned, and the row of each segment at which the next window starts.
    open: Option<(StoredShard<'a>, Vec<usize>)>,
}

impl<'a> TableSource<'a> {
    pub fn new(context: &'a Context<'a>, columns: &[ColumnId]) -> Result<(Self, Vec<Input<'a>>)> {
        let ids = std::iter::once(context.table.key()).chain(columns.iter().copied());
        let columns: Arc<[_]> = ids.map(|id| context.table.column(id)).collect::<Result<_>>()?;
        let input = |TableColumn { id, data_type, storage }: &TableColumn| match storage {
            Storage::Dictionary => Input::Ids(Rc::new(Domain::codes(context, data_type, *id))),
            Storage::Plain if Physical::is_integer(data_type) => {
                Input::Integers(*id, data_type.clone())
            }
            Storage::Plain => Input::Values(data_type.clone()),
        };
        let inputs = columns.iter().map(input).collect();
        Ok((Self { context, columns, open: None }, inputs))
    }

    fn open(&self, shard: u32, filter: &Filter, null_keys: bool) -> (StoredShard<'a>, usize) {
        StoredShard::open(self.context.table, shard, &self.columns, |segment| {
            let rows = Rows::new(Origin::Segment(segment), 0..segment.len());
            (!null_keys || segment.nulls(0) > 0) && filter.verdict(&rows) != Some(false)
        })
    }
}

impl Producer for TableSource<'_> {
    fn produce(&mut self, filter: &mut Filter, sink: Sink) -> Result<()> {
        let (context, window) = (self.context, self.context.window.get());
        if window.spans_shards {
            for shard in 0..context.table.shard_count() {
                for segment in self.open(shard, filter, true).0.segments() {
                    read(context, segment, 0..segment.nulls(0), filter, sink)?;
                }
            }
            return Ok(());
        }
        if self.open.as_ref().is_none_or(|(open, _)| open.shard != window.shard) {
            let (shard, skipped) = self.open(window.shard, filter, false);
            let next_rows: Vec<_> = shard.segments().map(|segment| segment.nulls(0)).collect();
            let (segments_read, segments_skipped) = (next_rows.len() as u64, skipped as u64);
            context.record(Progress { segments_read, segments_skipped, ..Progress::default() });
            self.open = Some((shard, next_rows));
        }
        let Some((shard, next_rows)) = &mut self.open else { return Ok(()) };
        for (segment, next_row) in shard.segments().zip(next_rows) {
            let span = if window.is_null_key() {
                0..segment.nulls(0)
            } else {
                let end = segment.rows_below(window.end)?;
                std::mem::replace(next_row, end)..end
            };
            read(context, segment, span, filter, sink)?;
        }
        Ok(())
    }
}

fn read(
    context: &Context,
    segment: Segment,
    span: std::ops::Range<usize>,
    filter: &mut Filter,
    sink: Sink,
) -> Result<()> {
    context.host.pause()?;
    let mut progress = Progress { rows_read: span.len() as u64, ..Progress::default() };
    filter.run(&Rows::whole_window(segment, span), |rows, _| {
        progress.rows_kept += rows.len() as u64;
        sink(rows)
    })?;
    context.record(progress);
    Ok(())
}
