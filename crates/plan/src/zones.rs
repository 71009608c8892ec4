//! Where DataFusion would lose a time's zone, and with it the right day or hour.

use std::sync::Arc;

use arrow::{
    array::timezone::Tz,
    datatypes::{DataType, TimeUnit},
};
use datafusion::{
    common::{DFSchema, internal_err, plan_err, tree_node::Transformed},
    config::ConfigOptions,
    error::Result,
    functions::datetime::to_local_time,
    logical_expr::{
        Cast, ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
        Signature, Volatility, cast,
        expr_rewriter::FunctionRewrite,
        planner::{ExprPlanner, PlannerResult},
        simplify::{ExprSimplifyResult, SimplifyContext},
    },
};

/// A date starts at midnight in the zone of the time that it is compared with, and a time that is
/// cast to have no zone keeps its local clock. DataFusion would take UTC for both.
#[derive(Debug)]
pub(crate) struct LocalDays;

impl FunctionRewrite for LocalDays {
    fn name(&self) -> &str {
        "local_days"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let zoned = |time: &Expr| match time.get_type(schema) {
            Ok(DataType::Timestamp(unit, Some(zone))) => Some((unit, zone)),
            _ => None,
        };
        let operands: Vec<&mut Expr> = match &mut expr {
            Expr::BinaryExpr(binary) => vec![&mut binary.left, &mut binary.right],
            Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
            Expr::InList(list) if zoned(&list.expr).is_some() => {
                std::iter::once(&mut *list.expr).chain(&mut list.list).collect()
            }
            Expr::Cast(Cast { expr: time, field })
                if matches!(field.data_type(), DataType::Timestamp(_, None)) =>
            {
                if zoned(time).is_none_or(|(_, zone)| &*zone == "UTC") {
                    return Ok(Transformed::no(expr));
                }
                **time = to_local_time().call(vec![std::mem::take(&mut **time)]);
                return Ok(Transformed::yes(expr));
            }
            _ => return Ok(Transformed::no(expr)),
        };
        let Some((unit, zone)) = operands.iter().find_map(|operand| zoned(operand)) else {
            return Ok(Transformed::no(expr));
        };
        for date in operands
            .into_iter()
            .filter(|it| it.get_type(schema).is_ok_and(|it| it == DataType::Date32))
        {
            let midnight = cast(std::mem::take(date), DataType::Timestamp(unit, None));
            *date = cast(midnight, DataType::Timestamp(unit, Some(zone.clone())));
        }
        Ok(Transformed::yes(expr))
    }
}

/// `AT TIME ZONE` keeps the instant. DataFusion's own gives a time with no zone, which makes one
/// hour of the two that share a name when clocks go back.
#[derive(Debug)]
pub(crate) struct ZonePlanner;

impl ExprPlanner for ZonePlanner {
    fn plan_at_time_zone(&self, args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        let [zone, time] = &args[..] else { return Ok(PlannerResult::Original(args)) };
        let zone = zone.as_literal().and_then(|zone| zone.try_as_str()?).unwrap_or_default();
        if zone.parse::<Tz>().is_err() {
            return plan_err!(
                "'{zone}' is not a time zone: write one such as 'Europe/Berlin' or '+02:00'"
            );
        }
        let (name, signature) =
            (format!("in_zone[{zone}]"), Signature::any(1, Volatility::Immutable));
        let function = ScalarUDF::from(InZone { name, zone: zone.into(), signature });
        Ok(PlannerResult::Planned(function.call(vec![time.clone()])))
    }
}

/// Becomes a cast as soon as its argument's unit is known.
#[derive(Debug, PartialEq, Eq, Hash)]
struct InZone {
    name: String,
    zone: Arc<str>,
    signature: Signature,
}

impl ScalarUDFImpl for InZone {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        let unit =
            if let [DataType::Timestamp(unit, _)] = args { *unit } else { TimeUnit::Microsecond };
        Ok(DataType::Timestamp(unit, Some(self.zone.clone())))
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let [time] = &args[..] else { return internal_err!("AT TIME ZONE takes one time") };
        let data_type = self.return_type(&[context.get_data_type(time)?])?;
        Ok(ExprSimplifyResult::Simplified(cast(time.clone(), data_type)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        call.args[0].cast_to(call.return_type(), None)
    }
}
