//! The aggregate functions that make and merge sets and sketches.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::{
    common::ScalarValue,
    error::Result,
    logical_expr::{
        Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
        function::{AccumulatorArgs, StateFieldsArgs},
    },
    physical_expr::expressions::Literal,
};
use headcount_sketch::{DEFAULT_LG_K, LG_K_RANGE, SetOperation};

use super::{
    Algebra, Typing, UNION_COUNT, element_type,
    fold::{Fold, Results},
    grouped::Grouped,
    identified_by_name, is_sketch, lg_k,
    running::{Running, Sliding},
    set_type, sketch_type,
    types::member_type,
};

#[derive(Debug)]
pub(super) struct Definition {
    name: &'static str,
    usage: &'static str,
    typing: fn(&[DataType]) -> Option<Typing>,
}

fn of_sets(args: &[DataType]) -> Option<Typing> {
    let [set] = args else { return None };
    element_type(set).map(|_| (args.into(), set.clone()))
}

pub(super) const AGGREGATES: &[Definition] = &[
    Definition {
        name: "bitmap_agg",
        usage: "(value)",
        typing: |args| {
            let member = member_type(args.first().filter(|_| args.len() == 1)?)?;
            Some((vec![member.clone()], set_type(&member)))
        },
    },
    Definition {
        name: "bitmap_union",
        usage: "(set), with a set from bitmap_agg",
        typing: of_sets,
    },
    Definition {
        name: "bitmap_intersect",
        usage: "(set), with a set from bitmap_agg",
        typing: of_sets,
    },
    Definition {
        name: UNION_COUNT,
        usage: "(set), with a set from bitmap_agg",
        typing: |args| of_sets(args).map(|(args, _)| (args, DataType::Int64)),
    },
    Definition {
        name: "hll_agg",
        usage: "(value [, lg_k])",
        typing: |args| match args {
            [value] => Some((vec![member_type(value)?], sketch_type())),
            [value, lg_k] if lg_k.is_integer() => {
                Some((vec![member_type(value)?, lg_k.clone()], sketch_type()))
            }
            _ => None,
        },
    },
    Definition {
        name: "hll_union",
        usage: "(sketch), with a sketch from hll_agg",
        typing: |args| {
            matches!(args, [sketch] if is_sketch(sketch)).then(|| (args.into(), sketch_type()))
        },
    },
];

impl Definition {
    pub fn to_udaf(&'static self, algebra: &Algebra) -> AggregateUDF {
        let signature = Signature::user_defined(Volatility::Immutable);
        Aggregate { definition: self, signature, algebra: algebra.clone() }.into()
    }
}

#[derive(Debug)]
struct Aggregate {
    definition: &'static Definition,
    signature: Signature,
    algebra: Algebra,
}

identified_by_name!(Aggregate);

impl Aggregate {
    fn typing(&self, args: &[DataType]) -> Result<Typing> {
        let Definition { name, usage, typing } = self.definition;
        typing(args).ok_or_else(|| super::misused(name, usage))
    }

    /// `summary` is the type of its sets or sketches.
    fn fold(&self, summary: &DataType, lg_k: u8) -> Fold {
        let name = self.name();
        Fold {
            algebra: self.algebra.clone(),
            lg_k: is_sketch(summary).then_some(lg_k),
            operation: if name == "bitmap_intersect" {
                SetOperation::And
            } else {
                SetOperation::Or
            },
            of_values: name.ends_with("_agg"),
            counts: name == UNION_COUNT,
            data_type: summary.clone(),
        }
    }

    fn fold_for(&self, args: &AccumulatorArgs) -> Result<Fold> {
        let lg_k = match args.exprs.get(1) {
            Some(arg) => lg_k(arg.downcast_ref::<Literal>().map(Literal::value))?,
            None => self.default_lg_k(),
        };
        Ok(self.fold(summary_type(args.expr_fields, args.return_type()), lg_k))
    }

    /// A union of no sketches must not lower the precision of a later union.
    fn default_lg_k(&self) -> u8 {
        if self.name() == "hll_union" { *LG_K_RANGE.end() } else { DEFAULT_LG_K }
    }
}

fn summary_type<'t>(inputs: &'t [FieldRef], result: &'t DataType) -> &'t DataType {
    inputs.first().filter(|_| *result == DataType::Int64).map_or(result, |input| input.data_type())
}

impl AggregateUDFImpl for Aggregate {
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

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let data_type = summary_type(args.input_fields, args.return_field.data_type()).clone();
        Ok(vec![Arc::new(Field::new(format!("{}[state]", args.name), data_type, true))])
    }

    fn default_value(&self, result: &DataType) -> Result<ScalarValue> {
        let fold = self.fold(result, self.default_lg_k());
        let mut results = Results::new(&fold, false);
        results.push(None)?;
        ScalarValue::try_from_array(&results.finish()?, 0)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Running::new(self.fold_for(&args)?)))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Sliding::new(self.fold_for(&args)?)))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Grouped::new(self.fold_for(&args)?)))
    }
}
