//! Recognises conditions that the kernel can test on stored numbers, or on a whole dictionary.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use headcount_scan::Shortcut;
use headcount_segment::Physical;

use crate::{buckets::nanoseconds, column_index};

pub(crate) fn shortcut(condition: &Expr, inputs: &[DataType]) -> Option<Shortcut> {
    on_numbers(condition, inputs).or_else(|| is_comparison(condition).then_some(Shortcut::Compared))
}

fn is_comparison(condition: &Expr) -> bool {
    let is_plain = |it: &Expr| matches!(it, Expr::Column(_) | Expr::Literal(..));
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or | Operator::And, right }) => {
            is_comparison(left) && is_comparison(right)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::NotEq, right }) => {
            is_plain(left) && is_plain(right)
        }
        Expr::InList(list) => is_plain(&list.expr) && list.list.iter().all(is_plain),
        _ => false,
    }
}

fn on_numbers(condition: &Expr, inputs: &[DataType]) -> Option<Shortcut> {
    let BinaryExpr { left, op, right } = match condition {
        Expr::IsNotNull(operand) => return column_index(operand).map(|_| Shortcut::NotNull),
        Expr::BinaryExpr(comparison) => comparison,
        _ => return None,
    };
    let (operand, op, literal) = match (left.as_literal(), right.as_literal()) {
        (None, Some(literal)) => (left, *op, literal),
        (Some(literal), None) => (right, op.swap()?, literal),
        _ => return None,
    };
    let factor = i128::from(factor(operand, &literal.data_type(), inputs)?);
    let value = i128::from(Physical::of(&literal.to_array().ok()?).ok()?.get(0)?.integer()?);
    let (floor, ceiling) = (value.div_euclid(factor), -(-value).div_euclid(factor));
    let (low, high) = match op {
        Operator::Eq => (ceiling, floor),
        Operator::Lt => (i64::MIN.into(), ceiling - 1),
        Operator::LtEq => (i64::MIN.into(), floor),
        Operator::Gt => (floor + 1, i64::MAX.into()),
        Operator::GtEq => (ceiling, i64::MAX.into()),
        _ => return None,
    };
    (low <= high).then_some(Shortcut::Between(low.try_into().ok()?, high.try_into().ok()?))
}

/// What `operand` multiplies its column's physical integer by, to make a value of type `to`.
fn factor(operand: &Expr, to: &DataType, inputs: &[DataType]) -> Option<i64> {
    let column = if let Expr::Cast(cast) = operand { &cast.expr } else { operand };
    match (inputs.get(column_index(column)?)?, to) {
        (from, to) if from == to => Some(1),
        (DataType::Timestamp(from, Some(_)), DataType::Timestamp(to, Some(_))) => {
            Some(nanoseconds(*from) / nanoseconds(*to)).filter(|&factor| factor > 0)
        }
        _ => None,
    }
}
