//! Parts of a plan whose rows the workers can make, each from its own shards.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::{
    common::{
        DFSchema,
        tree_node::{Transformed, TreeNode},
    },
    datasource::source_as_provider,
    error::Result,
    logical_expr::{
        Aggregate, Expr, ExprSchemable, LogicalPlan, TableScan, Union, utils::split_conjunction,
    },
};
use headcount_catalog::Table;
use headcount_plan::{column, column_index, functions::Functions, schema_of, to_formula};
use headcount_scan::{Aggregation, Formula, Projection, Select, Source};

use super::{joins, measures::Measures};
use crate::query::tables::StoredTable;

/// Its expressions are over the source's columns, of which the first is the key.
pub(super) struct Relation {
    pub table: Arc<Table>,
    /// Whether `table` has all its segments.
    pub whole: bool,
    pub source: Source,
    pub inputs: Vec<DataType>,
    pub filter: Vec<Expr>,
    /// One for each column of the plan that it stands for.
    pub outputs: Vec<Expr>,
}

pub(super) fn is_key(expr: &Expr) -> bool {
    column_index(expr) == Some(0)
}

pub(super) fn formulas(exprs: &[Expr]) -> Result<Vec<Formula>> {
    exprs.iter().map(to_formula).collect()
}

impl Relation {
    /// `None` if any part of `plan` needs the coordinator.
    pub fn of(plan: &LogicalPlan, functions: &Functions) -> Option<Self> {
        match plan {
            LogicalPlan::TableScan(scan) => Self::of_table(scan),
            LogicalPlan::SubqueryAlias(alias) => Self::of(&alias.input, functions),
            LogicalPlan::Filter(filter) => {
                let mut relation = Self::of(&filter.input, functions)?;
                let condition =
                    relation.bind(&filter.predicate, filter.input.schema(), functions)?;
                relation.filter.extend(split_conjunction(&condition).into_iter().cloned());
                Some(relation)
            }
            // An expression is copied to wherever it is used, and random() must not be.
            LogicalPlan::Projection(projection)
                if !projection.expr.iter().any(Expr::is_volatile) =>
            {
                let relation = Self::of(&projection.input, functions)?;
                let outputs =
                    relation.bind_all(&projection.expr, projection.input.schema(), functions)?;
                Some(Self { outputs, ..relation })
            }
            LogicalPlan::Aggregate(aggregate) => Self::of_aggregate(aggregate, functions),
            LogicalPlan::Join(join) => joins::of(join, functions),
            LogicalPlan::Union(union) => Self::of_union(union, functions),
            _ => None,
        }
    }

    fn of_table(scan: &TableScan) -> Option<Self> {
        let provider = source_as_provider(&scan.source).ok()?;
        let stored = provider.downcast_ref::<StoredTable>()?;
        let (table, whole) = (stored.table.clone(), stored.whole);
        let columns: Vec<_> = table.visible_columns().collect();
        let (mut ids, mut inputs) = (Vec::new(), vec![table.column(table.key)?.data_type.clone()]);
        let output = |place: usize| {
            if columns[place].id == table.key {
                return column(0);
            }
            ids.push(columns[place].id);
            inputs.push(columns[place].data_type.clone());
            column(ids.len())
        };
        let places = scan.projection.clone().unwrap_or_else(|| (0..columns.len()).collect());
        let outputs = places.into_iter().map(output).collect();
        Some(Self { table, whole, source: Source::Table(ids), inputs, filter: Vec::new(), outputs })
    }

    /// A grouping that includes the key.
    fn of_aggregate(aggregate: &Aggregate, functions: &Functions) -> Option<Self> {
        let (input, schema) = (Self::of(&aggregate.input, functions)?, aggregate.input.schema());
        let groups = input
            .bind_all(&aggregate.group_expr, schema, functions)
            .filter(|groups| groups.iter().any(is_key))?;
        let measures = Measures::of(aggregate, &input, functions, true)?;
        let others: Vec<Expr> = groups.iter().filter(|group| !is_key(group)).cloned().collect();

        let mut inputs = vec![input.inputs[0].clone()];
        inputs.extend(input.types(&others).ok()?);
        let first_measure = inputs.len();
        inputs.extend(measures.types());
        let place =
            |group| others.iter().position(|other| other == group).map_or(0, |place| place + 1);
        let mut outputs: Vec<_> = groups.iter().map(|group| column(place(group))).collect();
        outputs.extend(measures.results(|measure| column(first_measure + measure), false));
        let plan = Aggregation {
            select: input.select().ok()?,
            groups: formulas(&others).ok()?,
            measures: measures.plan().ok()?,
        };
        Some(Self {
            table: input.table,
            whole: input.whole,
            source: Source::PerKey(Box::new(plan)),
            inputs,
            filter: Vec::new(),
            outputs,
        })
    }

