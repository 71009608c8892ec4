//! Joins of a table with itself on its key, which run inside each shard.

use arrow::datatypes::DataType;
use datafusion::{
    common::NullEquality,
    logical_expr::{
        Expr, Join, JoinType, Operator, binary_expr, build_join_schema, lit,
        utils::split_conjunction, when,
    },
};
use headcount_plan::{column, functions::Functions};
use headcount_scan::{self as scan, Aggregation, JoinKind, Source};

use super::relation::{Relation, formulas, is_key};

pub(super) fn on_key(join: &Join, functions: &Functions) -> Option<Relation> {
    let (left, right) =
        (Relation::of(&join.left, functions)?, Relation::of(&join.right, functions)?);
    let is_key_pair = |(a, b): &(Expr, Expr)| {
        left.bind(a, join.left.schema(), functions).is_some_and(|a| is_key(&a))
            && right.bind(b, join.right.schema(), functions).is_some_and(|b| is_key(&b))
    };
    let key_pair =
        join.on.iter().position(is_key_pair).filter(|_| left.table.id == right.table.id)?;
    let null_matches_null = join.null_equality == NullEquality::NullEqualsNull;
    let equals = if null_matches_null { Operator::IsNotDistinctFrom } else { Operator::Eq };
    let other_pairs = join.on.iter().enumerate().filter(|&(place, _)| place != key_pair);
    let mut conditions: Vec<_> =
        other_pairs.map(|(_, (a, b))| binary_expr(a.clone(), equals, b.clone())).collect();
    conditions.extend(join.filter.iter().flat_map(split_conjunction).cloned());

    // The kernel keeps the rows of its left side, so a right join goes to it mirrored.
    let (kind, mirrored) = match join.join_type {
        // For NOT IN, a NULL in any shard decides every row.
        _ if join.null_aware => return None,
        JoinType::Inner => (JoinKind::Inner, false),
        JoinType::Left => (JoinKind::Left, false),
        JoinType::Right => (JoinKind::Left, true),
        JoinType::LeftSemi => (JoinKind::Semi, false),
        JoinType::RightSemi => (JoinKind::Semi, true),
        JoinType::LeftAnti => (JoinKind::Anti, false),
        JoinType::RightAnti => (JoinKind::Anti, true),
        JoinType::LeftMark if conditions.is_empty() => (JoinKind::Left, false),
        _ => return None,
    };
    let marks = join.join_type == JoinType::LeftMark;
    let (kept, other) = if mirrored { (right, left) } else { (left, right) };
    let other = if marks { distinct_keys(other)? } else { other };

    let mut inputs = vec![kept.inputs[0].clone()];
    let (kept_columns, kept_outputs) = side(&kept, &mut inputs)?;
    let kept_width = inputs.len();
    let (mut other_columns, other_outputs) = side(&other, &mut inputs)?;
    let in_order = |kept: &[Expr], other: &[Expr]| {
        if mirrored { [other, kept].concat() } else { [kept, other].concat() }
    };
    let pairs = Relation {
        inputs,
        outputs: in_order(&kept_outputs, &other_outputs),
        filter: Vec::new(),
        source: Source::Union(Vec::new()),
        table: kept.table.clone(),
    };
    let on = match marks {
        true => Vec::new(),
        false => pairs.bind_all(
            &conditions,
            &build_join_schema(join.left.schema(), join.right.schema(), &JoinType::Inner).ok()?,
            functions,
        )?,
    };

    let Relation { mut inputs, mut outputs, table, .. } = pairs;
    match kind {
        JoinKind::Inner => {}
        JoinKind::Semi | JoinKind::Anti => {
            inputs.truncate(kept_width);
            outputs = kept_outputs;
        }
        JoinKind::Left => {
            // Without a match the other side's key is NULL, so it is the key no longer.
            let matched = column(inputs.len()).is_not_null();
            other_columns.push(lit(true));
            inputs.push(DataType::Boolean);
            let nullable = |output: Expr| {
                if is_key(&output) {
                    when(matched.clone(), output).end().ok()
                } else {
                    Some(output)
                }
            };
            let other_outputs =
                other_outputs.into_iter().map(nullable).collect::<Option<Vec<_>>>()?;
            outputs = in_order(&kept_outputs, &if marks { vec![matched] } else { other_outputs });
        }
    }
    let (left, right) =
        (kept.projection(&kept_columns).ok()?, other.projection(&other_columns).ok()?);
    let join = scan::Join { left, right, kind, null_matches_null, on: formulas(&on).ok()? };
    Some(Relation {
        table,
        source: Source::Join(Box::new(join)),
        inputs,
        filter: Vec::new(),
        outputs,
    })
}

/// What one side must give the join, and its outputs over the join's `inputs`, to which it adds.
fn side(relation: &Relation, inputs: &mut Vec<DataType>) -> Option<(Vec<Expr>, Vec<Expr>)> {
    let columns: Vec<Expr> =
        relation.outputs.iter().filter(|output| !is_key(output)).cloned().collect();
    let place = |output| {
        columns.iter().position(|other| other == output).map_or(0, |place| inputs.len() + place)
    };
    let outputs = relation.outputs.iter().map(|output| column(place(output))).collect();
    inputs.extend(relation.types(&columns).ok()?);
    Some((columns, outputs))
}

fn distinct_keys(relation: Relation) -> Option<Relation> {
    let keys =
        Aggregation { select: relation.select().ok()?, groups: Vec::new(), measures: Vec::new() };
    let (source, inputs) = (Source::PerKey(Box::new(keys)), vec![relation.inputs[0].clone()]);
    Some(Relation {
        table: relation.table,
        source,
        inputs,
        filter: Vec::new(),
        outputs: vec![column(0)],
    })
}
