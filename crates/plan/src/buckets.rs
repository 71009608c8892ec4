//! Finds how coarsely an expression looks at a timestamp, so that it is evaluated once per
//! day or hour rather than once per row.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::{
    common::{
        ScalarValue,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    logical_expr::Expr,
};

use crate::column_index;

const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// From these times on, in seconds, every zone's offsets and changes fall on whole quarter
/// hours, and on whole minutes.
const YEAR_2012: i64 = 1_325_376_000;
const YEAR_1973: i64 = 94_694_400;

/// Looks at expressions over `inputs`. `earliest` gives the table's earliest time in seconds.
pub(crate) struct Buckets<'a> {
    pub inputs: &'a [DataType],
    pub earliest: &'a dyn Fn() -> i64,
}

impl Buckets<'_> {
    /// The greatest step, in the column's unit, within which `expr` can't tell its values apart.
    pub fn step(&self, expr: &Expr, column: usize) -> i64 {
        let DataType::Timestamp(unit, _) = &self.inputs[column] else { return 1 };
        let mut step = DAY;
        let _ = expr.apply(|expr| {
            if let Some((_, grain)) = self.bucket(expr).filter(|bucket| bucket.0 == column) {
                step = gcd(step, grain);
                return Ok(TreeNodeRecursion::Jump);
            }
            if column_index(expr) == Some(column) {
                step = 1;
            }
            Ok(TreeNodeRecursion::Continue)
        });
        if step % nanoseconds(*unit) == 0 { step / nanoseconds(*unit) } else { 1 }
    }

    /// If `expr` puts a column's times in buckets: that column, and a number of nanoseconds on
    /// whose multiples all borders lie.
    pub fn bucket(&self, expr: &Expr) -> Option<(usize, i64)> {
        let (time, grain) = match expr {
            Expr::Cast(cast) if cast.field.data_type() == &DataType::Date32 => (&*cast.expr, DAY),
            Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
                ("date_trunc" | "date_part", [part, time]) => {
                    (time, part_grain(part.as_literal()?)?)
                }
                ("date_bin", [stride, time]) => (time, interval_grain(stride.as_literal()?)?),
                ("date_bin", [stride, time, origin]) => {
                    let ScalarValue::TimestampNanosecond(Some(origin), _) = origin.as_literal()?
                    else {
                        return None;
                    };
                    (time, gcd(interval_grain(stride.as_literal()?)?, origin.rem_euclid(DAY)))
                }
                _ => return None,
            },
            _ => return None,
        };
        let (column, zoned) = self.time_column(time)?;
        let zone_grain = match zoned.then(self.earliest) {
            None => DAY,
            Some(YEAR_2012..) => 15 * MINUTE,
            Some(YEAR_1973..) => MINUTE,
            Some(_) => SECOND,
        };
        Some((column, gcd(grain, zone_grain)))
    }

    /// The column of which `expr` changes at most the zone, and whether any zone is not UTC.
    fn time_column(&self, expr: &Expr) -> Option<(usize, bool)> {
        let zoned = |data_type: &DataType| match data_type {
            // A cast to a coarser unit rounds towards zero, which moves borders before 1970.
            DataType::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, zone) => {
                Some(!matches!(zone.as_deref(), None | Some("UTC" | "+00:00")))
            }
            _ => None,
        };
        match expr {
            Expr::Cast(cast) => {
                let (column, inner) = self.time_column(&cast.expr)?;
                Some((column, inner | zoned(cast.field.data_type())?))
            }
            Expr::ScalarFunction(call) if call.name() == "to_local_time" => {
                self.time_column(call.args.first()?)
            }
            _ => column_index(expr)
                .and_then(|column| Some((column, zoned(self.inputs.get(column)?)?))),
        }
    }
}

fn part_grain(part: &ScalarValue) -> Option<i64> {
    match part.try_as_str()??.to_lowercase().trim_end_matches('s') {
        "year" | "isoyear" | "quarter" | "month" | "week" | "day" | "doy" | "dow" | "isodow" => {
            Some(DAY)
        }
        "hour" => Some(HOUR),
        "minute" => Some(MINUTE),
        _ => None,
    }
}

fn interval_grain(interval: &ScalarValue) -> Option<i64> {
    let ScalarValue::IntervalMonthDayNano(Some(interval)) = interval else { return None };
    Some(gcd(DAY, interval.nanoseconds.rem_euclid(DAY)))
}

pub(crate) fn nanoseconds(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
