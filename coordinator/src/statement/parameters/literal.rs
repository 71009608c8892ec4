//! Values as the literals that mean exactly them.

use arrow::{
    array::{Array, ArrayRef, AsArray},
    compute::{CastOptions, cast_with_options},
    datatypes::{DataType, Float64Type, IntervalUnit, TimeUnit},
    error::ArrowError,
    util::display::{ArrayFormatter, FormatOptions},
};
use datafusion::sql::sqlparser::ast::{
    self, CastKind, ExactNumberInfo, Expr, TimezoneInfo, UnaryOperator, Value,
};
use headcount_proto::v1::{self, value::Kind};
use headcount_segment::{column_type, sql_name};

pub(super) fn of_value(value: &v1::Value) -> Expr {
    match &value.kind {
        None => Expr::value(Value::Null),
        Some(Kind::Boolean(value)) => Expr::value(Value::Boolean(*value)),
        Some(Kind::Integer(value)) => number(value.to_string()),
        Some(Kind::Unsigned(value)) => number(value.to_string()),
        Some(Kind::Real(value)) => real(*value),
        Some(Kind::Text(value)) => text(value.clone()),
        Some(Kind::Binary(value)) => Expr::value(Value::HexStringLiteral(hex::encode(value))),
    }
}

pub(super) fn of_array(array: &ArrayRef) -> Result<Vec<Expr>, ArrowError> {
    use DataType::*;
    let plain = match array.data_type() {
        Timestamp(unit, zone) => Timestamp((*unit).max(TimeUnit::Microsecond), zone.clone()),
        Duration(_) | Interval(_) => Interval(IntervalUnit::MonthDayNano),
        List(item) | LargeList(item) | FixedSizeList(item, _) => List(item.clone()),
        other => column_type(other, "UTC").ok_or_else(|| {
            ArrowError::CastError(format!("a parameter cannot be {}", sql_name(other)))
        })?,
    };
    let array =
        cast_with_options(array, &plain, &CastOptions { safe: false, ..Default::default() })?;
    let formatter = ArrayFormatter::try_new(&array, &FormatOptions::new())?;
    let literal = |row| {
        if array.is_null(row) {
            return Ok(Expr::value(Value::Null));
        }
        let spelled = || formatter.value(row).try_to_string();
        let as_type = match &plain {
            Boolean => return Ok(Expr::value(Value::Boolean(array.as_boolean().value(row)))),
            Int64 | UInt64 => return spelled().map(number),
            Float64 => return Ok(real(array.as_primitive::<Float64Type>().value(row))),
            Binary => return spelled().map(|hex| Expr::value(Value::HexStringLiteral(hex))),
            List(_) => {
                let elem = of_array(&array.as_list::<i32>().value(row))?;
                return Ok(Expr::Array(ast::Array { elem, named: true }));
            }
            Float32 => ast::DataType::Real,
            Decimal128(digits, scale) => ast::DataType::Decimal(
                ExactNumberInfo::PrecisionAndScale((*digits).into(), (*scale).into()),
            ),
            Date32 => ast::DataType::Date,
            Time64(_) => ast::DataType::Time(None, TimezoneInfo::None),
            Timestamp(unit, zone) => ast::DataType::Timestamp(
                Some(if *unit == TimeUnit::Nanosecond { 9 } else { 6 }),
                if zone.is_some() { TimezoneInfo::WithTimeZone } else { TimezoneInfo::None },
            ),
            Interval(_) => ast::DataType::Interval { fields: None, precision: None },
            _ => return spelled().map(text),
        };
        Ok(cast(spelled()?, as_type))
    };
    (0..array.len()).map(literal).collect()
}

fn text(value: String) -> Expr {
    Expr::value(Value::SingleQuotedString(value))
}

fn number(spelled: String) -> Expr {
    match spelled.strip_prefix('-') {
        Some(digits) => {
            Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(number(digits.into())) }
        }
        None => Expr::value(Value::Number(spelled, false)),
    }
}

fn real(value: f64) -> Expr {
    let spelled = format!("{value:?}");
    match value.is_finite() {
        true => number(spelled),
        false => cast(spelled, ast::DataType::Double(ExactNumberInfo::None)),
    }
}

fn cast(spelled: String, data_type: ast::DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(text(spelled)), data_type, format: None }
}
