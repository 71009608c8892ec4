//! Materialized views: standing groupings that are stored, and that queries use by themselves.

mod expand;
mod fit;
mod times;

use std::{collections::HashMap, sync::Arc};

use datafusion::{error::Result, logical_expr::LogicalPlan, sql::sqlparser::ast::Statement};
use futures::future::try_join_all;
use headcount_catalog::{MaterializedView, Snapshot, StoredView, Table, TableId, Version};
use headcount_segment::ColumnId;
use itertools::Itertools;
use parking_lot::Mutex;
use tonic::Status;

pub use self::expand::expand_views;
pub(super) use self::{fit::Offer, times::with_time_ranges};
use super::{
    Engine, Query, QueryError, parse,
    standing::{OnProgress, Reading, Sources, Standing},
};

/// The views that this coordinator has planned: by table, its last rewrite, and definition.
#[derive(Default)]
pub(super) struct Views(Mutex<HashMap<(TableId, Version, String), Arc<View>>>);

pub struct View {
    pub table: TableId,
    /// One for each grouping of its query.
    standings: Vec<Arc<Standing>>,
    /// Held while it is filled or stored.
    pub upkeep: tokio::sync::Mutex<()>,
}

/// The views that a query may use, and what it has made of them.
#[derive(Default)]
pub(super) struct Choice {
    pub offers: Vec<Offer>,
    pub taken: Vec<(Offer, Reading)>,
    /// For `EXPLAIN`: each view that is not on offer, and why.
    pub passed_over: Vec<String>,
}

impl Views {
    /// Frees the views that have been dropped, or whose tables have been rewritten.
    pub fn forget_all_but(&self, snapshot: &Snapshot) {
        self.0.lock().retain(|(table, rewritten, sql), _| {
            let live = snapshot.table(*table).map(|table| &table.live);
            live.is_some_and(|it| {
                it.rewritten <= *rewritten && it.views.iter().any(|view| view.sql == *sql)
            })
        });
    }
}

impl Engine {
    pub fn forget_old_views(&self, snapshot: &Snapshot) {
        self.views.forget_all_but(snapshot);
    }

    /// One of the views of `table`, planned once.
    pub async fn view(
        &self,
        snapshot: &Arc<Snapshot>,
        table: &Table,
        view: &MaterializedView,
    ) -> Result<Arc<View>, QueryError> {
        let key = (table.id, table.live.rewritten, view.sql.clone());
        if let Some(known) = self.views.0.lock().get(&key) {
            return Ok(known.clone());
        }
        let planned = Arc::new(Box::pin(self.plan_view(snapshot, parse(&view.sql)?)).await?);
        Ok(self.views.0.lock().entry(key).or_insert(planned).clone())
    }

    /// Refuses a query that cannot be kept current by folding in new rows.
    pub async fn plan_view(
        &self,
        snapshot: &Arc<Snapshot>,
        statement: Statement,
    ) -> Result<View, QueryError> {
        let planned = self.plan_own(snapshot.clone(), statement, Vec::new(), true).await?;
        let refuse = |why: &str| Err(QueryError::Invalid(format!("a materialized view {why}")));
        let Ok(table) = planned.reads.tables.iter().map(|table| table.id).all_equal_value() else {
            return refuse("reads exactly one table");
        };
        if planned.reads.clock || planned.reads.chance {
            return refuse("cannot use the current time or random values");
        }
        if planned.scans || planned.reads.scalar_subquery || planned.standings.is_empty() {
            return refuse(
                "groups its table, by other columns than the key and with no join or subquery, \
                 and takes count, count(DISTINCT), approx_count_distinct, sum, avg, min, max, \
                 bitmap_agg or hll_agg",
            );
        }
        if !planned.column_names().map(str::to_lowercase).all_unique() {
            return refuse("needs another name for each column: use AS");
        }
        Ok(View { table, standings: planned.standings, upkeep: Default::default() })
    }
}

impl View {
    /// The columns that it reads.
    pub fn columns(&self) -> Vec<ColumnId> {
        self.standings.iter().flat_map(|it| it.shape.grouping.columns()).sorted().dedup().collect()
    }

