//! The type of a new column.

use arrow::datatypes::{DataType, TimeUnit};
use headcount_segment::column_type;

use super::{Column, Conventions, Facts};
use crate::{
    evidence::Fits,
    names::is_id,
    value::{Basis, Role},
};

/// Gives a column that the table lacks the narrowest type that holds its values, in its role.
pub(super) fn settle(column: &mut Column, facts: Facts, conventions: &Conventions) {
    if column.exists {
        return;
    }
    let zone = facts.timezone().name();
    let untyped = || column.parts().filter(|(_, part)| part.stored.is_none());
    let fits = untyped().fold(Fits::ALL, |all, (file, part)| {
        let (mark, order) = conventions.of(file, &part.evidence);
        all.and(part.evidence.fits.under(mark, order))
    });
    let fits = match column.role {
        Role::Key | Role::Id if is_id(&column.name) => fits.only_integers(),
        Role::Key => fits.without_measures(),
        _ => fits,
    };
    let inferred =
        untyped().any(|(_, part)| part.evidence.values > 0).then(|| fits.narrowest(zone));
    let stored = column.parts().filter_map(|(_, part)| part.stored.as_ref());
    let stored =
        stored.filter(|stored| !stored.is_null()).filter_map(|stored| column_type(stored, zone));
    let wider = |left, right| common_type(left, right, column.role);
    (column.data_type, column.basis) = match (stored.reduce(wider), inferred) {
        (None, None) => (DataType::Utf8, Basis::Unseen),
        (None, Some(inferred)) => (inferred, Basis::Inferred),
        (Some(stored), inferred) => (inferred.into_iter().fold(stored, wider), Basis::Declared),
    };
}

/// A type for the values of both.
fn common_type(left: DataType, right: DataType, role: Role) -> DataType {
    use DataType::*;
    match (left, right) {
        (left, right) if left == right => left,
        (Int64, Float32 | Float64) | (Float32 | Float64, Int64) if role.is_id() => Int64,
        (Decimal128(_, left), Decimal128(_, right)) => Decimal128(38, left.max(right)),
        (Decimal128(_, scale), Int64 | UInt64) | (Int64 | UInt64, Decimal128(_, scale)) => {
            Decimal128(38, scale.max(0))
        }
        (Int64, UInt64) | (UInt64, Int64) => Decimal128(20, 0),
        (left, right) if left.is_numeric() && right.is_numeric() && !role.is_id() => Float64,
        (finer @ Timestamp(TimeUnit::Nanosecond, _), Timestamp(..))
        | (Timestamp(..), finer @ Timestamp(..))
        | (finer @ Timestamp(..), Date32)
        | (Date32, finer @ Timestamp(..)) => finer,
        _ => Utf8,
    }
}
