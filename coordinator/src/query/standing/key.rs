//! The columns that identify a row of a result.

use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};

/// The query's grouping columns, or all its columns if it does not select all of those.
pub(super) fn of(plan: &LogicalPlan) -> Vec<usize> {
    grouping_columns(plan).unwrap_or_else(|| (0..plan.schema().fields().len()).collect())
}

fn grouping_columns(plan: &LogicalPlan) -> Option<Vec<usize>> {
    match plan {
        // A subtotal's NULL and a real NULL would be two rows with one name.
        LogicalPlan::Aggregate(aggregate) => match aggregate.group_expr[..] {
            [Expr::GroupingSet(_), ..] => None,
            _ => Some((0..aggregate.group_expr.len()).collect()),
        },
        LogicalPlan::Projection(projection) => {
            let source = |expr: &Expr| {
                let expr = expr.clone().unalias_nested().data;
                projection.input.schema().maybe_index_of_column(expr.try_as_col()?)
            };
            let sources: Vec<_> = projection.expr.iter().map(source).collect();
            let place = |column| sources.iter().position(|source| *source == Some(column));
            grouping_columns(&projection.input)?.into_iter().map(place).collect()
        }
        // These keep their input's columns where they are, and give no row twice.
        LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Distinct(Distinct::All(_)) => grouping_columns(plan.inputs()[0]),
        _ => None,
    }
}
