//! Joins that the workers run. A table's join with itself on its key runs inside each shard.
//! In any other, each worker holds the smaller side, and looks the larger one's codes up in it.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::{
    common::{DFSchema, NullEquality},
    logical_expr::{
        Expr, Join, JoinType, Operator, binary_expr, build_join_schema, lit,
        utils::split_conjunction, when,
    },
};
use headcount_plan::{
    column,
    functions::{Functions, TUPLE},
    to_formula,
};
use headcount_scan::{self as scan, Aggregation, JoinKind, Lookup, Source};

use super::relation::{Relation, formulas, is_key};

/// One side of a join, with what it gives to each of the join's equalities.
struct Side {
    relation: Relation,
    equated: Vec<Expr>,
}

pub(super) fn of(join: &Join, functions: &Functions) -> Option<Relation> {
    let side = |plan, equated: Vec<Expr>, schema: &DFSchema| {
        let relation = Relation::of(plan, functions)?;
        Some(Side { equated: relation.bind_all(&equated, schema, functions)?, relation })
    };
    let (lefts, rights) = join.on.iter().cloned().unzip();
    let left = side(&join.left, lefts, join.left.schema())?;
    let right = side(&join.right, rights, join.right.schema())?;
    let same_table = Arc::ptr_eq(&left.relation.table, &right.relation.table);
    let mut pairs = left.equated.iter().zip(&right.equated);
    // For NOT IN, a NULL in any shard decides every row.
    let key_pair =
        pairs.position(|(a, b)| is_key(a) && is_key(b)).filter(|_| same_table && !join.null_aware);

    // The kernel streams its left side, so a join may go to it mirrored.
    let simple = join.on.len() == 1 && join.filter.is_none();
    let (kind, mirrored) = match join.join_type {
        JoinType::LeftAnti if join.null_aware && simple => (JoinKind::NotIn, false),
        _ if join.null_aware || join.on.is_empty() => return None,
        JoinType::Inner => {
            (JoinKind::Inner, left.relation.table.rows() < right.relation.table.rows())
        }
        JoinType::Left => (JoinKind::Left, false),
        JoinType::Right => (JoinKind::Left, true),
        JoinType::LeftSemi => (JoinKind::Semi, false),
        JoinType::RightSemi => (JoinKind::Semi, true),
        JoinType::LeftAnti => (JoinKind::Anti, false),
        JoinType::RightAnti => (JoinKind::Anti, true),
        JoinType::LeftMark if simple => (JoinKind::Left, false),
        _ => return None,
    };
    let (streamed, held) = if mirrored { (right, left) } else { (left, right) };
    Parts { join, functions, kind, mirrored, key_pair }.assemble(streamed, held)
}

struct Parts<'j> {
    join: &'j Join,
    functions: &'j Functions,
    kind: JoinKind,
    mirrored: bool,
    /// The equality of the key with itself, if the join runs inside each shard.
    key_pair: Option<usize>,
}

