//! Scalar functions of sets. A NULL set, as an outer join gives, is the empty set.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, BooleanArray, Int64Array, LargeListArray, new_empty_array},
    buffer::OffsetBuffer,
    compute::{concat, sort},
    datatypes::{DataType, Field},
};
use datafusion::error::Result;
use headcount_segment::Physical;
use headcount_sketch::{ExactSet, SetOperation};

use super::{
    Typing,
    algebra::sketch_error,
    element_type,
    scalar::{Call, Definition},
    wrap,
};

const TWO_SETS: &str = "(set, set, …), with sets of one type from bitmap_agg";
const ONE_SET: &str = "(set), with a set from bitmap_agg";

pub(super) const SCALARS: &[Definition] = &[
    Definition {
        name: "bitmap_and",
        usage: TWO_SETS,
        typing: alike,
        run: |call| combine(call, SetOperation::And),
    },
    Definition {
        name: "bitmap_or",
        usage: TWO_SETS,
        typing: alike,
        run: |call| combine(call, SetOperation::Or),
    },
    Definition {
        name: "bitmap_xor",
        usage: TWO_SETS,
        typing: alike,
        run: |call| combine(call, SetOperation::Xor),
    },
    Definition {
        name: "bitmap_andnot",
        usage: TWO_SETS,
        typing: alike,
        run: |call| combine(call, SetOperation::AndNot),
    },
    Definition {
        name: "bitmap_count",
        usage: ONE_SET,
        typing: |args| lone_element(args).map(|_| (args.into(), DataType::Int64)),
        run: |call| {
            Ok(Arc::new(
                call.map::<_, Int64Array>(|row| Ok(Some(set(call, 0, row)?.len() as i64)))?,
            ))
        },
    },
    Definition {
        name: "bitmap_contains",
        usage: "(set, value), with a value of the members' type",
        typing: |args| {
            let [set, value] = args else { return None };
            let element = element_type(set)?;
            let fits = value.is_null() || value.is_string() || comparable(element, value);
            fits.then(|| (vec![set.clone(), element.clone()], DataType::Boolean))
        },
        run: contains,
    },
    Definition {
        name: "bitmap_to_array",
        usage: ONE_SET,
        typing: |args| {
            Some((args.into(), DataType::new_large_list(lone_element(args)?.clone(), true)))
        },
        run: to_array,
    },
];

fn lone_element(args: &[DataType]) -> Option<&DataType> {
    element_type(args.first().filter(|_| args.len() == 1)?)
}

/// Whether a cast between the two types never makes two IDs one.
fn comparable(a: &DataType, b: &DataType) -> bool {
    match (a, b) {
        (DataType::Timestamp(a, Some(_)), DataType::Timestamp(b, Some(_))) => a == b,
        _ => a == b || a.is_integer() && b.is_integer(),
    }
}

fn alike(args: &[DataType]) -> Option<Typing> {
    let first = element_type(args.first()?)?;
    let all =
        args.iter().all(|arg| element_type(arg).is_some_and(|other| comparable(first, other)));
    all.then(|| (args.into(), args[0].clone()))
}

pub(super) fn set(call: &Call, arg: usize, row: usize) -> Result<ExactSet> {
    call.bytes(arg, row).map_or(Ok(ExactSet::default()), ExactSet::from_bytes).map_err(sketch_error)
}

/// The members of the set in the first argument, in no order.
pub(super) fn members(call: &Call, row: usize) -> Result<ArrayRef> {
    let (set, element) = (set(call, 0, row)?, element(call));
    if set.is_empty() {
        return Ok(new_empty_array(element));
    }
    Ok(headcount_segment::cast(&call.algebra.members(&set)?.to_array(&set.element)?, element)?)
}

fn element<'c>(call: &'c Call) -> &'c DataType {
    element_type(call.args[0].data_type()).unwrap_or(&DataType::Null)
}

fn combine(call: &Call, operation: SetOperation) -> Result<ArrayRef> {
    let sets = call.map(|row| {
        let mut result = set(call, 0, row)?;
        for arg in 1..call.args.len() {
            call.algebra.apply(&mut result, operation, &set(call, arg, row)?)?;
        }
        Ok(Some(result.to_bytes()))
    });
    wrap(sets?, call.result_type)
}

fn contains(call: &Call) -> Result<ArrayRef> {
    let values = Physical::of(&call.args[1])?;
    let (mut last_bytes, mut last_set) = (None, ExactSet::default());
    let found: BooleanArray = call.map(|row| {
        let bytes = call.bytes(0, row);
        if row == 0 || call.args[0].len() > 1 && bytes != last_bytes {
            last_set = call.algebra.translate(&set(call, 0, row)?, element(call))?.into_owned();
        }
        last_bytes = bytes;
        Ok(values.get(call.at(1, row).1).and_then(|value| last_set.contains(value)))
    })?;
    Ok(Arc::new(found))
}

fn to_array(call: &Call) -> Result<ArrayRef> {
    let lists = (0..call.rows).map(|row| Ok(sort(&members(call, row)?, None)?));
    let lists = lists.collect::<Result<Vec<_>>>()?;
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.len()));
    let values = match &lists[..] {
        [] => new_empty_array(element(call)),
        lists => concat(&lists.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
    };
    let item = Arc::new(Field::new_list_field(element(call).clone(), true));
    Ok(Arc::new(LargeListArray::try_new(item, offsets, values, None)?))
}
