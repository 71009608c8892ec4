//! A query's groups and measures from those of a standing grouping.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, BooleanArray, NullArray, RecordBatch},
    compute::{cast, filter_record_batch},
    datatypes::DataType,
    row::SortField,
};
use datafusion::{
    common::DFSchema,
    error::Result,
    execution::context::ExecutionProps,
    logical_expr::{Expr, physical_planning_context::PhysicalPlanningContext},
    physical_expr::create_physical_expr,
};
use headcount_plan::{column, column_index};
use itertools::Itertools;
use tonic::Status;

use super::{
    Sets, batch_of,
    merged::{Groups, Merged},
    state::external,
};

/// Its expressions are over the standing grouping's groups, and then its measures.
pub(in crate::query) struct Rollup {
    /// Pairs that must agree in every group, or the rest would give a wrong answer.
    pub checks: Vec<(Expr, Expr)>,
    pub filter: Vec<Expr>,
    pub groups: Vec<Expr>,
    /// Whether no two groups that pass the filter become one.
    pub keeps_groups_apart: bool,
    pub takes: Vec<Take>,
}

pub(in crate::query) struct Take {
    pub measure: usize,
    pub sets: Sets,
    /// Which groups count towards it.
    pub filter: Vec<Expr>,
}

/// Some of the groups, with their values.
#[derive(Clone)]
struct Facts<'p> {
    groups: Vec<usize>,
    values: RecordBatch,
    props: &'p ExecutionProps,
}

impl Rollup {
    /// The groups and measures as they are.
    pub fn whole(groups: usize, sets: &[Sets]) -> Self {
        let take = |(measure, &sets)| Take { measure, sets, filter: Vec::new() };
        Self {
            checks: Vec::new(),
            filter: Vec::new(),
            groups: (0..groups).map(column).collect(),
            keeps_groups_apart: true,
            takes: sets.iter().enumerate().map(take).collect(),
        }
    }

    pub(super) fn apply(&self, merged: &Merged, props: &ExecutionProps) -> Result<RecordBatch> {
        let facts = self.facts(merged, props)?;
        for (first, last) in &self.checks {
            if facts.evaluate(first)?.to_data() != facts.evaluate(last)?.to_data() {
                return Err(external(Status::aborted("a time in the query falls inside a group")));
            }
        }
        let facts = facts.filter(&self.filter)?;
        let mut columns: Vec<_> = self.groups.iter().map(|it| facts.evaluate(it)).try_collect()?;
        let (mut count, mut targets) = (facts.groups.len(), (0..facts.groups.len()).collect_vec());
        if !self.keeps_groups_apart || columns.is_empty() {
            let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
            let mut groups = Groups::new(fields.collect())?;
            targets = groups.number(&columns, count)?;
            count = groups.count();
            columns = groups.arrays(&(0..count).collect_vec())?;
        }
        let mut target_of = vec![0; merged.groups.count()];
        facts.groups.iter().zip(targets).for_each(|(group, target)| target_of[*group] = target);

        for take in &self.takes {
            let mut sources = facts.clone().filter(&take.filter)?.groups;
            sources.sort_by_key(|&group| target_of[group]);
            let mut lists = vec![&[][..]; count];
            for list in sources.chunk_by(|a, b| target_of[*a] == target_of[*b]) {
                lists[target_of[list[0]]] = list;
            }
            columns.push(merged.measures[take.measure].combine(&lists, take.sets)?);
        }
        batch_of(columns, count)
    }

    /// All the groups, with the measures that an expression reads.
    fn facts<'p>(&self, merged: &Merged, props: &'p ExecutionProps) -> Result<Facts<'p>> {
        let checks = self.checks.iter().flat_map(|(first, last)| [first, last]);
        let filters = self.takes.iter().flat_map(|take| &take.filter).chain(&self.filter);
        let read = checks.chain(filters).chain(&self.groups).flat_map(Expr::column_refs);
        let read = read.filter_map(|name| column_index(&name.clone().into())).collect_vec();
        let groups = (0..merged.groups.count()).collect_vec();
        let mut columns = merged.groups.arrays(&groups)?;
        for cells in &merged.measures {
            columns.push(match read.contains(&columns.len()) {
                true => cells.combine(&groups.chunks(1).collect_vec(), Sets::Counted)?,
                false => Arc::new(NullArray::new(groups.len())),
            });
        }
        Ok(Facts { values: batch_of(columns, groups.len())?, groups, props })
    }
}

impl Facts<'_> {
    fn evaluate(&self, expr: &Expr) -> Result<ArrayRef> {
        if let Some(index) = column_index(expr) {
            return Ok(self.values.column(index).clone());
        }
        let schema = DFSchema::try_from(self.values.schema())?;
        let context = PhysicalPlanningContext::default();
        let physical = create_physical_expr(expr, &schema, self.props, &context)?;
        physical.evaluate(&self.values)?.into_array(self.groups.len())
    }

    /// One test at a time, since a later one may fail for a group that an earlier one leaves out.
    fn filter(mut self, tests: &[Expr]) -> Result<Self> {
        for test in tests {
            let passed = cast(&self.evaluate(test)?, &DataType::Boolean)?;
            let passed: BooleanArray =
                passed.as_boolean().iter().map(|it| it == Some(true)).collect();
            self.groups = passed.values().set_indices().map(|row| self.groups[row]).collect();
            self.values = filter_record_batch(&self.values, &passed)?;
        }
        Ok(self)
    }
}
