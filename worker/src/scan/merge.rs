//! Merges the sets and sketches of a scan's threads, so that traffic does not grow with cores.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes::DataType};
use datafusion::{
    datasource::{MemTable, provider_as_source},
    logical_expr::LogicalPlanBuilder,
    physical_plan::collect,
};
use headcount_plan::{column, conform, merge, partial_type, schema_of};
use headcount_scan::{Aggregation, MeasureKind, Plan};

use super::thread::Work;
use crate::error::Result;

/// Partial results beyond this size are merged and sent at once.
const MOST_BYTES: usize = 64 << 20;

pub(super) struct Merger<'w> {
    work: &'w Work,
    /// `None` if batches are not worth merging.
    plan: Option<&'w Aggregation>,
    held: Vec<RecordBatch>,
    bytes: usize,
}

impl<'w> Merger<'w> {
    pub fn new(work: &'w Work) -> Self {
        let has_sets = |plan: &Aggregation| {
            plan.measures.iter().any(|m| matches!(m.kind, MeasureKind::Set | MeasureKind::Hll(_)))
        };
        let plan = match &work.fragment.plan {
            Plan::Partials(plan) if work.threads > 1 && has_sets(plan) => Some(plan),
            _ => None,
        };
        Self { work, plan, held: Vec::new(), bytes: 0 }
    }

    /// Takes a thread's batch, and returns what is to be sent now.
    pub async fn add(&mut self, batch: RecordBatch) -> Result<Vec<RecordBatch>> {
        let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
        self.bytes += sizes.flatten().sum::<usize>();
        self.held.push(batch);
        if self.plan.is_none() || self.bytes > MOST_BYTES {
            self.finish().await
        } else {
            Ok(Vec::new())
        }
    }

    pub async fn finish(&mut self) -> Result<Vec<RecordBatch>> {
        let held = std::mem::take(&mut self.held);
        self.bytes = 0;
        let (Some(plan), Some(first)) = (self.plan, held.first()) else { return Ok(held) };
        let kinds =
            plan.groups.iter().map(|_| None).chain(plan.measures.iter().map(|m| Some(m.kind)));
        let types = first.columns().iter().zip(kinds).map(|(column, kind)| match kind {
            Some(kind @ (MeasureKind::Set | MeasureKind::Hll(_))) => {
                partial_type(kind, &DataType::Null)
            }
            _ => column.data_type().clone(),
        });
        let schema = Arc::new(schema_of(types));
        let batches = held.iter().map(|batch| conform(batch, &schema)).collect::<Result<_, _>>()?;
        let table = provider_as_source(Arc::new(MemTable::try_new(schema, vec![batches])?));

        let (functions, session) = (self.work.shared.sessions.functions(), &self.work.session);
        let measures = plan.measures.iter().zip(plan.groups.len()..);
        let measures =
            measures.map(|(measure, index)| merge(measure.kind, column(index), functions));
        let merged = LogicalPlanBuilder::scan("partials", table, None)?
            .aggregate((0..plan.groups.len()).map(column), measures)?
            .build()?;
        let merged =
            session.state.query_planner().create_physical_plan(&merged, &session.state).await?;
        Ok(collect(merged, session.context.clone()).await?)
    }
}
