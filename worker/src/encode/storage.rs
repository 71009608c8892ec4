//! Chooses between a dictionary and plain values, from a column's first rows.
//! The choice changes how fast the column is counted, and never what the count is.

use arrow::{array::ArrayRef, datatypes::DataType};
use headcount_catalog::{Column, Table};
use headcount_segment::{Physical, Storage, Value, ValueSet};

use crate::error::Result;

const MOST_SAMPLED: usize = 1 << 19;
/// With fewer values than this, it means little that none repeats.
const TELLING_SAMPLE: usize = 1 << 15;
/// A bitset over so many integers is small, however few of them occur.
const NARROW_RANGE: u64 = 1 << 24;

/// `None` if the rows hold no value for the column.
pub(super) fn choose<'a>(
    table: &Table,
    column: &Column,
    arrays: impl Iterator<Item = &'a ArrayRef>,
) -> Result<Option<Storage>> {
    if column.id == table.key {
        return Ok(Some(Storage::Dictionary));
    }
    let mut arrays = arrays.filter(|array| array.logical_null_count() < array.len()).peekable();
    if arrays.peek().is_none() {
        return Ok(None);
    }
    let integers = Physical::is_integer(&column.data_type);
    if integers && !matches!(column.data_type, DataType::Int64 | DataType::UInt64) {
        return Ok(Some(Storage::Plain));
    }

    let (mut distinct, mut sampled) = (ValueSet::new(integers), 0);
    for array in arrays {
        distinct.insert_all(Physical::of(array)?.iter());
        sampled += array.len() - array.logical_null_count();
        if sampled >= MOST_SAMPLED
            || sampled >= TELLING_SAMPLE && !integers && distinct.len() < sampled / 2
        {
            break;
        }
    }
    let nearly_unique = sampled >= TELLING_SAMPLE && (sampled - distinct.len()) * 2000 < sampled;
    let ints = || distinct.values().iter().filter_map(Value::integer);
    let range = ints().min().zip(ints().max()).map(|(least, greatest)| least.abs_diff(greatest));
    let dense = range.is_some_and(|range| match distinct.len() {
        // One value has no range, but a long one is most likely an ID.
        1 if column.data_type == DataType::Int64 => ints().all(|int| int.unsigned_abs() < 1 << 32),
        len => range < NARROW_RANGE || range / 256 < len as u64,
    });
    Ok(Some(if nearly_unique || dense { Storage::Plain } else { Storage::Dictionary }))
}
