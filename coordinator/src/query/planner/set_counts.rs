//! Counts over `DISTINCT`, `UNION`, `INTERSECT`, `EXCEPT` and `IN` that can't run inside each
//! shard. Each table's values come to the coordinator as one set, and the sets are combined.

use arrow::datatypes::DataType;
use datafusion::{
    common::NullEquality,
    error::Result,
    functions_aggregate::expr_fn::count,
    logical_expr::{
        Aggregate, Expr, ExprFunctionExt, ExprSchemable, JoinType, LogicalPlan, LogicalPlanBuilder,
        cast, lit,
    },
    prelude::col,
};
use headcount_plan::functions::Functions;
use headcount_segment::column_type;

use super::{relation::Relation, renamed};

/// The distinct values of a plan's one column.
struct Set {
    members: Expr,
    has_null: Expr,
    /// Whether the plan gives each value once.
    distinct: bool,
}

struct Builder<'f> {
    functions: &'f Functions,
    /// One row each, with a set and whether there was a NULL.
    leaves: Vec<LogicalPlan>,
}

/// `None` unless all that `aggregate` wants is the size of a set.
pub(super) fn rewrite(aggregate: &Aggregate, functions: &Functions) -> Result<Option<LogicalPlan>> {
    let mut builder = Builder { functions, leaves: Vec::new() };
    let Some(set) = builder.set(&aggregate.input).filter(|_| aggregate.group_expr.is_empty())
    else {
        return Ok(None);
    };
    let size = functions.call("bitmap_count", vec![set.members]);
    let result = |expr: &Expr| {
        let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data else { return None };
        let params = &call.params;
        match &params.args[..] {
            _ if call.func.name() != "count" || params.filter.is_some() => None,
            [Expr::Column(_)] if set.distinct || params.distinct => Some(size.clone()),
            [Expr::Literal(one, _)] if set.distinct && !params.distinct && !one.is_null() => {
                Some(size.clone() + cast(set.has_null.clone(), DataType::Int64))
            }
            _ => None,
        }
    };
    let Some(results) = aggregate.aggr_expr.iter().map(result).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let mut leaves = builder.leaves.into_iter();
    let Some(first) = leaves.next() else { return Ok(None) };
    let row = leaves.try_fold(LogicalPlanBuilder::new(first), LogicalPlanBuilder::cross_join)?;
    renamed(row.build()?, results, &aggregate.schema).map(Some)
}

impl Builder<'_> {
    fn set(&mut self, plan: &LogicalPlan) -> Option<Set> {
        if plan.schema().fields().len() > 1 {
            return None;
        }
        if Relation::of(plan, self.functions).is_some()
            && !matches!(plan, LogicalPlan::Aggregate(_))
        {
            return self.leaf(plan, plan.schema().columns().pop()?.into());
        }
        match plan {
            LogicalPlan::SubqueryAlias(alias) => self.set(&alias.input),
            LogicalPlan::Projection(projection) if projection.expr.iter().all(is_column) => {
                self.set(&projection.input)
            }
            LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, .. })
                if aggr_expr.is_empty() =>
            {
                let set = match Relation::of(input, self.functions) {
                    Some(_) => self.leaf(input, group_expr.first()?.clone().unalias())?,
                    None => self.set(input).filter(|_| group_expr.iter().all(is_column))?,
                };
                Some(Set { distinct: true, ..set })
            }
            LogicalPlan::Union(union) => {
                let sets =
                    union.inputs.iter().map(|input| self.set(input)).collect::<Option<Vec<_>>>()?;
                let (members, nulls): (Vec<_>, Vec<_>) =
                    sets.into_iter().map(|set| (set.members, set.has_null)).unzip();
                let has_null = nulls.into_iter().reduce(Expr::or)?;
                Some(Set {
                    members: self.functions.call("bitmap_or", members),
                    has_null,
                    distinct: false,
                })
            }
            LogicalPlan::Join(join) if join.filter.is_none() && !join.null_aware => {
                let [(Expr::Column(_), Expr::Column(_))] = &join.on[..] else { return None };
                let (left, right) = (self.set(&join.left)?, self.set(&join.right)?);
                let null_matches =
                    right.has_null.and(lit(join.null_equality == NullEquality::NullEqualsNull));
                let (function, keeps_null) = match join.join_type {
                    JoinType::LeftSemi => ("bitmap_and", null_matches),
                    JoinType::LeftAnti => ("bitmap_andnot", !null_matches),
                    _ => return None,
                };
                let members = self.functions.call(function, vec![left.members, right.members]);
                Some(Set {
                    members,
                    has_null: left.has_null.and(keeps_null),
                    distinct: left.distinct,
                })
            }
            _ => None,
        }
    }

    fn leaf(&mut self, rows: &LogicalPlan, value: Expr) -> Option<Set> {
        let data_type = value.get_type(rows.schema()).ok()?;
        let is_member = matches!(data_type, DataType::Timestamp(..))
            || column_type(&data_type, "UTC")? == data_type;
        let (members, nulls) =
            (format!("members{}", self.leaves.len()), format!("nulls{}", self.leaves.len()));
        let measures = [
            self.functions.call("bitmap_agg", vec![value.clone()]).alias(&members),
            count(lit(1_i64)).filter(value.is_null()).build().ok()?.alias(&nulls),
        ];
        let leaf =
            LogicalPlanBuilder::new(rows.clone()).aggregate([] as [Expr; 0], measures).ok()?;
        self.leaves.push(leaf.build().ok().filter(|_| is_member)?);
        Some(Set { members: col(members), has_null: col(nulls).gt(lit(0_i64)), distinct: false })
    }
}

fn is_column(expr: &Expr) -> bool {
    matches!(expr.clone().unalias(), Expr::Column(_))
}
