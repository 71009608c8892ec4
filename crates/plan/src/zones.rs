//! `AT TIME ZONE` changes the zone in which a time is read, and keeps the instant.
//!
//! DataFusion's own gives a time with no zone, which makes one hour of the two that share a name
//! when clocks go back.

use std::sync::Arc;

use arrow::{
    array::timezone::Tz,
    datatypes::{DataType, TimeUnit},
};
use datafusion::{
    common::{internal_err, plan_err},
    error::Result,
    logical_expr::{
        ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
        cast,
        planner::{ExprPlanner, PlannerResult},
        simplify::{ExprSimplifyResult, SimplifyContext},
    },
};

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
