//! Adds values up. Integers and decimals are added in 128 bits, so they never wrap.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayRef, ArrowPrimitiveType, AsArray, Decimal128Array, Float64Array, PrimitiveArray,
    },
    datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, UInt64Type},
};

use super::{Accumulator, Groups, grow, take_all};
use crate::{MeasureKind, Result, ScanError, expr::ValueExpr, rows::Rows, simd};

pub(super) struct Sum<'a> {
    values: ValueExpr<'a>,
    /// Only one of these is used. A group with no values has no sum.
    exact: Vec<Option<i128>>,
    floats: Vec<Option<f64>>,
}

impl<'a> Sum<'a> {
    pub fn new(values: ValueExpr<'a>) -> Self {
        Self { values, exact: Vec::new(), floats: Vec::new() }
    }

    fn add_exact<T>(&mut self, values: &PrimitiveArray<T>, groups: Groups) -> Result<()>
    where
        T: ArrowPrimitiveType<Native: Into<i128>>,
    {
        grow(&mut self.exact, groups.bound, None);
        let mut overflowed = false;
        let sums = &mut self.exact[..];
        groups.ids.for_each(values.len(), |row, group| {
            if values.is_valid(row) {
                let (sum, overflow) =
                    sums[group].unwrap_or(0).overflowing_add(values.value(row).into());
                sums[group] = Some(sum);
                overflowed |= overflow;
            }
        });
        if overflowed { Err(ScanError::SumOverflow) } else { Ok(()) }
    }
}

impl Accumulator for Sum<'_> {
    fn add(&mut self, batch: &Rows, groups: Groups) -> Result<()> {
        let values = self.values.array(batch)?;
        match values.data_type() {
            DataType::Int64 => self.add_exact(values.as_primitive::<Int64Type>(), groups),
            DataType::UInt64 => self.add_exact(values.as_primitive::<UInt64Type>(), groups),
            DataType::Decimal128(..) => {
                self.add_exact(values.as_primitive::<Decimal128Type>(), groups)
            }
            DataType::Float64 => {
                grow(&mut self.floats, groups.bound, None);
                let (values, sums) = (values.as_primitive::<Float64Type>(), &mut self.floats[..]);
                groups.ids.for_each(values.len(), |row, group| {
                    if values.is_valid(row) {
                        *sums[group].get_or_insert(0.0) += values.value(row);
                    }
                });
                Ok(())
            }
            _ => Err(ScanError::InvalidPlan("a sum of something that is not a number")),
        }
    }

    fn take(&mut self, groups: &[u32], bound: usize) -> Result<ArrayRef> {
        let data_type = MeasureKind::Sum.output_type(self.values.data_type());
        if data_type == DataType::Float64 {
            let sums = simd::gather(&take_all(&mut self.floats, bound, None), groups);
            return Ok(Arc::new(Float64Array::from(sums)));
        }
        let sums =
            Decimal128Array::from(simd::gather(&take_all(&mut self.exact, bound, None), groups));
        sums.validate_decimal_precision(38).map_err(|_| ScanError::SumOverflow)?;
        Ok(Arc::new(sums.with_data_type(data_type)))
    }

    fn memory_bytes(&self) -> usize {
        size_of_val(&self.exact[..]) + size_of_val(&self.floats[..])
    }
}
