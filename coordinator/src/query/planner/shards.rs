//! Which shards can hold the rows that a scan wants.

use std::collections::BTreeSet;

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use headcount_segment::Physical;

use super::relation::{Relation, is_key};

pub(super) fn to_scan(relation: &Relation) -> Vec<u32> {
    let table = &relation.table;
    let named: Vec<_> =
        relation.filter.iter().filter_map(|test| named_by(test, table.shard_count())).collect();
    // Shard 0 answers for the NULL key, whose rows may all be in others.
    let has_rows = |shard: u32| {
        !table.shards[shard as usize].is_empty() || shard == 0 && relation.source.is_per_key()
    };
    let wanted =
        |&shard: &u32| has_rows(shard) && named.iter().all(|shards| shards.contains(&shard));
    (0..table.shard_count()).filter(wanted).collect()
}

/// The shards of the keys that pass `test`, if it lists them.
fn named_by(test: &Expr, shards: u32) -> Option<BTreeSet<u32>> {
    let keys = match test {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            return Some(&named_by(left, shards)? | &named_by(right, shards)?);
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_key(left) => {
            std::slice::from_ref(&**right)
        }
        Expr::InList(list) if !list.negated && is_key(&list.expr) => &list.list,
        _ => return None,
    };
    let shard = |key: &Expr| {
        Some(Physical::of(&key.as_literal()?.to_array().ok()?).ok()?.get(0)?.part(shards))
    };
    keys.iter().map(shard).collect()
}
