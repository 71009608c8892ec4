//! Scalar functions of HLL sketches. A NULL sketch, as an outer join gives, is the empty sketch.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, Float64Array, Int64Array},
    datatypes::DataType,
};
use datafusion::{
    common::{ScalarValue, exec_err, plan_err},
    error::Result,
};
use headcount_sketch::{DEFAULT_LG_K, Hll, LG_K_RANGE};

use super::{
    Typing,
    algebra::sketch_error,
    is_sketch,
    scalar::{Call, Definition},
};

const BOUND_USAGE: &str = "(sketch, sigmas), with a sketch from hll_agg";

pub(super) const SCALARS: &[Definition] = &[
    Definition {
        name: "hll_count",
        usage: "(sketch), with a sketch from hll_agg",
        typing: |args| {
            matches!(args, [sketch] if is_sketch(sketch)).then(|| (args.into(), DataType::Int64))
        },
        run: |call| {
            let estimate = |row| sketch(call, row)?.estimate().map_err(sketch_error);
            Ok(Arc::new(call.map::<_, Int64Array>(|row| Ok(Some(estimate(row)?.round() as i64)))?))
        },
    },
    Definition {
        name: "hll_lower_bound",
        usage: BOUND_USAGE,
        typing: bound_typing,
        run: |call| bound(call, |bounds| bounds.0),
    },
    Definition {
        name: "hll_upper_bound",
        usage: BOUND_USAGE,
        typing: bound_typing,
        run: |call| bound(call, |bounds| bounds.1),
    },
];

/// The precision that an argument asks for, given its value if it is a constant.
pub fn lg_k(constant: Option<&ScalarValue>) -> Result<u8> {
    match constant.map(|value| value.cast_to(&DataType::UInt8)) {
        Some(Ok(ScalarValue::UInt8(Some(lg_k)))) if LG_K_RANGE.contains(&lg_k) => Ok(lg_k),
        _ => plan_err!("lg_k must be a number from {} to {}", LG_K_RANGE.start(), LG_K_RANGE.end()),
    }
}

pub(super) fn sketch(call: &Call, row: usize) -> Result<Hll> {
    call.bytes(0, row).map_or(Ok(Hll::new(DEFAULT_LG_K)), Hll::from_bytes).map_err(sketch_error)
}

fn bound_typing(args: &[DataType]) -> Option<Typing> {
    let [sketch, sigmas] = args else { return None };
    (is_sketch(sketch) && sigmas.is_integer())
        .then(|| (vec![sketch.clone(), DataType::Int64], DataType::Float64))
}

fn bound(call: &Call, pick: fn((f64, f64)) -> f64) -> Result<ArrayRef> {
    let bounds: Float64Array = call.map(|row| match call.integer(1, row) {
        Some(sigmas @ 1..=3) => {
            Ok(Some(pick(sketch(call, row)?.bounds(sigmas as u8).map_err(sketch_error)?)))
        }
        _ => exec_err!("sigmas must be 1, 2 or 3"),
    })?;
    Ok(Arc::new(bounds))
}
