//! `count(DISTINCT a, b)` as the sum, over the values of b, of `count(DISTINCT a)`. Workers then
//! send bitmaps of codes rather than every distinct pair.

use arrow::datatypes::DataType;
use datafusion::{
    error::Result,
    functions_aggregate::expr_fn::{count_distinct, sum},
    logical_expr::{Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, col, lit, when},
};
use headcount_catalog::DictionaryId;
use headcount_plan::{
    column_index,
    functions::{Functions, TUPLE},
};
use headcount_scan::Source;
use itertools::Itertools;

use super::{
    relation::{Relation, is_key},
    renamed,
};

const FEW: u32 = 1 << 12;

/// `None` unless the tuple's count is all that `aggregate` wants, the key is not in it, and b has
/// few values.
pub(super) fn rewrite(aggregate: &Aggregate, functions: &Functions) -> Result<Option<LogicalPlan>> {
    let Some((counted, others)) = split(aggregate, functions) else { return Ok(None) };
    let name = |place: usize| format!("g{place}");
    let groups =
        aggregate.group_expr.iter().cloned().map(Expr::unalias).chain(others.iter().cloned());
    let groups = groups.enumerate().map(|(place, group)| group.alias(name(place)));
    let counts = LogicalPlanBuilder::from(aggregate.input.clone())
        .aggregate(groups, [count_distinct(counted).alias("n")])?;

    let outer = || (0..aggregate.group_expr.len()).map(|place| col(name(place)));
    let places = aggregate.group_expr.len()..aggregate.group_expr.len() + others.len();
    let whole = places.map(|place| col(name(place)).is_not_null()).fold(lit(true), Expr::and);
    let sums = counts.aggregate(outer(), [sum(when(whole, col("n")).end()?).alias("total")])?;
    let total = when(col("total").is_null(), lit(0_i64)).otherwise(col("total"))?;
    renamed(sums.build()?, outer().chain([total]), &aggregate.schema).map(Some)
}

/// The tuple's column with the largest dictionary, and its other parts.
fn split(aggregate: &Aggregate, functions: &Functions) -> Option<(Expr, Vec<Expr>)> {
    let [only] = &aggregate.aggr_expr[..] else { return None };
    let Expr::AggregateFunction(call) = only.clone().unalias_nested().data else { return None };
    let [Expr::ScalarFunction(tuple)] = &call.params.args[..] else { return None };
    let counts =
        call.func.name() == "count" && call.params.distinct && call.params.filter.is_none();
    let relation =
        (counts && tuple.name() == TUPLE).then(|| Relation::of(&aggregate.input, functions))??;
    let Source::Table(columns) = &relation.source else { return None };
    let bound = relation.bind_all(&tuple.args, aggregate.input.schema(), functions)?;
    let codes = |part: &Expr| {
        let column = *columns.get(column_index(part)?.checked_sub(1)?)?;
        Some(relation.table.dictionary(DictionaryId { column, shard: 0 }).last_code)
    };
    let largest = (0..bound.len()).max_by_key(|&place| codes(&bound[place]))?;
    let mut others = tuple.args.clone();
    let counted = others.remove(largest);
    let repeats = others.iter().chain(&aggregate.group_expr).duplicates().next().is_some();
    let types = relation.types(&bound).ok()?;
    let few = |place: usize| {
        matches!(types[place], DataType::Boolean | DataType::Date32)
            || matches!(codes(&bound[place]), Some(1..FEW))
    };
    let pays =
        (0..bound.len()).all(|place| place == largest || few(place)) && !bound.iter().any(is_key);
    // A view knows the count only as it was written.
    (pays && !repeats && relation.table.live.views.is_empty()).then_some((counted, others))
}
