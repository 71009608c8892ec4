//! `TIMESTAMP '… +02:00'` is that instant. DataFusion would drop the offset, and the time would
//! then be read in the table's zone.

use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::FixedOffset;
use datafusion::sql::sqlparser::ast::{DataType, Expr, Query, TimezoneInfo};
use headcount_walk::Walk;

pub(super) fn keep(query: &mut Query) {
    query.walk_exprs(|expr| {
        let (data_type, value) = match expr {
            Expr::TypedString(literal) => (&mut literal.data_type, &literal.value),
            Expr::Cast { expr, data_type, .. } => match &**expr {
                Expr::Value(value) => (data_type, value),
                _ => return,
            },
            _ => return,
        };
        if let DataType::Timestamp(_, zone @ TimezoneInfo::None) = data_type
            && value.clone().into_string().is_some_and(|text| has_offset(&text))
        {
            *zone = TimezoneInfo::WithTimeZone;
        }
    });
}

/// Whether `text` is the same instant in any zone.
fn has_offset(text: &str) -> bool {
    let instant = |east| string_to_datetime(&FixedOffset::east_opt(east)?, text).ok();
    instant(0).is_some() && instant(0) == instant(3600)
}
