//! The `Describe` call: a statement's columns and parameters, without running it.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::sql::sqlparser::ast::{FromTable, Insert, SetExpr, Statement, TableObject};
use headcount_catalog::Snapshot;
use headcount_proto::{
    ipc,
    v1::{DescribeResponse, QueryRequest},
};
use headcount_transport::Access;
use itertools::Itertools;
use tonic::Status;

use super::{Outcome, ident, insert::find_column, parameters};
use crate::{
    coordinator::Coordinator,
    query::{self, ParameterTypes},
    query_id,
    write::Origin,
};

impl Coordinator {
    pub async fn describe(self: &Arc<Self>, sql: String) -> Result<DescribeResponse, Status> {
        let described = query_id::scope(query_id::fresh(), self.columns_and_parameters(sql));
        let (columns, parameters) = described.await?;
        let encode =
            |it| ipc::encode(&it, &[]).map_err(|error| Status::internal(error.to_string()));
        Ok(DescribeResponse { schema: encode(columns)?, parameter_schema: encode(parameters)? })
    }

    async fn columns_and_parameters(
        self: &Arc<Self>,
        sql: String,
    ) -> Result<(Schema, Schema), Status> {
        let mut statement = query::parse(&sql)?;
        let count = parameters::number(&mut statement)?;
        let one_column = |name, data_type| Schema::new(vec![Field::new(name, data_type, true)]);
        let (snapshot, _lease) = self.current().await?;
        let (columns, types) = match statement {
            Statement::Query(_) => {
                let _permit = self.admission.admit().await?;
                match self.engine.describe(snapshot, statement).await {
                    // Some functions can be planned only once their arguments are known.
                    Err(query::QueryError::Sql(_)) if count > 0 => {
                        (one_column("?", DataType::Null), ParameterTypes::new())
                    }
                    described => described?,
                }
            }
            _ if is_listing(&statement) => {
                let request = QueryRequest { sql, ..Default::default() };
                match self.execute(request, Access::Read, Origin::Client).await? {
                    Outcome::Rows { batches, .. } => {
                        (Schema::clone(&batches.schema()), ParameterTypes::new())
                    }
                    Outcome::Done(_) => (Schema::empty(), ParameterTypes::new()),
                }
            }
            Statement::Explain { statement, .. } => {
                (one_column("plan", DataType::Utf8), self.types(snapshot, *statement).await)
            }
            _ if count == 0 => (Schema::empty(), ParameterTypes::new()),
            write => (Schema::empty(), self.types(snapshot, write).await),
        };
        let parameters = (1..=count).map(|number| {
            let name = format!("${number}");
            let data_type = types.get(&name).cloned().flatten();
            Field::new(name, data_type.unwrap_or(DataType::Utf8), true)
        });
        Ok((columns, Schema::new(parameters.collect_vec())))
    }

    /// Whatever is wrong with the statement is left for running it to say.
    async fn types(&self, snapshot: Arc<Snapshot>, statement: Statement) -> ParameterTypes {
        let inserted = match &statement {
            Statement::Insert(insert) => inserted_types(&snapshot, insert),
            _ => None,
        };
        if let Some(types) = inserted {
            return types;
        }
        let Some(query) = query_with_the_same_parameters(statement) else {
            return ParameterTypes::new();
        };
        self.engine.describe(snapshot, query).await.map(|(_, types)| types).unwrap_or_default()
    }
}

/// `SHOW` and `DESCRIBE` cost nothing to run.
fn is_listing(statement: &Statement) -> bool {
    matches!(statement, Statement::ExplainTable { .. })
        || (!matches!(statement, Statement::Insert(_)) && statement.to_string().starts_with("SHOW"))
}

fn inserted_types(snapshot: &Snapshot, insert: &Insert) -> Option<ParameterTypes> {
    let SetExpr::Values(values) = insert.source.as_ref()?.body.as_ref() else { return None };
    let TableObject::TableName(name) = &insert.table else { return None };
    let table = query::find_table(snapshot, ident(name).ok()?).ok()?;
    let named = insert.columns.iter().map(|name| find_column(&table, ident(name)?));
    let mut columns: Vec<_> = named.try_collect().ok()?;
    if columns.is_empty() {
        columns.extend(table.visible_columns().filter(|it| table.calculation(it).is_none()));
    }
    let cells = values.rows.iter().flat_map(|row| row.iter().zip(&columns));
    let types = cells.filter_map(|(cell, column)| {
        parameters::placeholder(cell)?;
        Some((cell.to_string(), Some(column.data_type.clone())))
    });
    Some(types.collect())
}

fn query_with_the_same_parameters(statement: Statement) -> Option<Statement> {
    let (table, conditions) = match statement {
        Statement::Query(_) => return Some(statement),
        Statement::Insert(insert) => return insert.source.map(Statement::Query),
        Statement::Delete(delete) => {
            let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = delete.from;
            (from.iter().join(", "), delete.selection?.to_string())
        }
        Statement::Update(update) => {
            let assignments = update.assignments.iter().map(ToString::to_string);
            let conditions = assignments.chain(update.selection.map(|it| it.to_string()));
            (update.table.to_string(), conditions.map(|it| format!("({it})")).join(" AND "))
        }
        _ => return None,
    };
    query::parse(&format!("SELECT 1 FROM {table} WHERE {conditions}")).ok()
}
