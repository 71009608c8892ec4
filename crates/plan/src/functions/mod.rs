//! Headcount's own SQL functions: sets, sketches and tuples.

mod aggregate;
mod algebra;
mod exchange;
mod fold;
mod grouped;
mod running;
mod scalar;
mod sets;
mod sketches;
mod types;

use std::{collections::BTreeMap, sync::Arc};

use arrow::datatypes::DataType;
use datafusion::{
    error::DataFusionError,
    logical_expr::{AggregateUDF, ScalarUDF},
    prelude::Expr,
};

pub use self::{
    algebra::{Algebra, Dictionaries},
    sketches::lg_k,
    types::{element_type, is_sketch, set_type, sketch_type, wrap},
};

/// `count(DISTINCT a, b)` counts this function of its arguments.
pub const TUPLE: &str = "hc_tuple";
/// Which of so many hash parts a value is in.
pub const PART: &str = "hc_part";
/// The size of the union of sets, without writing that union out.
pub const UNION_COUNT: &str = "bitmap_union_count";

#[derive(Clone)]
pub struct Functions {
    scalars: BTreeMap<String, Arc<ScalarUDF>>,
    aggregates: BTreeMap<String, Arc<AggregateUDF>>,
}

impl Functions {
    pub fn new(algebra: Algebra) -> Self {
        let scalars = [sets::SCALARS, sketches::SCALARS, exchange::SCALARS, scalar::SCALARS];
        let scalars = scalars.into_iter().flatten().map(|definition| definition.to_udf(&algebra));
        let aggregates =
            aggregate::AGGREGATES.iter().map(|definition| definition.to_udaf(&algebra));
        Self {
            scalars: scalars.map(|udf| (udf.name().into(), Arc::new(udf))).collect(),
            aggregates: aggregates.map(|udaf| (udaf.name().into(), Arc::new(udaf))).collect(),
        }
    }

    pub fn scalars(&self) -> impl Iterator<Item = &Arc<ScalarUDF>> {
        self.scalars.values()
    }

    pub fn aggregates(&self) -> impl Iterator<Item = &Arc<AggregateUDF>> {
        self.aggregates.values()
    }

    /// Whether a worker, which can't translate between dictionaries, can run a scalar function.
    pub fn runs_anywhere(&self, name: &str) -> bool {
        name == TUPLE || !self.scalars.contains_key(name)
    }

    /// A call of one of these functions.
    ///
    /// # Panics
    /// If none has that name.
    pub fn call(&self, name: &str, args: Vec<Expr>) -> Expr {
        match self.aggregates.get(name) {
            Some(aggregate) => aggregate.call(args),
            None => self.scalars[name].call(args),
        }
    }
}

/// What a refusal of a function's arguments starts and ends with.
pub(crate) const USAGE: (&str, &str) = ("wrong arguments: write ", ";;");

fn misused(name: &str, usage: &str) -> DataFusionError {
    DataFusionError::Plan(format!("{}{name}{usage}{}", USAGE.0, USAGE.1))
}

/// A function's argument types as it wants them, and its result's type.
type Typing = (Vec<DataType>, DataType);

/// Makes functions of one name equal, as DataFusion needs to compare expressions.
macro_rules! identified_by_name {
    ($function:ty) => {
        impl PartialEq for $function {
            fn eq(&self, other: &Self) -> bool {
                self.name() == other.name()
            }
        }

        impl Eq for $function {}

        impl std::hash::Hash for $function {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.name().hash(state);
            }
        }
    };
}
use identified_by_name;
