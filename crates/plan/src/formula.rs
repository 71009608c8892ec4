//! Formulas are DataFusion expressions over columns that are named by their number.

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::{common::Column, error::Result, prelude::Expr};
use datafusion_proto::bytes::Serializeable;
use headcount_scan::Formula;

pub fn column(index: usize) -> Expr {
    Expr::Column(Column::new_unqualified(format!("c{index}")))
}

/// The inverse of [`column`].
pub fn column_index(expr: &Expr) -> Option<usize> {
    expr.try_as_col()?.name.strip_prefix('c')?.parse().ok()
}

/// A schema whose columns [`column`] names.
pub fn schema_of(types: impl IntoIterator<Item = DataType>) -> Schema {
    let field = |(index, data_type)| Field::new(format!("c{index}"), data_type, true);
    Schema::new(types.into_iter().enumerate().map(field).collect::<Vec<_>>())
}

pub fn to_formula(expr: &Expr) -> Result<Formula> {
    Ok(Formula(expr.to_bytes()?.into()))
}
