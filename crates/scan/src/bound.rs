//! Expressions as the kernel sees them: opaque functions of columns.

use std::sync::Arc;

use arrow::{array::ArrayRef, datatypes::DataType};

use crate::{Formula, Result, ScanError};

/// Reads formulas, so that the kernel needs to know no SQL.
pub trait Binder {
    /// `inputs` are the types of the source's columns.
    fn bind(&self, formula: &Formula, inputs: &[DataType]) -> Result<Expr>;
}

#[derive(Clone)]
pub enum Expr {
    Column(usize),
    /// A column of which the function around it needs only the floor to a multiple of `step`,
    /// as a day needs of a timestamp.
    Floored {
        column: usize,
        step: i64,
    },
    Call(Arc<dyn Function>, Vec<Expr>),
}

impl Expr {
    /// The same, with each of its columns replaced by that one of `columns`.
    pub(crate) fn over(self, columns: &[Self]) -> Result<Self> {
        let (column, step) = match self {
            Self::Column(column) => (column, None),
            Self::Floored { column, step } => (column, Some(step)),
            Self::Call(function, args) => {
                let args = args.into_iter().map(|arg| arg.over(columns));
                return Ok(Self::Call(function, args.collect::<Result<_>>()?));
            }
        };
        match (columns.get(column), step) {
            (Some(&Self::Column(column)), Some(step)) => Ok(Self::Floored { column, step }),
            (other, _) => other.cloned().ok_or(ScanError::InvalidPlan("a column is out of range")),
        }
    }

    pub(crate) fn is_repeatable(&self) -> bool {
        let Self::Call(function, args) = self else { return true };
        function.is_repeatable() && args.iter().all(Self::is_repeatable)
    }
}

pub trait Function {
    fn data_type(&self) -> &DataType;

    /// Whether the same arguments always give the same result.
    fn is_repeatable(&self) -> bool;

    /// What a condition comes to, if it is simple.
    fn shortcut(&self) -> Option<Shortcut>;

    fn call(&self, args: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef>;
}

/// A condition on a function's only argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortcut {
    NotNull,
    /// Its physical integer is in this inclusive range.
    Between(i64, i64),
    /// It is compared with constants, which is quick enough to try on any number of values.
    Compared,
}
