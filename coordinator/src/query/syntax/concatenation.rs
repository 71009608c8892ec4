//! `'id' || n % 5` does the arithmetic first, as in PostgreSQL. The parser binds `||` as tightly
//! as multiplication.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Query};
use headcount_walk::Walk;

pub(super) fn loosen(query: &mut Query) {
    use BinaryOperator::*;
    query.walk_exprs(|expr| {
        if let Expr::BinaryOp { left, op: op @ (Plus | Minus | Multiply | Divide | Modulo), right } = expr
            && (is_concatenation(left) || is_concatenation(right))
        {
            *expr = arithmetic(*left.clone(), op.clone(), *right.clone());
        }
    });
}

fn is_concatenation(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryOp { op: BinaryOperator::StringConcat, .. })
}

/// Applies `op` to the two terms that stand next to it.
fn arithmetic(before: Expr, op: BinaryOperator, after: Expr) -> Expr {
    use BinaryOperator::StringConcat;
    let binary =
        |left, op, right| Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) };
    match (before, after) {
        (Expr::BinaryOp { left, op: StringConcat, right }, after) => {
            binary(*left, StringConcat, arithmetic(*right, op, after))
        }
        (before, Expr::BinaryOp { left, op: StringConcat, right }) => {
            binary(arithmetic(before, op, *left), StringConcat, *right)
        }
        (before, after) => binary(before, op, after),
    }
}
