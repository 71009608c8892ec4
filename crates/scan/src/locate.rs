//! Finds where the rows that a condition matches are stored.

use std::{cell::Cell, collections::BTreeMap, ops::Range};

use crate::{
    Binder, Host, Result, ScanError, Select, TableReader,
    context::{Context, Window},
    relation::Relation,
    rows::Origin,
};

/// For each segment with a match, by its place in its shard: the matching rows, in order.
pub type Matches = BTreeMap<usize, Vec<Range<u32>>>;

/// Calls `each` with every shard and its matches. `select` must read the table directly.
/// A segment whose layout decides the condition is not read.
pub fn locate(
    select: &Select,
    table: &dyn TableReader,
    binder: &dyn Binder,
    host: &dyn Host,
    mut each: impl FnMut(u32, Matches),
) -> Result<()> {
    let context =
        Context { table, binder, host, window: Cell::default(), progress: Cell::default() };
    let mut relation = Relation::new(&context, select)?;
    for shard in (0..table.shard_count()).filter(|shard| !table.segments(*shard).is_empty()) {
        let mut matches = Matches::new();
        let end_of_keys = (table.last_code(table.key(), shard) + 1).next_multiple_of(64);
        for (start, end) in [(0, 1), (1, end_of_keys)] {
            context.window.set(Window { shard, start, end, spans_shards: false });
            relation.produce(&mut |rows| {
                let Origin::Segment(segment) = rows.origin else {
                    return Err(ScanError::InvalidPlan("only stored rows have a place"));
                };
                let runs = matches.entry(segment.place()).or_default();
                rows.for_each_run(|run| match runs.last_mut() {
                    Some(last) if last.end == run.start => last.end = run.end,
                    _ => runs.push(run),
                });
                Ok(())
            })?;
        }
        each(shard, matches);
    }
    Ok(())
}
