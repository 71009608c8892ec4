//! An aggregate that the workers begin and the coordinator merges.

use datafusion::{
    error::Result,
    logical_expr::{Aggregate, LogicalPlan},
    prelude::col,
};
use headcount_plan::column;
use headcount_scan::{Aggregation, Plan};

use super::{
    Planner, Work,
    measures::Measures,
    relation::{Relation, formulas},
    renamed,
};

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
        let merges = merges
            .into_iter()
            .enumerate()
            .map(|(measure, merge)| merge.alias(format!("m{measure}")));
        let merged = self.scan(work)?.aggregate((0..groups.len()).map(column), merges)?.build()?;
        let results = measures.results(|measure| col(format!("m{measure}")), groups.is_empty());
        renamed(merged, (0..groups.len()).map(column).chain(results), plan.schema()).map(Some)
    }
}
