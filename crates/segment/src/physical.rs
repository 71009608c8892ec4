//! Every SQL value as either a 64-bit integer or bytes.
//!
//! Two values of a type are equal, or in order, exactly when their physical forms are.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Int64Array,
        StringArray, UInt32Array, make_array, new_null_array,
    },
    compute::{CastOptions, cast_with_options, concat, take},
    datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, UInt64Type},
    error::ArrowError,
    row::{RowConverter, SortField},
};

use crate::Value;

/// The most digits that fit in an `i64`.
const INTEGER_DIGITS: u8 = 18;

#[derive(Clone, Debug, PartialEq)]
pub enum Physical {
    Ints(Int64Array),
    Bytes(BinaryArray),
}

impl Physical {
    /// Whether values of `data_type` become integers.
    pub fn is_integer(data_type: &DataType) -> bool {
        match data_type {
            DataType::Boolean => true,
            DataType::Decimal128(digits, _) => *digits <= INTEGER_DIGITS,
            DataType::Dictionary(_, values) => Self::is_integer(values),
            DataType::Interval(_) => false,
            other => other.primitive_width().is_some_and(|width| width <= 8),
        }
    }

    pub fn of(array: &dyn Array) -> Result<Self, ArrowError> {
        use DataType::*;
        let data_type = array.data_type();
        Ok(match data_type {
            Int64 => Self::Ints(array.as_primitive().clone()),
            Binary => Self::Bytes(array.as_binary().clone()),
            Dictionary(_, values) => return Self::of(&cast(array, values)?),
            UInt64 => Self::Ints(array.as_primitive::<UInt64Type>().unary(|n| n as i64 ^ i64::MIN)),
            Float16 | Float32 | Float64 => {
                Self::Ints(cast(array, &Float64)?.as_primitive::<Float64Type>().unary(float_to_int))
            }
            Decimal128(..=INTEGER_DIGITS, _) => {
                Self::Ints(array.as_primitive::<Decimal128Type>().unary(|n| n as i64))
            }
            Decimal128(..) => {
                let decimals = array.as_primitive::<Decimal128Type>().iter();
                Self::Bytes(decimals.map(|n| n.map(|n| (n ^ i128::MIN).to_be_bytes())).collect())
            }
            _ if Self::is_integer(data_type) => {
                let integers = retype(array, integer_twin(data_type))?;
                Self::Ints(cast(&integers, &Int64)?.as_primitive().clone())
            }
            Utf8 => Self::Bytes(array.as_string::<i32>().clone().into()),
            Null | LargeUtf8 | Utf8View | LargeBinary | BinaryView => {
                Self::Bytes(cast(array, &Binary)?.as_binary().clone())
            }
            _ => {
                let rows =
                    row_format(data_type)?.convert_columns(&[make_array(array.to_data())])?;
                let (offsets, bytes, _) = rows.try_into_binary()?.into_parts();
                Self::Bytes(BinaryArray::try_new(offsets, bytes, array.logical_nulls())?)
            }
        })
    }

    /// The inverse of [`Physical::of`].
    pub fn to_array(&self, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        use DataType::*;
        Ok(match (self, data_type) {
            (_, Null) => new_null_array(&Null, self.len()),
            (_, Dictionary(_, values)) => cast(&self.to_array(values)?, data_type)?,
            (Self::Ints(ints), Boolean) => Arc::new(BooleanArray::from_unary(ints, |n| n != 0)),
            (Self::Ints(ints), UInt64) => {
                Arc::new(ints.unary::<_, UInt64Type>(|n| (n ^ i64::MIN) as u64))
            }
            (Self::Ints(ints), Float16 | Float32 | Float64) => {
                cast(&ints.unary::<_, Float64Type>(int_to_float), data_type)?
            }
            (Self::Ints(ints), Decimal128(..)) => Arc::new(
                ints.unary::<_, Decimal128Type>(i128::from).with_data_type(data_type.clone()),
            ),
            (Self::Ints(ints), _) => retype(&cast(ints, integer_twin(data_type))?, data_type)?,
            (Self::Bytes(bytes), Decimal128(..)) => {
                let decimal = |bytes: &[u8]| bytes.try_into().ok().map(i128::from_be_bytes);
                let decimals = bytes.iter().map(|n| Some(decimal(n?)? ^ i128::MIN));
                Arc::new(Decimal128Array::from_iter(decimals).with_data_type(data_type.clone()))
            }
            (Self::Bytes(bytes), Utf8) => Arc::new(StringArray::try_from_binary(bytes.clone())?),
            (Self::Bytes(bytes), LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView) => {
                cast(bytes, data_type)?
            }
            (Self::Bytes(bytes), _) => {
                let format = row_format(data_type)?;
                let null = format.convert_columns(&[new_null_array(data_type, 1)])?;
                let parser = format.parser();
                let rows = bytes.iter().map(|row| row.map_or(null.row(0), |row| parser.parse(row)));
                format.convert_rows(rows)?.remove(0)
            }
        })
    }