impl Parts<'_> {
    fn assemble(&self, streamed: Side, mut held: Side) -> Option<Relation> {
        let marks = self.join.join_type == JoinType::LeftMark;
        let null_matches_null = self.join.null_equality == NullEquality::NullEqualsNull;
        if marks && self.key_pair.is_some() {
            held.relation = distinct_keys(held.relation)?;
        }

        let mut inputs = vec![streamed.relation.inputs[0].clone()];
        let wanted = [&streamed.relation.outputs[..], &streamed.equated].concat();
        let (left_columns, mut left_outputs) =
            project(&streamed.relation, &wanted, &[(column(0), column(0))], &mut inputs)?;
        let foreign = left_outputs.split_off(streamed.relation.outputs.len());
        let left_width = inputs.len();

        // What the held side is matched by is, in every pair, a copy of the other side's value.
        let known: Vec<_> = match self.key_pair {
            Some(_) => vec![(column(0), column(0))],
            None => held.equated.iter().cloned().zip(foreign.iter().cloned()).collect(),
        };
        let (mut right_columns, right_outputs) =
            project(&held.relation, &held.relation.outputs, &known, &mut inputs)?;
        let outputs = self.in_order(&left_outputs, &right_outputs);
        let mut pairs = Relation {
            inputs,
            outputs,
            filter: Vec::new(),
            source: Source::Union(Vec::new()),
            table: streamed.relation.table.clone(),
            ..streamed.relation
        };
        let on = if marks { Vec::new() } else { self.conditions(&pairs, null_matches_null)? };

        if !self.kind.has_right_columns() {
            pairs.inputs.truncate(left_width);
            pairs.outputs = left_outputs;
        } else if self.kind == JoinKind::Left {
            // Without a match, those copies have to be NULL.
            let matched = column(pairs.inputs.len()).is_not_null();
            right_columns.push(lit(true));
            pairs.inputs.push(DataType::Boolean);
            let nullable = |output: Expr| match known.iter().any(|(_, copy)| *copy == output) {
                true => when(matched.clone(), output).end().ok(),
                false => Some(output),
            };
            let right_outputs =
                right_outputs.into_iter().map(nullable).collect::<Option<Vec<_>>>()?;
            pairs.outputs =
                self.in_order(&left_outputs, &if marks { vec![matched] } else { right_outputs });
        }

        let mut lookup = None;
        if self.key_pair.is_none() {
            let whole = |values: &[Expr]| match values {
                [value] => Some(value.clone()),
                _ => (!null_matches_null).then(|| self.functions.call(TUPLE, values.into())),
            };
            let repeatable =
                held.relation.whole && !held.relation.filter.iter().any(Expr::is_volatile);
            let types_agree = streamed.relation.types(&streamed.equated).ok()?
                == held.relation.types(&held.equated).ok()?;
            right_columns.insert(0, whole(&held.equated).filter(|_| repeatable && types_agree)?);
            let distinct = marks || !self.kind.has_right_columns() && on.is_empty();
            lookup = Some(Lookup {
                table: held.relation.table.id.0,
                foreign: to_formula(&whole(&foreign)?).ok()?,
                distinct,
            });
        }
        let (left, right) = (
            streamed.relation.projection(&left_columns).ok()?,
            held.relation.projection(&right_columns).ok()?,
        );
        let join = scan::Join {
            left,
            right,
            lookup,
            kind: self.kind,
            null_matches_null,
            on: formulas(&on).ok()?,
        };
        Some(Relation { source: Source::Join(Box::new(join)), ..pairs })
    }

    fn in_order(&self, streamed: &[Expr], held: &[Expr]) -> Vec<Expr> {
        if self.mirrored { [held, streamed].concat() } else { [streamed, held].concat() }
    }

    /// What a pair must pass besides being matched.
    fn conditions(&self, pairs: &Relation, null_matches_null: bool) -> Option<Vec<Expr>> {
        let join = self.join;
        let equals = if null_matches_null { Operator::IsNotDistinctFrom } else { Operator::Eq };
        let unmatched = join
            .on
            .iter()
            .enumerate()
            .filter(|&(place, _)| self.key_pair.is_some_and(|key| key != place));
        let mut conditions: Vec<_> =
            unmatched.map(|(_, (a, b))| binary_expr(a.clone(), equals, b.clone())).collect();
        conditions.extend(join.filter.iter().flat_map(split_conjunction).cloned());
        if conditions.is_empty() {
            return Some(conditions);
        }
        let schema =
            build_join_schema(join.left.schema(), join.right.schema(), &JoinType::Inner).ok()?;
        pairs.bind_all(&conditions, &schema, self.functions)
    }
}

/// The columns that `relation` must give for `wanted`, and `wanted` over the join's `inputs`, to
/// which those columns are added. The join has each of `known` already, as the second of its pair.
fn project(
    relation: &Relation,
    wanted: &[Expr],
    known: &[(Expr, Expr)],
    inputs: &mut Vec<DataType>,
) -> Option<(Vec<Expr>, Vec<Expr>)> {
    let mut columns: Vec<Expr> = Vec::new();
    let output = |expr: &Expr| {
        if let Some((_, copy)) = known.iter().find(|(original, _)| original == expr) {
            return copy.clone();
        }
        let place = columns.iter().position(|other| other == expr).unwrap_or(columns.len());
        columns.extend((place == columns.len()).then(|| expr.clone()));
        column(inputs.len() + place)
    };
    let outputs = wanted.iter().map(output).collect();
    inputs.extend(relation.types(&columns).ok()?);
    Some((columns, outputs))
}

fn distinct_keys(relation: Relation) -> Option<Relation> {
    let keys =
        Aggregation { select: relation.select().ok()?, groups: Vec::new(), measures: Vec::new() };
    let (source, inputs) = (Source::PerKey(Box::new(keys)), vec![relation.inputs[0].clone()]);
    Some(Relation { source, inputs, filter: Vec::new(), outputs: vec![column(0)], ..relation })
}
