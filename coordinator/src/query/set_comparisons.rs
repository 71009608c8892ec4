//! DataFusion would compare sets by their bytes, and the same members can have many.

use datafusion::{
    common::{
        plan_err,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan, utils::merge_schema},
};
use headcount_plan::functions::{TUPLE, element_type};

/// Fails if the plan compares, groups or orders sets.
pub(super) fn refuse(plan: &LogicalPlan) -> Result<()> {
    let check = |node: &LogicalPlan| {
        let mut compared = compared_by_node(node);
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                compared.extend(compared_by(part).into_iter().cloned());
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        if compared.is_empty() {
            return Ok(TreeNodeRecursion::Continue);
        }
        let inputs = merge_schema(&node.inputs());
        let mut types = compared.iter().filter_map(|expr| expr.get_type(&inputs).ok());
        if types.any(|data_type| element_type(&data_type).is_some()) {
            return plan_err!(
                "sets cannot be compared, grouped or ordered: use bitmap_to_array(set), \
                 or bitmap_count(bitmap_xor(a, b)) = 0"
            );
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(check).map(drop)
}

fn compared_by_node(node: &LogicalPlan) -> Vec<Expr> {
    match node {
        LogicalPlan::Aggregate(it) => it.group_expr.clone(),
        LogicalPlan::Distinct(Distinct::All(input)) => {
            input.schema().columns().into_iter().map(Expr::Column).collect()
        }
        LogicalPlan::Distinct(Distinct::On(it)) => it.on_expr.clone(),
        LogicalPlan::Join(it) => it.on.iter().map(|(left, _)| left.clone()).collect(),
        LogicalPlan::Sort(it) => it.expr.iter().map(|sort| sort.expr.clone()).collect(),
        _ => Vec::new(),
    }
}

fn compared_by(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::BinaryExpr(it) if !matches!(*it.left, Expr::BinaryExpr(_)) => vec![&it.left],
        Expr::GroupingSet(it) => it.distinct_expr(),
        Expr::Between(it) => vec![&it.expr],
        Expr::InList(it) => vec![&it.expr],
        Expr::InSubquery(it) => vec![&it.expr],
        Expr::Case(it) => it.expr.as_deref().into_iter().collect(),
        Expr::ScalarFunction(it) if ["nullif", "greatest", "least", TUPLE].contains(&it.name()) => {
            it.args.iter().collect()
        }
        Expr::AggregateFunction(it)
            if it.params.distinct || ["min", "max"].contains(&it.func.name()) =>
        {
            it.params.args.iter().collect()
        }
        Expr::WindowFunction(it) => {
            let order = it.params.order_by.iter().map(|sort| &sort.expr);
            it.params.partition_by.iter().chain(order).collect()
        }
        _ => Vec::new(),
    }
}
