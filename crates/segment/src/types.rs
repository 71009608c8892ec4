//! The types that a table's columns can have.

use arrow::datatypes::{DataType, TimeUnit};

/// The column type that holds every value of `data_type`, if there is one.
pub fn column_type(data_type: &DataType, timezone: &str) -> Option<DataType> {
    use DataType::*;
    Some(match data_type {
        Boolean | UInt64 | Float32 | Float64 => data_type.clone(),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Int64,
        Float16 => Float32,
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits @ ..=38, scale) => Decimal128(*digits, *scale),
        Date32 | Date64 => Date32,
        Timestamp(TimeUnit::Nanosecond, _) => {
            Timestamp(TimeUnit::Nanosecond, Some(timezone.into()))
        }
        Timestamp(..) => Timestamp(TimeUnit::Microsecond, Some(timezone.into())),
        Time32(_) | Time64(_) => Time64(TimeUnit::Nanosecond),
        Null | Utf8 | LargeUtf8 | Utf8View => Utf8,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Dictionary(_, values) => return column_type(values, timezone),
        _ => return None,
    })
}

/// A type as SQL spells it.
pub fn sql_name(data_type: &DataType) -> String {
    use DataType::*;
    match column_type(data_type, "UTC").as_ref().unwrap_or(data_type) {
        Boolean => "BOOLEAN".into(),
        Int64 => "BIGINT".into(),
        UInt64 => "BIGINT UNSIGNED".into(),
        Float32 => "REAL".into(),
        Float64 => "DOUBLE".into(),
        Decimal128(digits, scale) => format!("DECIMAL({digits}, {scale})"),
        Date32 => "DATE".into(),
        Timestamp(TimeUnit::Nanosecond, _) => "TIMESTAMP(9)".into(),
        Timestamp(..) => "TIMESTAMP".into(),
        Time64(_) => "TIME".into(),
        Utf8 => "TEXT".into(),
        Binary => "BYTEA".into(),
        Interval(_) | Duration(_) => "INTERVAL".into(),
        List(item) | LargeList(item) => format!("{}[]", sql_name(item.data_type())),
        other => other.to_string(),
    }
}
