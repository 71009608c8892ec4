//! Expressions that give values.

use std::sync::Arc;

use arrow::{array::ArrayRef, datatypes::DataType};
use headcount_segment::Physical;

use super::IdExpr;
use crate::{
    Function, Result,
    rows::{Origin, Rows},
};

pub(crate) enum ValueExpr<'a> {
    /// A column that is held as values.
    Column(usize, DataType),
    Decoded(IdExpr<'a>),
    Call(Arc<dyn Function>, Vec<ValueExpr<'a>>),
}

impl ValueExpr<'_> {
    pub fn data_type(&self) -> &DataType {
        match self {
            Self::Column(_, data_type) => data_type,
            Self::Decoded(ids) => &ids.domain.data_type,
            Self::Call(function, _) => function.data_type(),
        }
    }

    pub fn array(&mut self, rows: &Rows) -> Result<ArrayRef> {
        match self {
            Self::Column(column, _) => rows.array(*column),
            Self::Decoded(_) => Ok(self.physical(rows)?.to_array(self.data_type())?),
            Self::Call(function, args) => {
                let args = args.iter_mut().map(|arg| arg.array(rows)).collect::<Result<_>>()?;
                function.call(args, rows.len())
            }
        }
    }

    pub fn physical(&mut self, rows: &Rows) -> Result<Physical> {
        match (&mut *self, rows.origin) {
            (Self::Column(column, _), Origin::Segment(segment)) => segment.values(*column, rows),
            (Self::Decoded(expr), _) => {
                let ids = expr.ids(rows)?.into_buffer(rows.len());
                expr.domain.physical(&ids)
            }
            _ => Ok(Physical::of(&self.array(rows)?)?),
        }
    }
}