    /// Rows of one table that all have the key in the same column.
    fn of_union(union: &Union, functions: &Functions) -> Option<Self> {
        let parts = union
            .inputs
            .iter()
            .map(|input| Self::of(input, functions))
            .collect::<Option<Vec<_>>>()?;
        let first = parts.first()?;
        let key = (0..first.outputs.len())
            .find(|&place| parts.iter().all(|part| is_key(&part.outputs[place])))?;
        let types = first.types(&first.outputs).ok()?;
        let alike = |part: &Self| {
            Arc::ptr_eq(&part.table, &first.table)
                && part.types(&part.outputs).is_ok_and(|t| t == types)
        };
        let projections = parts.iter().map(|part| {
            let others = [&part.outputs[..key], &part.outputs[key + 1..]].concat();
            part.projection(&others).ok().filter(|_| alike(part))
        });
        let source = Source::Union(projections.collect::<Option<_>>()?);
        let outputs = (0..types.len())
            .map(|place| column(if place == key { 0 } else { place + usize::from(place < key) }));
        let inputs = [&types[key..=key], &types[..key], &types[key + 1..]].concat();
        Some(Self {
            table: first.table.clone(),
            whole: first.whole,
            source,
            inputs,
            filter: Vec::new(),
            outputs: outputs.collect(),
        })
    }

    /// `expr`, which is over `schema`, over the source's columns. `None` if a worker can't run it.
    pub fn bind(&self, expr: &Expr, schema: &DFSchema, functions: &Functions) -> Option<Expr> {
        let mut travels = true;
        let bound = expr.clone().transform_up(|expr| {
            match &expr {
                Expr::Alias(alias) => return Ok(Transformed::yes(Expr::clone(&alias.expr))),
                Expr::Column(name) => {
                    return Ok(Transformed::yes(
                        self.outputs[schema.index_of_column(name)?].clone(),
                    ));
                }
                Expr::ScalarFunction(call) => travels &= functions.runs_anywhere(call.name()),
                Expr::Literal(..)
                | Expr::BinaryExpr(_)
                | Expr::Like(_)
                | Expr::SimilarTo(_)
                | Expr::Not(_)
                | Expr::IsNotNull(_)
                | Expr::IsNull(_)
                | Expr::IsTrue(_)
                | Expr::IsFalse(_)
                | Expr::IsUnknown(_)
                | Expr::IsNotTrue(_)
                | Expr::IsNotFalse(_)
                | Expr::IsNotUnknown(_)
                | Expr::Negative(_)
                | Expr::Between(_)
                | Expr::Case(_)
                | Expr::Cast(_)
                | Expr::TryCast(_)
                | Expr::InList(_) => {}
                _ => travels = false,
            }
            Ok(Transformed::no(expr))
        });
        bound.ok().filter(|_| travels).map(|bound| bound.data)
    }

    pub fn bind_all(
        &self,
        exprs: &[Expr],
        schema: &DFSchema,
        functions: &Functions,
    ) -> Option<Vec<Expr>> {
        exprs.iter().map(|expr| self.bind(expr, schema, functions)).collect()
    }

    /// The types of bound expressions.
    pub fn types(&self, exprs: &[Expr]) -> Result<Vec<DataType>> {
        let schema = DFSchema::try_from(schema_of(self.inputs.iter().cloned()))?;
        exprs.iter().map(|expr| expr.get_type(&schema)).collect()
    }

    pub fn select(&self) -> Result<Select> {
        Ok(Select { source: self.source.clone(), filter: formulas(&self.filter)? })
    }

    pub fn projection(&self, columns: &[Expr]) -> Result<Projection> {
        Ok(Projection { select: self.select()?, columns: formulas(columns)? })
    }
}
