//! Turns scalar subqueries into constants, so that workers can filter by them.

use datafusion::{
    common::{
        ScalarValue, exec_err,
        tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{Expr, LogicalPlan, Subquery, expr_rewriter::NamePreserver, lit},
};
use futures::TryStreamExt;

use super::Query;

pub(super) async fn evaluate(query: &mut Query<'_>, mut plan: LogicalPlan) -> Result<LogicalPlan> {
    while let Some(subquery) = first_independent(&plan)? {
        let value = Box::pin(value_of(query, &subquery)).await?;
        let subquery = Expr::ScalarSubquery(subquery);
        let replace = |expr: Expr| match expr == subquery {
            true => Ok(Transformed::yes(lit(value.clone()))),
            false => Ok(Transformed::no(expr)),
        };
        let replaced = plan.transform_down_with_subqueries(|node| {
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr.transform_down(replace)?.update_data(|expr| name.restore(expr)))
            })
        });
        plan = replaced.data()?;
    }
    Ok(plan)
}

/// A scalar subquery that refers to nothing outside itself.
fn first_independent(plan: &LogicalPlan) -> Result<Option<Subquery>> {
    let mut found = None;
    plan.apply_with_subqueries(|node| {
        // Its subqueries may read the rows of the step before.
        if let LogicalPlan::RecursiveQuery(_) = node {
            return Ok(TreeNodeRecursion::Jump);
        }
        node.apply_expressions(|expr| {
            expr.apply(|expr| match expr {
                Expr::ScalarSubquery(subquery) if is_independent(&subquery.subquery)? => {
                    found = Some(subquery.clone());
                    Ok(TreeNodeRecursion::Stop)
                }
                _ => Ok(TreeNodeRecursion::Continue),
            })
        })
    })?;
    Ok(found)
}

fn is_independent(plan: &LogicalPlan) -> Result<bool> {
    let walk = plan.apply_with_subqueries(|node| match node.contains_outer_reference() {
        true => Ok(TreeNodeRecursion::Stop),
        false => Ok(TreeNodeRecursion::Continue),
    });
    Ok(walk? != TreeNodeRecursion::Stop && plan.schema().fields().len() == 1)
}

async fn value_of(query: &mut Query<'_>, subquery: &Subquery) -> Result<ScalarValue> {
    let plan = query.distribute(LogicalPlan::clone(&subquery.subquery)).await?;
    let (mut batches, mut value) = (query.execute(&plan).await?, None);
    while let Some(batch) = batches.try_next().await? {
        for row in 0..batch.num_rows() {
            if value.replace(ScalarValue::try_from_array(batch.column(0), row)?).is_some() {
                return exec_err!("a subquery that is used as a value gave more than one row");
            }
        }
    }
    value.map_or_else(|| ScalarValue::try_from(plan.schema().field(0).data_type()), Ok)
}
