//! The rows that a statement names, as queries that the engine can plan.

use datafusion::sql::sqlparser::ast::{
    Delete, Expr, FromTable, Ident, SelectItem, SetExpr, Statement, TableFactor, TableWithJoins,
    Value,
};
use tonic::Status;

use crate::query;

/// One table, perhaps under an alias, and a condition on it.
#[derive(Clone)]
pub(crate) struct Selection {
    pub table: Ident,
    from: TableWithJoins,
    /// `None` for every row.
    pub condition: Option<Expr>,
}

impl Selection {
    /// `None` unless `from` is a table's name, and at most an alias.
    pub fn new(from: TableWithJoins, condition: Option<Expr>) -> Option<Self> {
        let TableFactor::Table { name, alias, .. } = &from.relation else { return None };
        let [part] = name.0.as_slice() else { return None };
        let plain = alias.as_ref().map_or(name.to_string(), |alias| format!("{name} {alias}"));
        let is_plain = from.to_string() == plain && alias.iter().all(|it| it.columns.is_empty());
        let table = part.as_ident().filter(|_| is_plain)?.clone();
        Some(Self { table, from, condition })
    }

    /// `None` if it has any other clause.
    pub fn of_delete(delete: Delete) -> Option<Self> {
        let Delete {
            tables,
            from: FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from),
            selection,
            order_by,
            using: None,
            returning: None,
            output: None,
            limit: None,
            ..
        } = delete
        else {
            return None;
        };
        let [from] = from.try_into().ok().filter(|_| tables.is_empty() && order_by.is_empty())?;
        Self::new(from, selection)
    }

    /// The rows of the table of that name for which `condition`, in SQL, holds.
    pub fn parse(table: &str, condition: &str) -> Result<Self, Status> {
        let table = query::quoted(table);
        let selection = match query::parse(&format!("DELETE FROM {table} WHERE\n{condition}"))? {
            Statement::Delete(delete) => Self::of_delete(delete),
            _ => None,
        };
        selection.ok_or_else(|| Status::invalid_argument(format!("{condition} is not a condition")))
    }

    pub fn all(table: &str) -> Result<Self, Status> {
        Ok(Self { condition: None, ..Self::parse(table, "true")? })
    }

    /// `SELECT` of these values from the table, with no condition.
    pub fn values(&self, values: impl IntoIterator<Item = Expr>) -> Result<Statement, Status> {
        self.select(values, None)
    }

    pub fn matching_rows(&self) -> Result<Statement, Status> {
        self.select([Expr::value(Value::Boolean(true))], self.condition.clone())
    }

    fn select(
        &self,
        values: impl IntoIterator<Item = Expr>,
        condition: Option<Expr>,
    ) -> Result<Statement, Status> {
        let mut statement = query::parse("SELECT 1")?;
        if let Statement::Query(query) = &mut statement
            && let SetExpr::Select(select) = &mut *query.body
        {
            let named = |(place, expr)| SelectItem::ExprWithAlias {
                expr,
                alias: Ident::with_quote('"', format!("#{place}")),
            };
            select.projection = values.into_iter().enumerate().map(named).collect();
            (select.from, select.selection) = (vec![self.from.clone()], condition);
        }
        Ok(statement)
    }
}
