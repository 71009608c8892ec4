//! `ROLLUP`, `CUBE` and `GROUPING SETS` as a union of plain groupings.
//! Distinct counts do not add up from a finer grouping, so each is counted for itself.

use std::sync::Arc;

use datafusion::{
    common::ScalarValue,
    error::Result,
    logical_expr::{
        Aggregate, Expr, GroupingSet, LogicalPlan, LogicalPlanBuilder, Union, lit,
        utils::grouping_set_to_exprlist,
    },
};
use headcount_plan::functions::Functions;
use itertools::Itertools;

use super::{relation::Relation, renamed};

const MOST_CUBED: usize = 12;

/// `None` for a plain grouping, or if the workers could not run the parts.
pub(super) fn expand(aggregate: &Aggregate, functions: &Functions) -> Result<Option<LogicalPlan>> {
    if !matches!(aggregate.group_expr[..], [Expr::GroupingSet(_)])
        || Relation::of(&aggregate.input, functions).is_none()
    {
        return Ok(None);
    }
    let sets = match &aggregate.group_expr[0] {
        Expr::GroupingSet(GroupingSet::Rollup(all)) => {
            (0..=all.len()).rev().map(|len| all[..len].to_vec()).collect()
        }
        Expr::GroupingSet(GroupingSet::Cube(all)) if all.len() <= MOST_CUBED => {
            all.iter().cloned().powerset().collect()
        }
        Expr::GroupingSet(GroupingSet::GroupingSets(sets)) => sets.clone(),
        _ => return Ok(None),
    };
    let all = grouping_set_to_exprlist(&aggregate.group_expr)?;
    let (mut masks, mut parts) = (Vec::new(), Vec::new());
    for set in sets {
        // DataFusion's grouping ID has a bit for each absent column, under the set's repeat number.
        let mask =
            all.iter().fold(0_u64, |mask, group| mask << 1 | u64::from(!set.contains(group)));
        let repeat = masks.iter().filter(|&&other| other == mask).count() as u64;
        masks.push(mask);
        let id = ScalarValue::UInt64(Some(repeat.unbounded_shl(all.len() as u32) | mask));
        parts.push(Arc::new(one_set(aggregate, &all, &set, id)?));
    }
    let union = match &parts[..] {
        [only] => LogicalPlan::clone(only),
        _ => LogicalPlan::Union(Union { schema: parts[0].schema().clone(), inputs: parts }),
    };
    let columns = union.schema().columns().into_iter().map(Expr::Column);
    renamed(union, columns, &aggregate.schema).map(Some)
}

fn one_set(
    aggregate: &Aggregate,
    all: &[&Expr],
    set: &[Expr],
    id: ScalarValue,
) -> Result<LogicalPlan> {
    let present: Vec<Expr> =
        all.iter().filter(|group| set.contains(group)).map(|&group| group.clone()).collect();
    let grouped = match present.is_empty() && aggregate.aggr_expr.is_empty() {
        true => LogicalPlanBuilder::empty(true).build()?,
        false => LogicalPlan::Aggregate(Aggregate::try_new(
            aggregate.input.clone(),
            present,
            aggregate.aggr_expr.clone(),
        )?),
    };
    let mut made = grouped.schema().columns().into_iter().map(Expr::Column);
    let mut columns = Vec::new();
    for (place, field) in aggregate.schema.fields().iter().enumerate() {
        let constant = match all.get(place) {
            Some(group) if !set.contains(group) => Some(ScalarValue::try_from(field.data_type())?),
            None if place == all.len() => Some(id.cast_to(field.data_type())?),
            _ => None,
        };
        columns.extend(
            constant.map(lit).or_else(|| made.next()).map(|expr| expr.alias(format!("g{place}"))),
        );
    }
    LogicalPlanBuilder::new(grouped).project(columns)?.build()
}
