//! A condition that only the coordinator can evaluate, as the values that it holds for.

use std::{collections::HashSet, sync::Arc};

use arrow::{
    array::{ArrayRef, BooleanArray},
    datatypes::DataType,
    row::{RowConverter, SortField},
};
use bytes::Bytes;
use headcount_proto::ipc;
use headcount_scan::{Binder, Expr, Formula, Function, Shortcut};

use crate::error::Result;

/// Stands for the test in a list of conditions.
pub(super) const IS_MEMBER: Formula = Formula(Vec::new());

pub(super) struct Members {
    converter: RowConverter,
    rows: HashSet<Box<[u8]>>,
}

impl Members {
    pub fn decode(stream: Bytes) -> Result<Self> {
        let (schema, batches) = ipc::decode(stream)?;
        let fields = schema.fields().iter().map(|field| SortField::new(field.data_type().clone()));
        let (converter, mut rows) = (RowConverter::new(fields.collect())?, HashSet::new());
        for batch in batches {
            rows.extend(
                converter.convert_columns(batch.columns())?.iter().map(|it| it.data().into()),
            );
        }
        Ok(Self { converter, rows })
    }
}

impl Function for Members {
    fn data_type(&self) -> &DataType {
        &DataType::Boolean
    }

    fn is_repeatable(&self) -> bool {
        true
    }

    fn shortcut(&self) -> Option<Shortcut> {
        None
    }

    fn call(&self, args: Vec<ArrayRef>, _rows: usize) -> headcount_scan::Result<ArrayRef> {
        let rows = self.converter.convert_columns(&args)?;
        let found: Vec<_> = rows.iter().map(|row| self.rows.contains(row.data())).collect();
        Ok(Arc::new(BooleanArray::from(found)))
    }
}

/// Reads [`IS_MEMBER`] as well as SQL.
pub(super) struct MemberBinder<'a> {
    pub sql: &'a dyn Binder,
    pub members: Option<Arc<Members>>,
    /// What is looked up among the members.
    pub columns: &'a [Formula],
}

impl Binder for MemberBinder<'_> {
    fn bind(&self, formula: &Formula, inputs: &[DataType]) -> headcount_scan::Result<Expr> {
        let Some(members) = self.members.clone().filter(|_| *formula == IS_MEMBER) else {
            return self.sql.bind(formula, inputs);
        };
        let args = self.columns.iter().map(|column| self.sql.bind(column, inputs));
        Ok(Expr::Call(members, args.collect::<Result<_, _>>()?))
    }
}
