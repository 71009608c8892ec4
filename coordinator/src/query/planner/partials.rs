//! An aggregate that the workers begin and the coordinator merges.

use std::sync::Arc;

use datafusion::{
    error::Result,
    logical_expr::{Aggregate, Expr, LogicalPlan, LogicalPlanBuilder},
};
use headcount_plan::column;
use headcount_scan::{Aggregation, Plan};

use super::{
    Planner, Work,
    measures::Measures,
    passes::{self, Passes},
    relation::{Relation, formulas},
    renamed, source,
};
use crate::query::scatter::ScanStream;

impl Planner<'_, '_> {
    /// What stands in for `plan`, which is `aggregate`, if the workers can begin it.
    pub(super) fn partials(
        &mut self,
        aggregate: &Aggregate,
        plan: &LogicalPlan,
    ) -> Result<Option<LogicalPlan>> {
        let parts = Relation::of(&aggregate.input, self.functions).and_then(|relation| {
            let groups = relation.bind_all(
                &aggregate.group_expr,
                aggregate.input.schema(),
                self.functions,
            )?;
            Some((groups, Measures::of(aggregate, &relation, self.functions, false)?, relation))
        });
        let Some((groups, measures, relation)) = parts else { return Ok(None) };
        if let Some(standing) = self.standing(&relation, &groups, &measures, plan)? {
            return Ok(Some(standing));
        }

        let mut methods = vec!["Aggregated on the workers".to_owned()];
        if self.query.notes.is_some() {
            let named = aggregate.aggr_expr.iter().zip(measures.methods());
            methods.extend(named.map(|(expr, method)| format!("{}: {method}", expr.schema_name())));
        }
        let work = Work {
            plan: Plan::Partials(Aggregation {
                select: relation.select()?,
                groups: formulas(&groups)?,
                measures: measures.plan()?,
            }),
            types: relation.types(&groups)?.into_iter().chain(measures.types()).collect(),
            relation: &relation,
            replaces: plan,
            methods,
            distinct_measures: measures.distinct_count(),
        };
        let merges = measures.merges(|measure| column(groups.len() + measure), self.functions);
        let scan = self.scan(work)?;
        let mut whole =
            merged(source("partials", ScanStream(scan.clone()))?, groups.len(), merges)?;
        let results = measures.results(|measure| column(groups.len() + measure), groups.is_empty());

        let count = passes::most_needed(&relation, &measures, &self.query.state)?;
        if count > 1 {
            self.note(|| format!("If the distinct values do not fit in memory: {count} passes"));
            let (schema, measures) = (passes::by_place(&whole), Arc::new(measures));
            let (functions, state) = (self.functions.clone(), Arc::new(self.query.state.clone()));
            let passes = Passes { whole, scan, count, measures, functions, state, schema };
            whole = source("merged", passes)?.build()?;
        }
        renamed(whole, (0..groups.len()).map(column).chain(results), plan.schema()).map(Some)
    }
}

/// The groups of `partials`, then `merges`, with the names that `column` gives.
pub(super) fn merged(
    partials: LogicalPlanBuilder,
    groups: usize,
    merges: impl IntoIterator<Item = Expr>,
) -> Result<LogicalPlan> {
    let merges = merges.into_iter().zip(groups..);
    let merges = merges.map(|(merge, place)| merge.alias(column(place).schema_name().to_string()));
    partials.aggregate((0..groups).map(column), merges)?.build()
}
