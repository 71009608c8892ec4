//! SQL's aggregates in terms of the measures that the kernel has.

use arrow::datatypes::DataType;
use datafusion::{
    common::ScalarValue,
    error::Result,
    logical_expr::{
        Aggregate, Case, Expr, cast, expr::AggregateFunction, lit, utils::split_conjunction, when,
    },
};
use headcount_plan::{
    functions::{Functions, TUPLE, UNION_COUNT, lg_k},
    merge, partial_type,
};
use headcount_scan::{self as scan, MeasureKind};
use headcount_sketch::DEFAULT_LG_K;

use super::relation::{Relation, formulas, is_key};

#[derive(PartialEq)]
pub(super) struct Measure {
    pub kind: MeasureKind,
    pub args: Vec<Expr>,
    pub filter: Vec<Expr>,
    /// Of a set, whether only its size is wanted.
    pub counted: bool,
    data_type: DataType,
}

/// How an aggregate's value comes from measures.
enum Outcome {
    Value(usize),
    /// 0 where there is no row.
    Count(usize),
    Average {
        sum: usize,
        count: usize,
    },
    /// A sum to which the rows that it leaves out add 0, so that it is not NULL if there are any.
    SumOrZero {
        sum: usize,
        summed: usize,
        rows: usize,
    },
}

/// The measures that an `Aggregate` needs.
pub(super) struct Measures {
    measures: Vec<Measure>,
    /// For each aggregate, with its type.
    outcomes: Vec<(Outcome, DataType)>,
}

impl Measures {
    /// `None` if any aggregate needs the coordinator. `whole` says that no group has to be merged.
    pub fn of(
        aggregate: &Aggregate,
        input: &Relation,
        functions: &Functions,
        whole: bool,
    ) -> Option<Self> {
        let mut this = Self { measures: Vec::new(), outcomes: Vec::new() };
        let fields = aggregate.schema.fields().get(aggregate.group_expr.len()..)?;
        for (expr, field) in aggregate.aggr_expr.iter().zip(fields) {
            let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data else {
                return None;
            };
            let bind = |expr: &Expr| input.bind(expr, aggregate.input.schema(), functions);
            let mut args = call.params.args.iter().map(bind).collect::<Option<Vec<_>>>()?;
            let mut filter =
                call.params.filter.iter().map(|filter| bind(filter)).collect::<Option<Vec<_>>>()?;
            // All of these aggregates skip NULL, so `CASE WHEN c THEN x END` is x, filtered by c.
            while let Some((condition, value)) =
                args.first().and_then(|it| guarded(it, ScalarValue::is_null))
            {
                filter.push(condition);
                args[0] = value;
            }
            let filter = filter.iter().flat_map(split_conjunction).cloned().collect();
            let outcome = this.outcome(&call, args, filter, input, whole)?;
            this.outcomes.push((outcome, field.data_type().clone()));
        }
        (fields.len() == aggregate.aggr_expr.len()).then_some(this)
    }

    fn outcome(
        &mut self,
        call: &AggregateFunction,
        args: Vec<Expr>,
        filter: Vec<Expr>,
        input: &Relation,
        whole: bool,
    ) -> Option<Outcome> {
        use MeasureKind::*;
        let arg_type = input.types(&args).ok()?.into_iter().next()?;
        let not_null = |args: &[Expr]| {
            let maybe_null =
                args.iter().filter(|arg| arg.as_literal().is_none_or(ScalarValue::is_null));
            maybe_null.cloned().map(Expr::is_not_null).collect::<Vec<_>>()
        };
        let mut add = |kind, args: &[Expr], tests: &[Expr], counted| {
            let filter = [&filter[..], tests].concat();
            let measure = Measure {
                kind,
                args: args.into(),
                filter,
                counted,
                data_type: partial_type(kind, &arg_type),
            };
            let place = self
                .measures
                .iter()
                .position(|other| *other == measure)
                .unwrap_or(self.measures.len());
            self.measures.extend((place == self.measures.len()).then_some(measure));
            place
        };
        let summable = matches!(
            arg_type,
            DataType::Int64 | DataType::UInt64 | DataType::Float64 | DataType::Decimal128(..)
        );
        Some(match (call.func.name(), call.params.distinct, &args[..]) {
            ("count", false, _) => Outcome::Count(add(Rows, &[], &not_null(&args), false)),
            ("count", true, [value]) => Outcome::Count(match with_key(value) {
                Some(tuple) => add(DistinctCount, &tuple, &not_null(&tuple[1..]), false),
                None if whole => add(DistinctCount, &args, &[], false),
                None => add(Set, &args, &[], true),
            }),
            ("sum", false, [value]) if summable => match guarded(value, is_zero) {
                Some((condition, value)) if !condition.is_volatile() => {
                    let tests: Vec<_> =
                        split_conjunction(&condition).into_iter().cloned().collect();
                    Outcome::SumOrZero {
                        sum: add(Sum, &[value], &tests, false),
                        summed: add(Rows, &[], &tests, false),
                        rows: add(Rows, &[], &[], false),
                    }
                }
                _ => Outcome::Value(add(Sum, &args, &[], false)),
            },
            ("avg", false, [_]) if summable => Outcome::Average {
                sum: add(Sum, &args, &[], false),
                count: add(Rows, &[], &not_null(&args), false),
            },
            ("min" | "bool_and", _, [_]) if !arg_type.is_nested() => {
                Outcome::Value(add(Min, &args, &[], false))
            }
            ("max" | "bool_or", _, [_]) if !arg_type.is_nested() => {
                Outcome::Value(add(Max, &args, &[], false))
            }
            ("bitmap_agg", _, [_]) if !whole => Outcome::Value(add(Set, &args, &[], false)),
            ("hll_agg", _, [_, precision @ ..]) if !whole => {
                let lg_k = precision
                    .first()
                    .map_or(Some(DEFAULT_LG_K), |arg| lg_k(arg.as_literal()).ok())?;
                Outcome::Value(add(Hll(lg_k), &args[..1], &[], false))
            }
            _ => return None,
        })
    }

