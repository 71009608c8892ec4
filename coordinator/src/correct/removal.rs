//! The rows that a condition matches, found segment by segment.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use headcount_catalog::{Column, Correction, Segment, SegmentId, Snapshot, Split, Table};
use headcount_proto::internal::correct_request::Task;
use itertools::Itertools;
use tonic::Status;

use super::{
    Selection,
    calls::{Calls, Piece},
};
use crate::{
    coordinator::Coordinator,
    query::{self, Condition},
};

pub(crate) struct Removal<'a> {
    /// `None` matches every row.
    condition: Option<Condition<'a>>,
    /// The columns that the condition was planned with, some of which a load may yet reveal.
    columns: Vec<Column>,
    wants_removed: bool,
    /// Every segment that has been examined, and what becomes of those with a match.
    examined: HashMap<SegmentId, Option<Split>>,
}

impl<'a> Removal<'a> {
    pub async fn new(
        coordinator: &'a Coordinator,
        snapshot: &Arc<Snapshot>,
        selection: &Selection,
    ) -> Result<Self, Status> {
        let mut condition = None;
        if selection.condition.is_some() {
            let select = selection.matching_rows()?;
            condition = Some(coordinator.engine.condition(snapshot.clone(), select).await?);
        }
        let columns = query::find_table(snapshot, &selection.table)?.columns.clone();
        Ok(Self { condition, columns, wants_removed: false, examined: HashMap::new() })
    }

    /// Has the matching rows kept apart, for [`Self::removed_segments`].
    pub fn keeping_the_rows(self) -> Self {
        Self { wants_removed: true, ..self }
    }

    /// Examines the segments of `table` that are new, and forgets those that have gone.
    pub async fn catch_up(
        &mut self,
        coordinator: &Coordinator,
        snapshot: &Arc<Snapshot>,
        table: &Arc<Table>,
    ) -> Result<(), Status> {
        let live: HashSet<_> = table.segments().map(|segment| segment.id).collect();
        self.examined.retain(|id, _| live.contains(id));
        let new = table.segments().filter(|it| !self.examined.contains_key(&it.id));
        let new = new.cloned().collect_vec();
        let part = match new.len() {
            // Even an empty table is planned, so that a faulty condition is refused.
            all if all == live.len() => table.clone(),
            0 => return Ok(()),
            _ => Arc::new(table.with_segments(new.iter().cloned())),
        };
        let splits = self.split(coordinator, snapshot, &part).await?;
        self.examined.extend(new.iter().map(|segment| (segment.id, None)));
        self.examined.extend(splits.into_iter().map(|split| (split.old, Some(split))));
        Ok(())
    }

    /// What would become of the segments of `part`, whose codes `snapshot` has.
    pub async fn split(
        &mut self,
        coordinator: &Coordinator,
        snapshot: &Arc<Snapshot>,
        part: &Arc<Table>,
    ) -> Result<Vec<Split>, Status> {
        let Some(condition) = &mut self.condition else {
            let whole = |it: &Arc<Segment>| Split {
                old: it.id,
                removed_rows: it.layout.rows,
                kept: None,
                removed: Some(it.clone()),
            };
            return Ok(part.segments().map(whole).collect());
        };
        let mut part = part.clone();
        if !part.visible_columns().eq(self.columns.iter().filter(|column| !column.pending)) {
            Arc::make_mut(&mut part).columns.clone_from(&self.columns);
        }
        let Some((mut removal, shards)) = condition.removal(snapshot, &part).await? else {
            return Ok(Vec::new());
        };
        removal.wants_removed = self.wants_removed;
        let segments = shards.iter().flat_map(|shard| part.shards[*shard as usize].iter());
        let pieces = segments.cloned().map(Piece::from).collect_vec();
        let (version, task) = (snapshot.version, Task::Remove(removal));
        Calls { coordinator, table: &part, version, task }.run(pieces).await
    }

    /// Whether the segments that it has examined are exactly those of `table`.
    pub fn covers(&self, table: &Table) -> bool {
        table.segments().count() == self.examined.len()
            && table.segments().all(|segment| self.examined.contains_key(&segment.id))
    }

    pub fn rows(&self) -> u64 {
        self.splits().map(|split| u64::from(split.removed_rows)).sum()
    }

    pub fn removed_segments(&self) -> impl Iterator<Item = Arc<Segment>> {
        self.splits().filter_map(|split| split.removed.clone())
    }

    /// `None` if no row matches.
    pub fn correction(&self) -> Option<Correction> {
        let splits = self.splits().sorted_by_key(|split| split.old).collect_vec();
        let old = splits.iter().map(|split| split.old).collect_vec();
        let new = splits.iter().filter_map(|split| split.kept.clone()).collect();
        (!old.is_empty()).then_some(Correction::RemoveRows { old, new })
    }

    pub(super) fn applied_to(&self, table: &Table) -> Table {
        table.with_segments(table.segments().filter_map(|it| match self.examined.get(&it.id) {
            Some(Some(split)) => split.kept.clone(),
            _ => Some(it.clone()),
        }))
    }

    fn splits(&self) -> impl Iterator<Item = &Split> {
        self.examined.values().flatten()
    }
}
