//! Fills in a table's calculated columns, whatever a load gave for them.

use arrow::{
    array::{ArrayRef, new_null_array},
    datatypes::DataType,
};
use headcount_catalog::{Column, Table};
use headcount_plan::{Fragment, Sessions, SqlBinder};
use headcount_proto::internal::EncodeStart;
use headcount_scan::{Binder, Expr, Plan, Source};
use headcount_segment::{ColumnId, cast};

use crate::error::{Result, WorkerError};

#[derive(Default)]
pub(super) struct Calculator {
    /// How many columns the load gives.
    pub given: usize,
    /// Each input's place among the load's columns, if the load has it, and its type.
    inputs: Vec<(Option<usize>, DataType)>,
    /// Each result's place among the load's columns, which it may be the next to join.
    outputs: Vec<(usize, Column, Expr)>,
}

impl Calculator {
    /// Adds to `start.columns` the calculated ones that it lacks.
    pub fn new(start: &mut EncodeStart, table: &Table, sessions: &Sessions) -> Result<Self> {
        let mut this = Self { given: start.columns.len(), ..Self::default() };
        if start.calculated.is_empty() {
            return Ok(this);
        }
        let Fragment { timezone, plan, .. } = Fragment::from_bytes(&start.calculation)?;
        let malformed = || WorkerError::Protocol("a calculation reads a table's rows");
        let Plan::Rows(rows) = plan else { return Err(malformed()) };
        let Source::Table(others) = rows.select.source else { return Err(malformed()) };
        let column = |id| table.column(id).ok_or(WorkerError::TableGone);
        let place = |columns: &[u32], id: u32| columns.iter().position(|given| *given == id);

        for id in [table.key].into_iter().chain(others) {
            this.inputs.push((place(&start.columns, id.0), column(id)?.data_type.clone()));
        }
        let types: Vec<_> = this.inputs.iter().map(|(_, data_type)| data_type.clone()).collect();
        let binder = SqlBinder { session: &sessions.get(&timezone), earliest: &|| i64::MIN };
        for (&id, formula) in start.calculated.iter().zip(&rows.columns) {
            let place = place(&start.columns, id).unwrap_or_else(|| {
                start.columns.push(id);
                start.columns.len() - 1
            });
            this.outputs.push((
                place,
                column(ColumnId(id))?.clone(),
                binder.bind(formula, &types)?,
            ));
        }
        Ok(this)
    }

    /// Takes one array for each of the columns that the load gave.
    pub fn fill(&self, mut arrays: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let rows = arrays.first().map_or(0, |array| array.len());
        let input = |(place, data_type): &(Option<usize>, DataType)| match place {
            Some(place) => cast(&arrays[*place], data_type),
            None => Ok(new_null_array(data_type, rows)),
        };
        let inputs = self.inputs.iter().map(input).collect::<Result<Vec<_>, _>>()?;
        for (place, column, expr) in &self.outputs {
            let misfit = |cause| WorkerError::Misfit { column: column.name.clone(), cause };
            let values =
                cast(&evaluate(expr, &inputs, rows)?, &column.data_type).map_err(misfit)?;
            match arrays.get_mut(*place) {
                Some(given) => *given = values,
                None => arrays.push(values),
            }
        }
        Ok(arrays)
    }
}

fn evaluate(expr: &Expr, inputs: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    match expr {
        Expr::Column(column) | Expr::Floored { column, .. } => Ok(inputs[*column].clone()),
        Expr::Call(function, args) => {
            let args = args.iter().map(|arg| evaluate(arg, inputs, rows));
            Ok(function.call(args.collect::<Result<_>>()?, rows)?)
        }
    }
}
