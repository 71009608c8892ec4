//! Functions that are short for others.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentList, FunctionArguments, Ident, Query,
};
use headcount_plan::functions::{TUPLE, UNION_COUNT};
use headcount_walk::Walk;

use crate::query::QueryError;

/// Names must be in lower case by now.
pub(super) fn expand(query: &mut Query) -> Result<(), QueryError> {
    let mut outcome = Ok(());
    query.walk_exprs(|expr| {
        let Expr::Function(call) = expr else { return };
        match expansion(call) {
            Ok(Some(expanded)) => *expr = expanded,
            Ok(None) => {}
            Err(error) => outcome = Err(error),
        }
    });
    outcome
}

fn expansion(call: &Function) -> Result<Option<Expr>, QueryError> {
    let FunctionArguments::List(list) = &call.args else { return Ok(None) };
    let args = || {
        let args = list.args.iter().filter_map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Some(arg.clone()),
            _ => None,
        });
        args.collect::<Vec<_>>()
    };
    let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
    Ok(match call.name.to_string().as_str() {
        "count" if distinct && list.args.len() > 1 => {
            let mut count = like(call, "count", vec![plain(TUPLE, args())]);
            if let FunctionArguments::List(list) = &mut count.args {
                list.duplicate_treatment = Some(DuplicateTreatment::Distinct);
            }
            Some(Expr::Function(count))
        }
        "approx_count_distinct" | "approx_distinct" if matches!(args().len(), 1 | 2) => {
            Some(plain("hll_count", vec![Expr::Function(like(call, "hll_agg", args()))]))
        }
        "approx_count_distinct" | "approx_distinct" => {
            return Err(QueryError::Invalid("write approx_count_distinct(value [, lg_k])".into()));
        }
        "intersect_count" => Some(intersect_count(call, &args())?),
        // Each frame's union is then never written out.
        "bitmap_count" => match &args()[..] {
            [Expr::Function(sets)] if sets.over.is_some() && is_union(sets) => {
                let name = Ident::new(UNION_COUNT).into();
                Some(Expr::Function(Function { name, ..sets.clone() }))
            }
            _ => None,
        },
        _ => None,
    })
}

fn is_union(call: &Function) -> bool {
    call.name.to_string() == "bitmap_union"
}

/// The IDs that have a row with each of the values.
fn intersect_count(call: &Function, args: &[Expr]) -> Result<Expr, QueryError> {
    let (id, dimension, values) = match args {
        [id, dimension, Expr::Array(values)] if !values.elem.is_empty() => {
            (id, dimension, &values.elem[..])
        }
        [id, dimension, values @ ..] if !matches!(values, [] | [Expr::Array(_)]) => {
            (id, dimension, values)
        }
        _ => {
            let usage =
                "write intersect_count(id, column, value, …) or (id, column, ARRAY[value, …])";
            return Err(QueryError::Invalid(usage.into()));
        }
    };
    let binary = |left: &Expr, op, right: &Expr| {
        let nested = |expr: &Expr| Box::new(Expr::Nested(Box::new(expr.clone())));
        Expr::BinaryOp { left: nested(left), op, right: nested(right) }
    };
    let sets = values.iter().map(|value| {
        let is_value = binary(dimension, BinaryOperator::Eq, value);
        let both =
            call.filter.as_ref().map(|filter| binary(filter, BinaryOperator::And, &is_value));
        let filter = Some(Box::new(both.unwrap_or(is_value)));
        Expr::Function(Function { filter, ..like(call, "bitmap_agg", vec![id.clone()]) })
    });
    Ok(plain("bitmap_count", vec![plain("bitmap_and", sets.collect())]))
}

/// Another aggregate with the `FILTER` and `OVER` of `call`.
fn like(call: &Function, name: &str, args: Vec<Expr>) -> Function {
    Function { filter: call.filter.clone(), over: call.over.clone(), ..function(name, args) }
}

fn plain(name: &str, args: Vec<Expr>) -> Expr {
    Expr::Function(function(name, args))
}

fn function(name: &str, args: Vec<Expr>) -> Function {
    let args =
        args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    Function {
        name: Ident::new(name).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    }
}
