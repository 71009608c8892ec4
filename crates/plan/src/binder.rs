//! Turns formulas into functions that the kernel can call.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch, RecordBatchOptions},
    datatypes::{DataType, SchemaRef},
};
use datafusion::{
    common::{
        DFSchema, internal_datafusion_err,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{
        Expr, ExprSchemable, Operator, physical_planning_context::PhysicalPlanningContext,
    },
    physical_expr::{PhysicalExpr, create_physical_expr},
};
use datafusion_proto::bytes::Serializeable;
use headcount_scan::{self as scan, Binder, Formula, Function, ScanError, Shortcut};

use crate::{Session, buckets::Buckets, column, column_index, schema_of, shortcut::shortcut};

pub struct SqlBinder<'a> {
    pub session: &'a Session,
    /// The table's earliest timestamp, in seconds since 1970.
    pub earliest: &'a dyn Fn() -> i64,
}

impl Binder for SqlBinder<'_> {
    fn bind(&self, formula: &Formula, inputs: &[DataType]) -> scan::Result<scan::Expr> {
        Expr::from_bytes_with_ctx(&formula.0, &self.session.context)
            .and_then(|expr| self.bind_expr(expr, inputs))
            .map_err(ScanError::external)
    }
}

impl SqlBinder<'_> {
    fn bind_expr(&self, expr: Expr, inputs: &[DataType]) -> Result<scan::Expr> {
        if let Some(index) = column_index(&expr) {
            return Ok(scan::Expr::Column(index));
        }
        let buckets = Buckets { inputs, earliest: self.earliest };
        let several_columns = expr.column_refs().len() > 1;
        let (shortcut, repeatable) = (shortcut(&expr, inputs), !expr.is_volatile());

        // Its arguments are its columns, and its tests of one column, which can be remembered
        // for each value even where the whole expression can't.
        let mut parts: Vec<Expr> = Vec::new();
        let over_parts = expr.clone().transform_down(|part| {
            if column_index(&part).is_none() && !(several_columns && is_safe_test(&part, &buckets))
            {
                return Ok(Transformed::no(part));
            }
            let index = parts.iter().position(|other| *other == part).unwrap_or(parts.len());
            parts.extend((index == parts.len()).then_some(part));
            Ok(Transformed::new(column(index), true, TreeNodeRecursion::Jump))
        })?;

        let source = DFSchema::try_from(schema_of(inputs.iter().cloned()))?;
        let types = parts.iter().map(|part| part.get_type(&source)).collect::<Result<Vec<_>>>()?;
        let args = parts.into_iter().map(|part| match column_index(&part) {
            Some(column) => match buckets.step(&expr, column) {
                1 => Ok(scan::Expr::Column(column)),
                step => Ok(scan::Expr::Floored { column, step }),
            },
            None => self.bind_expr(part, inputs),
        });
        let args = args.collect::<Result<_>>()?;

        let schema = DFSchema::try_from(schema_of(types))?;
        let (props, context) =
            (self.session.state.execution_props(), PhysicalPlanningContext::default());
        let physical = create_physical_expr(&over_parts.data, &schema, props, &context)?;
        let (data_type, schema) = (physical.data_type(schema.as_arrow())?, schema.inner().clone());
        let function = SqlFunction { physical, schema, data_type, repeatable, shortcut };
        Ok(scan::Expr::Call(Arc::new(function), args))
    }
}

/// Whether `expr` is a condition on one column that can't fail, and so needs no guard.
fn is_safe_test(expr: &Expr, buckets: &Buckets) -> bool {
    fn is_test(expr: &Expr) -> bool {
        use Operator::*;
        match expr {
            Expr::BinaryExpr(binary) => {
                matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq | And | Or)
            }
            Expr::Like(_)
            | Expr::InList(_)
            | Expr::Not(_)
            | Expr::IsNull(_)
            | Expr::IsNotNull(_) => true,
            _ => false,
        }
    }
    let mut safe = is_test(expr) && expr.column_refs().len() == 1;
    let _ = expr.apply(|part| {
        if !safe || buckets.bucket(part).is_some() {
            return Ok(TreeNodeRecursion::Jump);
        }
        safe = is_test(part) || matches!(part, Expr::Column(_) | Expr::Literal(..));
        Ok(TreeNodeRecursion::Continue)
    });
    safe
}

struct SqlFunction {
    physical: Arc<dyn PhysicalExpr>,
    schema: SchemaRef,
    data_type: DataType,
    repeatable: bool,
    shortcut: Option<Shortcut>,
}

impl Function for SqlFunction {
    fn data_type(&self) -> &DataType {
        &self.data_type
    }

    fn is_repeatable(&self) -> bool {
        self.repeatable
    }

    fn shortcut(&self) -> Option<Shortcut> {
        self.shortcut
    }

    fn call(&self, args: Vec<ArrayRef>, rows: usize) -> scan::Result<ArrayRef> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), args, &options)?;
        let values = self.physical.evaluate(&batch).and_then(|values| values.into_array(rows));
        let values = values.map_err(ScanError::external)?;
        if values.data_type() != &self.data_type {
            let (expr, found) = (&self.physical, values.data_type());
            return Err(ScanError::external(internal_datafusion_err!("{expr} gave {found}")));
        }
        Ok(values)
    }
}