    /// Collects values, which must all be of the form that `integers` says.
    pub fn collect<'a>(integers: bool, values: impl Iterator<Item = Option<Value<'a>>>) -> Self {
        if integers {
            Self::Ints(values.map(|value| value?.integer()).collect())
        } else {
            Self::Bytes(values.map(|value| value?.bytes()).collect())
        }
    }

    /// Joins one or more arrays that [`Self::as_array`] gave.
    pub fn join(arrays: &[ArrayRef]) -> Result<Self, ArrowError> {
        Self::of(&concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    /// The values at `places`.
    pub fn take(&self, places: &UInt32Array) -> Result<Self, ArrowError> {
        Self::of(&take(self.as_array(), places, None)?)
    }

    pub fn as_array(&self) -> &dyn Array {
        match self {
            Self::Ints(ints) => ints,
            Self::Bytes(bytes) => bytes,
        }
    }

    pub fn holds_integers(&self) -> bool {
        matches!(self, Self::Ints(_))
    }

    pub fn len(&self) -> usize {
        self.as_array().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<Value<'_>> {
        match self {
            Self::Ints(ints) => ints.is_valid(row).then(|| Value::Int(ints.value(row))),
            Self::Bytes(bytes) => bytes.is_valid(row).then(|| Value::Bytes(bytes.value(row))),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<Value<'_>>> {
        (0..self.len()).map(|row| self.get(row))
    }
}

/// A cast that fails where a value does not fit, rather than making it NULL.
pub fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// The integer type with the same bits as `data_type`.
fn integer_twin(data_type: &DataType) -> &DataType {
    match data_type.primitive_width() {
        _ if data_type.is_integer() => data_type,
        Some(4) => &DataType::Int32,
        Some(_) => &DataType::Int64,
        None => data_type,
    }
}

fn retype(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    if let Some(ints) = array.as_primitive_opt::<Int64Type>().filter(|_| *to == DataType::Int64) {
        return Ok(Arc::new(ints.clone()));
    }
    Ok(make_array(array.to_data().into_builder().data_type(to.clone()).build()?))
}

/// Types that no table stores, such as lists, borrow Arrow's comparable row format.
fn row_format(data_type: &DataType) -> Result<RowConverter, ArrowError> {
    RowConverter::new(vec![SortField::new(data_type.clone())])
}

/// SQL has one zero and one NaN, which sorts last.
fn float_to_int(float: f64) -> i64 {
    let bits = if float.is_nan() { f64::NAN } else { float + 0.0 }.to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

fn int_to_float(int: i64) -> f64 {
    f64::from_bits((int ^ ((int >> 63) & i64::MAX)) as u64)
}

#[cfg(test)]
mod tests {
    use arrow::array::{
        Date32Array, Float32Array, Float64Array, Int8Array, IntervalYearMonthArray,
        TimestampMicrosecondArray, UInt64Array,
    };

    use super::*;

    #[test]
    fn every_type_comes_back_and_keeps_its_order() {
        let decimals = Decimal128Array::from(vec![Some(-5), None, Some(7)]);
        let arrays: [ArrayRef; 10] = [
            Arc::new(BooleanArray::from(vec![Some(false), None, Some(true)])),
            Arc::new(Int8Array::from(vec![Some(-1), None, Some(1)])),
            Arc::new(UInt64Array::from(vec![Some(1), None, Some(u64::MAX)])),
            Arc::new(Float32Array::from(vec![Some(-2.1), None, Some(-1.1)])),
            Arc::new(Date32Array::from(vec![Some(-3), None, Some(3)])),
            Arc::new(
                TimestampMicrosecondArray::from(vec![Some(1), None, Some(2)]).with_timezone("UTC"),
            ),
            Arc::new(decimals.clone().with_precision_and_scale(10, 2).unwrap()),
            Arc::new(decimals),
            Arc::new(StringArray::from(vec![Some(""), None, Some("東京")])),
            Arc::new(IntervalYearMonthArray::from(vec![Some(-1), None, Some(1)])),
        ];
        for array in arrays {
            let physical = Physical::of(&array).unwrap();
            assert_eq!(physical.holds_integers(), Physical::is_integer(array.data_type()));
            assert!(physical.get(0) < physical.get(2), "{array:?}");
            assert_eq!(&physical.to_array(array.data_type()).unwrap(), &array);
        }
    }

    #[test]
    fn zeros_are_one_value_and_so_are_nans() {
        let other_nan = f64::from_bits(f64::NAN.to_bits() | 1 << 63 | 1);
        let floats = Physical::of(&Float64Array::from(vec![0.0, -0.0, f64::NAN, other_nan]));
        let floats = floats.unwrap();
        assert_eq!(floats.get(0), floats.get(1));
        assert_eq!(floats.get(2), floats.get(3));
    }
}
