//! What a query would return and take, from its plan alone.

use std::{collections::HashMap, sync::Arc};

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::sql::sqlparser::ast::Statement;
use headcount_catalog::Snapshot;

use super::{Engine, QueryError, presentable};

/// The type of each placeholder, such as `$1`, where the query implies one.
pub type ParameterTypes = HashMap<String, Option<DataType>>;

impl Engine {
    pub async fn describe(
        &self,
        snapshot: Arc<Snapshot>,
        statement: Statement,
    ) -> Result<(Schema, ParameterTypes), QueryError> {
        let (query, plan, headings) = self.prepare(snapshot, statement).await?;
        // One parameter may stand beside columns of two types, and still be bound.
        let parameters = plan.get_parameter_types().unwrap_or_default();
        let plan = presentable(plan, self.sessions.functions())?;
        // The types of a union or a CASE are settled only here.
        let options = query.state.config_options();
        let plan = query.state.analyzer().execute_and_check(plan, options, |_, _| {})?;
        let fields = plan.schema().fields().iter();
        let fields =
            fields.map(|it| Field::new(headings.of(it.name()), it.data_type().clone(), true));
        Ok((Schema::new(fields.collect::<Vec<_>>()), parameters))
    }
}
