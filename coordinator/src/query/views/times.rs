//! Coarser times from finer ones. A view that groups by hours or days also keeps the first and last
//! time in each group, so a query's own expression can be tried on a real row of the group.

use arrow::datatypes::DataType;
use datafusion::{
    common::tree_node::{Transformed, TreeNode},
    logical_expr::{BinaryExpr, Expr, Operator},
};
use headcount_catalog::Table;
use headcount_plan::{column, column_index};
use headcount_scan::MeasureKind;
use headcount_segment::ColumnId;

use crate::query::standing::{Grouping, Measure};

/// A stretch of the calendar in the column's own timezone, finest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Grain {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Grain {
    fn named(unit: &Expr) -> Option<Self> {
        Some(match unit.as_literal()?.try_as_str()??.to_lowercase().as_str() {
            "second" => Self::Second,
            "minute" => Self::Minute,
            "hour" => Self::Hour,
            "day" | "dow" | "isodow" | "doy" => Self::Day,
            "week" => Self::Week,
            "month" => Self::Month,
            "quarter" => Self::Quarter,
            "year" => Self::Year,
            _ => return None,
        })
    }

    /// A week may lie across two months.
    fn lies_within(self, other: Self) -> bool {
        self == other || (self < other && self != Self::Week)
    }
}

/// The timestamp column that `expr` is, with its instant and its timezone unchanged.
fn time_column(expr: &Expr, table: &Table) -> Option<usize> {
    let (operand, cast_to) = match expr {
        Expr::Cast(cast) => (&*cast.expr, Some(cast.field.data_type())),
        other => (other, None),
    };
    let id = column_index(operand)?;
    let own = &table.column(ColumnId(id as u32))?.data_type;
    match (own, cast_to.unwrap_or(own)) {
        (DataType::Timestamp(unit, zone), DataType::Timestamp(to_unit, to_zone)) => {
            (zone == to_zone && to_unit >= unit).then_some(id)
        }
        _ => None,
    }
}

/// The column and the grain, if each of `expr`'s values stands for one stretch of that grain.
fn bucket(expr: &Expr, table: &Table) -> Option<(usize, Grain)> {
    match expr {
        Expr::Cast(cast) if *cast.field.data_type() == DataType::Date32 => {
            let coarser = |(id, grain)| (id, if grain > Grain::Day { grain } else { Grain::Day });
            let of_column = time_column(&cast.expr, table).map(|id| (id, Grain::Day));
            of_column.or_else(|| bucket(&cast.expr, table).map(coarser))
        }
        other => by_unit(other, "date_trunc", table),
    }
}

fn by_unit(expr: &Expr, function: &str, table: &Table) -> Option<(usize, Grain)> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let [unit, time] = &call.args[..] else { return None };
    time_column(time, table).zip(Grain::named(unit)).filter(|_| call.name() == function)
}

/// The column that `expr` compares with a constant, such that its value changes at most once.
fn compared(expr: &Expr, table: &Table) -> Option<usize> {
    use Operator::{Gt, GtEq, Lt, LtEq};
    let Expr::BinaryExpr(BinaryExpr { left, op: Gt | GtEq | Lt | LtEq, right }) = expr else {
        return None;
    };
    right.as_literal().and_then(|_| time_column(left, table))
}

fn extreme(kind: MeasureKind, id: usize) -> Measure {
    Measure { kind, args: vec![column(id)], filter: Vec::new() }
}

/// Adds the first and last time of each column that it groups by stretches of.
pub(in crate::query) fn with_time_ranges(mut grouping: Grouping, table: &Table) -> Grouping {
    for (id, _) in grouping.groups.iter().filter_map(|group| bucket(group, table)) {
        for measure in [MeasureKind::Min, MeasureKind::Max].map(|kind| extreme(kind, id)) {
            if !grouping.measures.contains(&measure) {
                grouping.measures.push(measure);
            }
        }
    }
    grouping
}

/// `expr` for the first time of each of the view's groups, if that gives its value for all of them.
/// For a comparison that is so only while the pair that it adds to `checks` agree.
pub(super) fn restate(
    expr: &Expr,
    view: &Grouping,
    table: &Table,
    checks: &mut Vec<(Expr, Expr)>,
) -> Option<Expr> {
    let at = |kind, id| {
        let place = view.measures.iter().position(|measure| *measure == extreme(kind, id))?;
        let time = |part: Expr| match column_index(&part) {
            Some(_) => Ok(Transformed::yes(column(view.groups.len() + place))),
            None => Ok(Transformed::no(part)),
        };
        Some(expr.clone().transform_up(time).ok()?.data)
    };
    let mut buckets = view.groups.iter().filter_map(|group| bucket(group, table));
    if let Some(id) = compared(expr, table).filter(|id| buckets.clone().any(|it| it.0 == *id)) {
        let first = at(MeasureKind::Min, id)?;
        checks.push((first.clone(), at(MeasureKind::Max, id)?));
        return Some(first);
    }
    let part = || by_unit(expr, "date_part", table);
    let (id, grain) = bucket(expr, table).or_else(part)?;
    buckets.find(|(own_id, own)| *own_id == id && own.lies_within(grain))?;
    at(MeasureKind::Min, id)
}
