//! Sets and sketches as Arrow types: structs, so that no other value passes for one and so that
//! a set's type names its element's.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, LargeBinaryArray, StructArray, new_null_array},
    datatypes::{DataType, Field},
};
use datafusion::{common::internal_err, error::Result};
use headcount_segment::column_type;

const SET: &str = "headcount set";
const SKETCH: &str = "headcount sketch";

pub fn set_type(element: &DataType) -> DataType {
    let bytes = Field::new(SET, DataType::LargeBinary, true);
    DataType::Struct(vec![bytes, Field::new("of", element.clone(), true)].into())
}

pub fn sketch_type() -> DataType {
    DataType::Struct(vec![Field::new(SKETCH, DataType::LargeBinary, true)].into())
}

/// The type of a set's members, if `data_type` is a set's.
pub fn element_type(data_type: &DataType) -> Option<&DataType> {
    let DataType::Struct(fields) = data_type else { return None };
    let [bytes, element] = &fields[..] else { return None };
    (bytes.name() == SET && bytes.data_type() == &DataType::LargeBinary)
        .then(|| element.data_type())
}

pub fn is_sketch(data_type: &DataType) -> bool {
    *data_type == sketch_type()
}

/// The type in which values become members, so that narrow and wide integers are the same ID.
pub(super) fn member_type(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Timestamp(..) => Some(data_type.clone()),
        other => column_type(other, "UTC"),
    }
}

/// Serialized sets or sketches as values of `data_type`.
pub fn wrap(bytes: LargeBinaryArray, data_type: &DataType) -> Result<ArrayRef> {
    let DataType::Struct(fields) = data_type else {
        return internal_err!("{data_type} is neither a set nor a sketch");
    };
    let (rows, nulls) = (bytes.len(), bytes.nulls().cloned());
    let unused = fields.iter().skip(1).map(|field| new_null_array(field.data_type(), rows));
    let columns = std::iter::once(Arc::new(bytes) as ArrayRef).chain(unused).collect();
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns, nulls)?))
}

/// One row of what [`wrap`] made.
pub(super) fn bytes_at(array: &dyn Array, row: usize) -> Option<&[u8]> {
    let bytes = array.as_struct_opt()?.column(0).as_binary_opt::<i64>()?;
    (array.is_valid(row) && bytes.is_valid(row)).then(|| bytes.value(row))
}
