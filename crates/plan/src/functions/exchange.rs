//! Sets and sketches in the portable forms that other systems read.

use std::{io, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryArray, Int64Array},
    datatypes::{DataType, Int64Type, UInt64Type},
};
use datafusion::{
    common::{exec_datafusion_err, exec_err},
    error::Result,
};
use headcount_sketch::{ExactSet, Hll};
use roaring::{RoaringBitmap, RoaringTreemap};

use super::{
    algebra::sketch_error,
    element_type, is_sketch,
    scalar::{Call, Definition},
    set_type, sets, sketch_type, sketches, wrap,
};

/// A few bytes of runs can stand for more members than fit in memory.
const MOST_IMPORTED: u64 = 1 << 27;

pub(super) const SCALARS: &[Definition] = &[
    Definition {
        name: "bitmap_to_bytes",
        usage: "(set [, 32 or 64]), with a set of integers: Roaring can't hold text or other types",
        typing: |args| {
            let (set, bits) = args.split_first()?;
            let fits = element_type(set)?.is_integer()
                && bits.len() <= 1
                && bits.iter().all(DataType::is_integer);
            let bits = bits.iter().map(|_| DataType::Int64);
            fits.then(|| ([set.clone()].into_iter().chain(bits).collect(), DataType::Binary))
        },
        run: |call| {
            Ok(Arc::new(call.map::<_, BinaryArray>(|row| export_roaring(call, row).map(Some))?))
        },
    },
    Definition {
        name: "bitmap_from_bytes",
        usage: "(bytes), with X'…' or a binary column",
        typing: |args| is_bytes(args).then(|| (vec![DataType::Binary], set_type(&DataType::Int64))),
        run: |call| import(call, |bytes| Ok(import_roaring(bytes)?.to_bytes())),
    },
    Definition {
        name: "hll_to_bytes",
        usage: "(sketch), with a sketch from hll_agg",
        typing: |args| {
            matches!(args, [sketch] if is_sketch(sketch)).then(|| (args.into(), DataType::Binary))
        },
        run: |call| {
            let image = |row| Ok(Some(sketches::sketch(call, row)?.to_datasketches()));
            Ok(Arc::new(call.map::<_, BinaryArray>(image)?))
        },
    },
    Definition {
        name: "hll_from_bytes",
        usage: "(bytes), with X'…' or a binary column",
        typing: |args| is_bytes(args).then(|| (vec![DataType::Binary], sketch_type())),
        run: |call| {
            import(call, |bytes| {
                Ok(Hll::from_datasketches(bytes).map_err(sketch_error)?.to_bytes())
            })
        },
    },
];

fn is_bytes(args: &[DataType]) -> bool {
    matches!(args, [bytes] if bytes.is_binary() || bytes.is_null())
}

fn import(call: &Call, parse: fn(&[u8]) -> Result<Vec<u8>>) -> Result<ArrayRef> {
    let bytes = call.args[0].as_binary::<i32>();
    wrap(
        call.map(|row| bytes.is_valid(row).then(|| parse(bytes.value(row))).transpose())?,
        call.result_type,
    )
}

/// Negative integers go as their 64 bits, as Java's longs do.
fn export_roaring(call: &Call, row: usize) -> Result<Vec<u8>> {
    let members = sets::members(call, row)?;
    let mut members: Vec<u64> = match members.as_primitive_opt::<Int64Type>() {
        Some(signed) => signed.iter().flatten().map(i64::cast_unsigned).collect(),
        None => members.as_primitive::<UInt64Type>().iter().flatten().collect(),
    };
    members.sort_unstable();
    let narrow = members.last().is_none_or(|&greatest| greatest <= u32::MAX.into());
    let mut bytes = Vec::new();
    match call.integer(1, row).unwrap_or(if narrow { 32 } else { 64 }) {
        32 if narrow => RoaringBitmap::from_iter(members.iter().map(|&n| n as u32))
            .serialize_into(&mut bytes)?,
        32 => return exec_err!("a 32-bit Roaring bitmap holds only 0 to {}: ask for 64", u32::MAX),
        64 => RoaringTreemap::from_iter(members).serialize_into(&mut bytes)?,
        _ => return exec_err!("a Roaring bitmap has 32 or 64 bits"),
    }
    Ok(bytes)
}

fn import_roaring(bytes: &[u8]) -> Result<ExactSet> {
    fn whole<T>(mut bytes: &[u8], read: impl FnOnce(&mut &[u8]) -> io::Result<T>) -> Option<T> {
        read(&mut bytes).ok().filter(|_| bytes.is_empty())
    }
    let members = whole(bytes, |bytes| RoaringBitmap::deserialize_from(bytes))
        .map(|narrow| RoaringTreemap::from_bitmaps([(0, narrow)]))
        .or_else(|| whole(bytes, |bytes| RoaringTreemap::deserialize_from(bytes)))
        .ok_or_else(|| {
            exec_datafusion_err!("these bytes are not a portable Roaring bitmap of 32 or 64 bits")
        })?;
    if members.len() > MOST_IMPORTED {
        return exec_err!(
            "this Roaring bitmap has {} members; the limit is {MOST_IMPORTED}",
            members.len()
        );
    }
    let members = Int64Array::from_iter_values(members.iter().map(u64::cast_signed));
    ExactSet::of_array(&members).map_err(sketch_error)
}
