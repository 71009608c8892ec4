//! From a typed array to the type of its column.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, Int64Array, StringArray, make_array, new_null_array},
    compute::{CastOptions, cast_with_options},
    datatypes::{DataType, Int64Type, TimeUnit},
    error::ArrowError,
};
use chrono_tz::Tz;
use headcount_segment::column_type;

use crate::value::{Basis, Cell, Form, Reading, instant_of_local};

/// A dictionary goes with every batch, so a larger one costs more than it saves.
const MAX_DICTIONARY_BYTES: usize = 8 << 20;

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// `array` in the type of `reading`, if the two types are alike. Otherwise its values must be
/// [`Spelled`] and read one by one, by the same rules as text.
pub fn adapt(array: &ArrayRef, reading: &Reading) -> Result<Option<ArrayRef>, ArrowError> {
    let (from, to) = (array.data_type(), &reading.data_type);
    let is_alike = column_type(from, "UTC").as_ref() == Some(to);
    Ok(Some(match (from, to) {
        (DataType::Null, _) => new_null_array(to, array.len()),
        _ if matches!(reading.basis, Basis::Widened(_)) => return Ok(None),
        (DataType::Timestamp(_, zone), DataType::Timestamp(unit, _)) => {
            let counts =
                cast(&cast(array, &DataType::Timestamp(*unit, zone.clone()))?, &DataType::Int64)?;
            let counts = match (zone, reading.spelling.zone) {
                (Some(_), _) | (None, Tz::UTC) => counts,
                (None, local) => Arc::new(from_local(counts.as_primitive(), *unit, local)?),
            };
            make_array(counts.to_data().into_builder().data_type(to.clone()).build()?)
        }
        (DataType::Dictionary(..), DataType::Utf8) => {
            let values = array.as_any_dictionary().values();
            let size = values.to_data().get_slice_memory_size()?;
            let is_worth_it = size <= MAX_DICTIONARY_BYTES && values.len() <= array.len();
            if is_worth_it { array.clone() } else { cast(array, to)? }
        }
        (DataType::Binary, DataType::Utf8) | (DataType::Float32, DataType::Float64) => {
            cast(array, to)?
        }
        _ if is_alike => cast(array, to)?,
        _ => return Ok(None),
    }))
}

fn from_local(counts: &Int64Array, unit: TimeUnit, zone: Tz) -> Result<Int64Array, ArrowError> {
    let per_second = if unit == TimeUnit::Nanosecond { 1_000_000_000 } else { 1_000_000 };
    counts.try_unary::<_, Int64Type, _>(|count| {
        let seconds = count.div_euclid(per_second);
        let shift = instant_of_local(seconds, zone).map(|instant| (instant - seconds) * per_second);
        let instant = shift.and_then(|shift| count.checked_add(shift));
        instant.ok_or_else(|| ArrowError::CastError(format!("the time {count} is out of range")))
    })
}

/// A typed array's values as text.
pub struct Spelled {
    texts: StringArray,
    form: Form,
    is_float: bool,
}

impl Spelled {
    pub fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        let is_literal = array.data_type().is_numeric() || array.data_type() == &DataType::Boolean;
        let texts = match array.data_type() {
            DataType::FixedSizeBinary(_) => {
                cast(&cast(array, &DataType::Binary)?, &DataType::Utf8)?
            }
            _ => cast(array, &DataType::Utf8)?,
        };
        Ok(Self {
            texts: texts.as_string().clone(),
            form: if is_literal { Form::Literal } else { Form::String },
            is_float: array.data_type().is_floating(),
        })
    }

    pub fn cell(&self, row: usize) -> Cell<'_> {
        if self.texts.is_null(row) {
            return Cell::NULL;
        }
        let text = self.texts.value(row);
        // A data frame keeps integer IDs as floats once one is missing.
        let text = text.strip_suffix(".0").filter(|_| self.is_float).unwrap_or(text);
        Cell { text, form: self.form }
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        (0..self.texts.len()).map(|row| self.cell(row))
    }
}
