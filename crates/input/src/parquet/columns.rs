//! From a Parquet file's nested fields to a table's flat columns.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, make_array},
    buffer::NullBuffer,
    datatypes::{DataType, Field, FieldRef, Fields, TimeUnit},
};
use headcount_segment::{column_type, sql_name};
use parquet::{
    basic::{LogicalType, Type},
    errors::{ParquetError, Result},
    schema::types::SchemaDescriptor,
};

use crate::names::unique;

#[derive(Clone, Debug)]
pub struct Column {
    /// Such as `actor.id`.
    pub name: String,
    pub data_type: DataType,
    pub(super) root: usize,
    pub(super) leaf: usize,
    is_uuid: bool,
}

/// The fields as they should be read, the columns that they give, and those that they cannot.
pub fn describe(fields: &Fields, leaves: &SchemaDescriptor) -> (Fields, Vec<Column>, Vec<String>) {
    let mut walk = Walk { leaves, next_leaf: 0, columns: Vec::new(), left_out: Vec::new() };
    let fields =
        fields.iter().enumerate().map(|(root, field)| walk.field(field, root, &[])).collect();
    let names = unique(walk.columns.iter().map(|column| column.name.clone()).collect());
    walk.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
    (fields, walk.columns, walk.left_out)
}

struct Walk<'a> {
    leaves: &'a SchemaDescriptor,
    next_leaf: usize,
    columns: Vec<Column>,
    left_out: Vec<String>,
}

impl Walk<'_> {
    fn field(&mut self, field: &FieldRef, root: usize, parents: &[String]) -> FieldRef {
        let path = [parents, std::slice::from_ref(field.name())].concat();
        let name = match path.join(".").trim() {
            "" => format!("column{}", root + 1),
            name => name.into(),
        };
        let retyped = |data_type| Arc::new(Field::clone(field).with_data_type(data_type));
        if let DataType::Struct(children) = field.data_type() {
            let children = children.iter().map(|child| self.field(child, root, &path));
            return retyped(DataType::Struct(children.collect()));
        }
        let leaf = self.next_leaf;
        if column_type(field.data_type(), "UTC").is_none() {
            self.left_out.push(format!("{name} ({})", sql_name(field.data_type())));
            let inside = self.leaves.columns()[leaf..].iter();
            self.next_leaf +=
                inside.take_while(|leaf| leaf.path().parts().starts_with(&path)).count();
            return field.clone();
        }
        self.next_leaf += 1;
        let stored = self.leaves.column(leaf);
        let read_as = match field.data_type() {
            // These are instants, and nanoseconds would overflow outside 1677 to 2262.
            _ if stored.physical_type() == Type::INT96 => {
                DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            DataType::Dictionary(_, values) => plain(values),
            other => plain(other),
        };
        let is_uuid = matches!(stored.logical_type_ref(), Some(LogicalType::Uuid));
        let data_type = if is_uuid { DataType::Utf8 } else { read_as.clone() };
        self.columns.push(Column { name, data_type, root, leaf, is_uuid });
        retyped(read_as)
    }
}

fn plain(data_type: &DataType) -> DataType {
    match data_type {
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
        other => other.clone(),
    }
}

/// An array for each of `columns`, which are those that `batch` was read with.
pub fn flatten(batch: &RecordBatch, columns: &[Column]) -> Result<Vec<ArrayRef>> {
    let mut arrays = Vec::new();
    batch.columns().iter().try_for_each(|array| add_leaves(array, None, &mut arrays))?;
    if arrays.len() != columns.len() {
        return Err(ParquetError::General("the columns differ from the file's schema".into()));
    }
    for (array, _) in arrays.iter_mut().zip(columns).filter(|(_, column)| column.is_uuid) {
        let text = |bytes| Some(uuid::Uuid::from_slice(bytes).ok()?.to_string());
        *array = Arc::new(
            array.as_fixed_size_binary().iter().map(|id| text(id?)).collect::<StringArray>(),
        );
    }
    Ok(arrays)
}

fn add_leaves(
    array: &ArrayRef,
    parent: Option<&NullBuffer>,
    leaves: &mut Vec<ArrayRef>,
) -> Result<()> {
    let nulls = NullBuffer::union(parent, array.nulls());
    match array.as_struct_opt() {
        Some(fields) => {
            fields
                .columns()
                .iter()
                .try_for_each(|child| add_leaves(child, nulls.as_ref(), leaves))?;
        }
        None if parent.is_none() || array.data_type().is_null() => leaves.push(array.clone()),
        None => leaves.push(make_array(array.to_data().into_builder().nulls(nulls).build()?)),
    }
    Ok(())
}
