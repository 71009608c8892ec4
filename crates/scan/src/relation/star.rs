//! A join in which no row has two matches. It makes no new rows: the dimension's columns are looked
//! up where the left side's rows lie, as any expression over them would be.

use std::{rc::Rc, sync::Arc};

use arrow::datatypes::DataType;

use super::Relation;
use crate::{
    Dimension, Expr, Join, JoinKind, Lookup, Result,
    expr::{Domain, Grid, Input, Question, Wanted},
};

/// The left side's columns, if `join` can be done in this way. That depends only on the plan and the
/// rows, so every worker gives a shard's rows in the same order.
pub(super) fn columns(
    left: &Relation,
    join: &Join,
    dimension: &Dimension,
) -> Result<Option<Vec<Expr>>> {
    let fits = match join.kind {
        JoinKind::Inner => dimension.rows.is_unique(),
        JoinKind::Left => dimension.rows.is_unique() && join.on.is_empty(),
        JoinKind::Semi | JoinKind::Anti => join.on.is_empty(),
        JoinKind::NotIn => false,
    };
    let others = join.left.columns.iter().map(|formula| left.compiler.bind(formula));
    let columns = std::iter::once(Ok(Expr::Column(0))).chain(others).collect::<Result<Vec<_>>>()?;
    Ok((fits && columns.iter().all(Expr::is_repeatable)).then_some(columns))
}

/// Makes `left`, whose `columns` these are, into the join.
pub(super) fn extend<'a>(
    mut left: Relation<'a>,
    columns: Vec<Expr>,
    (join, lookup): (&Join, &Lookup),
    dimension: Arc<Dimension>,
) -> Result<Relation<'a>> {
    let (context, compiler) = (left.compiler.context, &mut left.compiler);
    compiler.columns = columns;
    let question = Question {
        foreign: compiler.bind(&lookup.foreign)?,
        dimension: dimension.clone(),
        null_matches_null: join.null_matches_null,
        wanted: Wanted::Presence,
    };
    if join.kind != JoinKind::Left {
        let flag = Rc::new(Domain::cells(context, &DataType::Boolean, Grid::TRUE));
        let is_present = compiler.foreign(&flag, &question)?;
        left.filter.require(is_present, (join.kind != JoinKind::Anti).into());
    }
    if join.kind.has_right_columns() {
        for (column, (data_type, values)) in dimension.columns.iter().enumerate().skip(1) {
            let domain = Rc::new(Domain::listed(context, data_type, values.clone()));
            let question = Question { wanted: Wanted::Column(column), ..question.clone() };
            compiler.columns.push(Expr::Column(compiler.inputs.len()));
            compiler.inputs.push(Input::Foreign(domain, question));
        }
    }
    left.filter.extend(compiler.filter(&join.on)?);
    Ok(left)
}