    /// What is stored of `view`, if that can be brought to `snapshot` without starting afresh.
    pub fn usable<'v>(
        &self,
        view: &'v MaterializedView,
        snapshot: &Snapshot,
    ) -> Option<&'v StoredView> {
        let (stored, table) = (view.stored.as_ref()?, snapshot.table(self.table)?);
        let ours = self.standings.iter().map(|standing| standing.fingerprint());
        let is_ours = stored.groupings.iter().map(|grouping| grouping.fingerprint).eq(ours);
        (is_ours && stored.version >= table.written.min(snapshot.floor)).then_some(stored)
    }

    /// Why it has lately failed, if it has.
    pub fn failure(&self) -> Option<String> {
        self.standings.iter().find_map(|standing| standing.failure())
    }

    /// Folds new rows into the groupings that are in memory.
    pub async fn keep_up(&self, snapshot: &Snapshot) -> Result<(), Status> {
        let in_memory = self.standings.iter().filter(|standing| standing.is_in_memory());
        let folds = in_memory.map(|standing| standing.advance(snapshot));
        try_join_all(folds).await.map(drop).map_err(|error| QueryError::from(error).into())
    }

    /// Brings it to `snapshot`, from nothing if need be, and writes its objects. The caller holds
    /// a lease on `job_version`.
    pub async fn store(
        &self,
        snapshot: &Snapshot,
        job_version: Version,
        progress: OnProgress<'_>,
    ) -> Result<StoredView, Status> {
        // All at once, or queries would move the later ones past this version.
        let stored = self.standings.iter().map(|it| it.store(snapshot, job_version, progress));
        let groupings = try_join_all(stored).await.map_err(QueryError::from)?;
        Ok(StoredView { version: snapshot.version, groupings })
    }
}

impl Query<'_> {
    /// As [`Self::distribute`], with views where they serve. A view is read before the plan runs,
    /// so that one which turns out not to serve can give way to another, or to a scan.
    pub(super) async fn distribute_with_views(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut choice = self.offers(&plan).await?;
        while !choice.offers.is_empty() {
            self.sources = Sources::Views(choice);
            let distributed = self.distribute(plan.clone()).await;
            let Sources::Views(made) = std::mem::take(&mut self.sources) else { unreachable!() };
            choice = made;
            let mut failed = None;
            for (offer, reading) in std::mem::take(&mut choice.taken) {
                if let Err(error) = reading.prepare().await {
                    failed = Some((offer, error));
                    break;
                }
            }
            let Some((offer, error)) = failed else {
                self.notes.iter_mut().for_each(|notes| notes.append(&mut choice.passed_over));
                return distributed;
            };
            let why = Status::from(QueryError::from(error));
            choice.passed_over.push(format!("View {} is not used: {}", offer.name, why.message()));
            choice.offers.retain(|other| other.name != offer.name);
            self.scans.clear();
            self.notes.iter_mut().for_each(Vec::clear);
        }
        self.notes.iter_mut().for_each(|notes| notes.append(&mut choice.passed_over));
        self.distribute(plan).await
    }

    async fn offers(&self, plan: &LogicalPlan) -> Result<Choice> {
        let mut choice = Choice::default();
        if self.snapshot.materialized_views().next().is_none() {
            return Ok(choice);
        }
        let tables = super::standing::Reads::of(plan)?.tables;
        for table in tables.iter().unique_by(|table| table.id) {
            for definition in &table.live.views {
                match self.offers_of(table, definition).await {
                    Ok(offers) => choice.offers.extend(offers),
                    Err(why) => {
                        choice
                            .passed_over
                            .push(format!("View {} is not used: {why}", definition.name));
                    }
                }
            }
        }
        Ok(choice)
    }

    async fn offers_of(
        &self,
        table: &Table,
        definition: &MaterializedView,
    ) -> Result<Vec<Offer>, String> {
        let view = self.engine.view(&self.snapshot, table, definition).await;
        let view = view.map_err(|error| Status::from(error).message().to_owned())?;
        view.failure().map_or(Ok(()), Err)?;
        let stored = view.usable(definition, &self.snapshot).ok_or("it is being filled")?;
        let offers = view.standings.iter().zip(&stored.groupings).map(|(standing, stored)| Offer {
            name: definition.name.clone(),
            standing: standing.clone(),
            groups: stored.groups,
            bytes: stored.pieces.iter().map(|piece| u64::from(piece.span.len)).sum(),
        });
        Ok(offers.collect())
    }
}
