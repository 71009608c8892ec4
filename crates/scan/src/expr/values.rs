//! Expressions that give values.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef},
    datatypes::DataType,
};
use headcount_segment::Physical;

use super::IdExpr;
use crate::{
    Function, Result,
    rows::{Ids, Rows},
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
        match self {
            Self::Column(column, _) => rows.physical(*column),
            Self::Decoded(expr) => match expr.ids(rows)? {
                Ids::Each(ids) => expr.domain.physical(&ids),
                Ids::Constant(id) => match expr.domain.physical(&[id])? {
                    Physical::Ints(one) if one.is_valid(0) => {
                        Ok(Physical::Ints(vec![one.value(0); rows.len()].into()))
                    }
                    one => Ok(one.take(&vec![0; rows.len()].into())?),
                },
            },
            Self::Call(..) => Ok(Physical::of(&self.array(rows)?)?),
        }
    }
}