    pub fn all(&self) -> &[Measure] {
        &self.measures
    }

    pub fn plan(&self) -> Result<Vec<scan::Measure>> {
        let plan = |m: &Measure| {
            Ok(scan::Measure {
                kind: m.kind,
                args: formulas(&m.args)?,
                filter: formulas(&m.filter)?,
            })
        };
        self.measures.iter().map(plan).collect()
    }

    /// The types of the measures as workers give them.
    pub fn types(&self) -> impl Iterator<Item = DataType> {
        self.measures.iter().map(|measure| measure.data_type.clone())
    }

    /// The aggregate that merges each measure, given the column of its partial results.
    pub fn merges(&self, partials: impl Fn(usize) -> Expr, functions: &Functions) -> Vec<Expr> {
        let merged = |(place, measure): (usize, &Measure)| match measure.counted {
            true => functions.call(UNION_COUNT, vec![partials(place)]),
            false => merge(measure.kind, partials(place), functions),
        };
        self.measures.iter().enumerate().map(merged).collect()
    }

    /// Each aggregate's value, given the column of each measure.
    pub fn results(&self, measure: impl Fn(usize) -> Expr, maybe_no_rows: bool) -> Vec<Expr> {
        let result = |(outcome, data_type): &(Outcome, DataType)| match *outcome {
            Outcome::Count(count) if maybe_no_rows => when(measure(count).is_null(), lit(0_i64))
                .otherwise(measure(count))
                .unwrap_or(measure(count)),
            Outcome::Count(count) => measure(count),
            Outcome::Value(value) if self.measures[value].kind != MeasureKind::Sum => {
                measure(value)
            }
            Outcome::Value(sum) => cast(measure(sum), data_type.clone()),
            Outcome::SumOrZero { sum, summed, rows } => {
                let sum = cast(measure(sum), data_type.clone());
                let only_zeros = sum.clone().is_null().and(measure(summed).lt(measure(rows)));
                let zero = cast(lit(0_i64), data_type.clone());
                Expr::Case(Case::new(
                    None,
                    vec![(only_zeros.into(), zero.into())],
                    Some(sum.into()),
                ))
            }
            Outcome::Average { sum, count } => {
                let divisor = match self.measures[sum].data_type {
                    DataType::Float64 => DataType::Float64,
                    _ => DataType::Decimal128(20, 0),
                };
                cast(measure(sum) / cast(measure(count), divisor), data_type.clone())
            }
        };
        self.outcomes.iter().map(result).collect()
    }

    pub fn distinct_count(&self) -> usize {
        let distinct = |m: &&Measure| {
            matches!(m.kind, MeasureKind::DistinctCount | MeasureKind::Set | MeasureKind::Hll(_))
        };
        self.measures.iter().filter(distinct).count()
    }

    /// For `EXPLAIN`: how each aggregate is computed.
    pub fn methods(&self) -> impl Iterator<Item = String> {
        self.outcomes.iter().map(|(outcome, _)| {
            let (Outcome::Value(place)
            | Outcome::Count(place)
            | Outcome::SumOrZero { sum: place, .. }
            | Outcome::Average { sum: place, .. }) = outcome;
            match self.measures[*place].kind {
                MeasureKind::DistinctCount => {
                    "exact; no two shards share a key, so workers send counts".into()
                }
                MeasureKind::Set => {
                    "exact; workers send sets, as Roaring bitmaps where values have codes".into()
                }
                MeasureKind::Hll(lg_k) => {
                    format!("approximate; workers send HLL sketches with lg_k {lg_k}")
                }
                _ => "workers send partial results".into(),
            }
        })
    }
}

/// The condition and the value of a `CASE` that is otherwise a constant, which `accepts` takes.
fn guarded(expr: &Expr, accepts: fn(&ScalarValue) -> bool) -> Option<(Expr, Expr)> {
    let Expr::Case(Case { expr: operand, when_then_expr, else_expr }) = expr else { return None };
    let [(test, value)] = &when_then_expr[..] else { return None };
    let otherwise = else_expr.as_ref().map_or(Some(&ScalarValue::Null), |it| it.as_literal())?;
    let condition = operand.clone().map_or(*test.clone(), |operand| (*operand).eq(*test.clone()));
    accepts(otherwise).then(|| (condition, *value.clone()))
}

fn is_zero(value: &ScalarValue) -> bool {
    ScalarValue::new_zero(&value.data_type()).is_ok_and(|zero| zero == *value)
}

/// If `value` is the key, or a tuple with the key in it: the key, then the other parts.
fn with_key(value: &Expr) -> Option<Vec<Expr>> {
    let parts = match value {
        Expr::ScalarFunction(call) if call.name() == TUPLE => &call.args[..],
        other => std::slice::from_ref(other),
    };
    let key = parts.iter().find(|part| is_key(part))?;
    Some(std::iter::once(key).chain(parts.iter().filter(|part| !is_key(part))).cloned().collect())
}
