//! What our scalar functions have in common, and those that the planner adds.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, BinaryBuilder, Int64Array},
    datatypes::DataType,
};
use datafusion::{
    common::ScalarValue,
    error::Result,
    logical_expr::{
        ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    },
};
use headcount_segment::{Physical, Value};

use super::{Algebra, PART, TUPLE, Typing, identified_by_name, types::bytes_at};

#[derive(Debug)]
pub(super) struct Definition {
    pub name: &'static str,
    pub usage: &'static str,
    pub typing: fn(&[DataType]) -> Option<Typing>,
    pub run: fn(&Call) -> Result<ArrayRef>,
}

/// One invocation. A constant argument has a single row, so that a large set is not repeated.
pub(super) struct Call<'a> {
    pub algebra: &'a Algebra,
    pub args: Vec<ArrayRef>,
    pub rows: usize,
    pub result_type: &'a DataType,
}

impl Call<'_> {
    /// The array of argument `arg`, and the place in it that stands for `row`.
    pub fn at(&self, arg: usize, row: usize) -> (&ArrayRef, usize) {
        (&self.args[arg], row.min(self.args[arg].len() - 1))
    }

    /// The bytes of a set or a sketch.
    pub fn bytes(&self, arg: usize, row: usize) -> Option<&[u8]> {
        let (array, row) = self.at(arg, row);
        bytes_at(array, row)
    }

    /// An argument of type `Int64`, if it is given and not NULL.
    pub fn integer(&self, arg: usize, row: usize) -> Option<i64> {
        let (array, row) = (arg < self.args.len()).then(|| self.at(arg, row))?;
        Physical::of(&array.slice(row, 1)).ok()?.get(0)?.integer()
    }

    pub fn map<T, A>(&self, each: impl FnMut(usize) -> Result<Option<T>>) -> Result<A>
    where
        A: FromIterator<Option<T>>,
    {
        Ok((0..self.rows).map(each).collect::<Result<Vec<_>>>()?.into_iter().collect())
    }
}

impl Definition {
    pub fn to_udf(&'static self, algebra: &Algebra) -> ScalarUDF {
        let signature = Signature::user_defined(Volatility::Immutable);
        Scalar { definition: self, signature, algebra: algebra.clone() }.into()
    }
}

#[derive(Debug)]
struct Scalar {
    definition: &'static Definition,
    signature: Signature,
    algebra: Algebra,
}

identified_by_name!(Scalar);

impl Scalar {
    fn typing(&self, args: &[DataType]) -> Result<Typing> {
        let Definition { name, usage, typing, .. } = self.definition;
        typing(args).ok_or_else(|| super::misused(name, usage))
    }
}

impl ScalarUDFImpl for Scalar {
    fn name(&self) -> &str {
        self.definition.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, args: &[DataType]) -> Result<Vec<DataType>> {
        Ok(self.typing(args)?.0)
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(self.typing(args)?.1)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constant = call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let result = (self.definition.run)(&Call {
            algebra: &self.algebra,
            args: call.args.iter().map(|arg| arg.to_array(1)).collect::<Result<_>>()?,
            rows: if constant { 1 } else { call.number_rows },
            result_type: call.return_type(),
        })?;
        Ok(if constant { ScalarValue::try_from_array(&result, 0)?.into() } else { result.into() })
    }
}

pub(super) const SCALARS: &[Definition] = &[
    Definition {
        name: TUPLE,
        usage: "(value, …)",
        typing: |args| Some((args.into(), DataType::Binary)),
        run: tuple,
    },
    Definition {
        name: PART,
        usage: "(value, parts)",
        typing: |args| matches!(args, [_, DataType::Int64]).then(|| (args.into(), DataType::Int64)),
        run: part,
    },
];

/// NULL is in part 0.
fn part(call: &Call) -> Result<ArrayRef> {
    let (values, parts) = (Physical::of(&call.args[0])?, call.integer(1, 0).unwrap_or(1) as u32);
    let part = |value: Option<Value>| value.map_or(0, |value| value.part(parts).into());
    Ok(Arc::new(Int64Array::from_iter_values(values.iter().map(part))))
}

/// Bytes that are equal exactly when all the arguments are, or NULL if any of them is.
fn tuple(call: &Call) -> Result<ArrayRef> {
    let args = call.args.iter().map(|arg| Physical::of(arg)).collect::<Result<Vec<_>, _>>()?;
    let (mut tuples, mut tuple) = (BinaryBuilder::new(), Vec::new());
    for row in 0..call.rows {
        tuple.clear();
        let whole = args.iter().try_for_each(|arg| {
            match arg.get(row.min(arg.len() - 1))? {
                Value::Int(int) => tuple.extend(int.to_le_bytes()),
                Value::Bytes(bytes) => {
                    tuple.extend((bytes.len() as u32).to_le_bytes());
                    tuple.extend(bytes);
                }
            }
            Some(())
        });
        tuples.append_option(whole.map(|()| &tuple));
    }
    Ok(Arc::new(tuples.finish()))
}
