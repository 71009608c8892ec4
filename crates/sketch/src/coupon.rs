//! The 32 bits of a value's hash that an HLL sketch needs, as DataSketches computes them.

use std::hash::{Hash, Hasher};

use arrow::{
    array::{Array, AsArray},
    datatypes::{DataType, Float64Type, UInt64Type},
    error::ArrowError,
};
use datasketches::{hash::value::raw_bytes, hll::Coupon};
use headcount_segment::{Physical, Value, cast};

/// Each value's coupon, and 0 for NULL.
pub fn coupons(array: &dyn Array) -> Result<Vec<u32>, ArrowError> {
    let physical = Physical::of(array)?;
    // The physical forms of these two keep their order, and other libraries hash their bits.
    Ok(match array.data_type() {
        DataType::UInt64 => {
            array.as_primitive::<UInt64Type>().iter().map(|n| n.map_or(0, coupon)).collect()
        }
        float if float.is_floating() => {
            let floats = cast(&physical.to_array(float)?, &DataType::Float64)?;
            let floats = floats.as_primitive::<Float64Type>().iter();
            floats.map(|float| float.map_or(0, |float| coupon(float.to_bits()))).collect()
        }
        _ => physical
            .iter()
            .map(|value| match value {
                None => 0,
                Some(Value::Int(int)) => coupon(int),
                Some(Value::Bytes(bytes)) => coupon(raw_bytes::from_slice(bytes)),
            })
            .collect(),
    })
}

fn coupon(value: impl Hash) -> u32 {
    let mut bits = Bits(0);
    Coupon::from_value(value).hash(&mut bits);
    bits.0
}

/// A `Coupon` shows its bits to a hasher and to nothing else.
struct Bits(u32);

impl Hasher for Bits {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(0, u32::from_ne_bytes);
    }

    fn finish(&self) -> u64 {
        self.0.into()
    }
}
