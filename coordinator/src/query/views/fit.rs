//! Whether a query's aggregate can be computed from a view's, and whether that is worth it.

use std::sync::Arc;

use datafusion::{
    common::tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    logical_expr::{BinaryExpr, Expr, Operator},
};
use headcount_catalog::Table;
use headcount_plan::{column, column_index};
use headcount_scan::MeasureKind;
use itertools::Itertools;

use super::{Choice, times};
use crate::query::standing::{Grouping, Measure, Rollup, Sets, Standing, Take};

/// Rough costs, in nanoseconds of one core.
const PER_SCAN: u64 = 2_000_000;
const PER_ROW: u64 = 2;
/// A set of anything but the key costs more to build, and must be sent.
const PER_ROW_OF_A_SET: u64 = 6;
/// Segments store their keys, so a count of them by whole days reads no rows.
const KEY_SET_ROWS_PER_NANOSECOND: u64 = 8;
const PER_GROUP: u64 = 50;
const SET_BYTES_PER_NANOSECOND: u64 = 2;

/// One grouping of a view that is ready.
#[derive(Clone)]
pub(in crate::query) struct Offer {
    pub name: String,
    pub standing: Arc<Standing>,
    pub groups: u64,
    pub bytes: u64,
}

/// Restates a query's expressions over a view's groups and measures.
struct Restater<'v> {
    view: &'v Grouping,
    table: &'v Table,
    checks: Vec<(Expr, Expr)>,
}

impl Choice {
    /// The view that gives `wanted` at the least cost. `notes` are told which, or why there is none.
    pub fn cheapest(
        &self,
        wanted: &Grouping,
        sets: &[Sets],
        table: &Table,
        notes: &mut Option<Vec<String>>,
    ) -> Option<(Offer, Rollup)> {
        let offers = self.offers.iter().filter(|it| it.standing.shape.grouping.table == table.id);
        let (fitting, misfits): (Vec<_>, Vec<_>) = offers
            .map(|offer| match offer.fit(wanted, sets, table) {
                Ok((rollup, cost)) => Ok((offer, rollup, cost)),
                Err(why) => Err((&offer.name, why)),
            })
            .partition_result();
        let Some((offer, rollup, _)) = fitting.into_iter().min_by_key(|(.., cost)| *cost) else {
            let line = |(name, why)| format!("View {name} is not used: {why}");
            notes.as_mut()?.extend(misfits.into_iter().unique().map(line));
            return None;
        };
        if let Some(notes) = notes {
            let how = if rollup.keeps_groups_apart { "read as they are" } else { "rolled up" };
            notes.push(format!(
                "View {} is used: its {} groups are {how}",
                offer.name, offer.groups
            ));
        }
        Some((offer.clone(), rollup))
    }
}

impl Offer {
    /// How `wanted` comes from this view and at what cost, or why it should not.
    fn fit(
        &self,
        wanted: &Grouping,
        sets: &[Sets],
        table: &Table,
    ) -> Result<(Rollup, u64), &'static str> {
        let rollup = rollup(&self.standing.shape.grouping, wanted, sets, table)?;
        let unites = wanted.measures.iter().any(is_summary) && !rollup.keeps_groups_apart;
        let cost =
            self.groups * PER_GROUP + u64::from(unites) * self.bytes / SET_BYTES_PER_NANOSECOND;
        if cost > scan_cost(wanted, table) {
            return Err("a scan costs less");
        }
        Ok((rollup, cost))
    }
}

fn is_summary(measure: &Measure) -> bool {
    matches!(measure.kind, MeasureKind::Set | MeasureKind::Hll(_))
}

fn scan_cost(wanted: &Grouping, table: &Table) -> u64 {
    let rows = table.rows();
    if wanted.columns().iter().all(|id| *id == table.key || Some(*id) == table.time) {
        return PER_SCAN + rows / KEY_SET_ROWS_PER_NANOSECOND;
    }
    let key = [column(table.key.0 as usize)];
    let sets = wanted.measures.iter().filter(|it| is_summary(it) && it.args != key).count();
    PER_SCAN + rows * (PER_ROW + sets as u64 * PER_ROW_OF_A_SET)
}

/// What `narrow` asks beyond `wide`, if it asks all that `wide` does.
fn beyond<'e>(narrow: &'e [Expr], wide: &[Expr]) -> Option<Vec<&'e Expr>> {
    let includes = wide.iter().all(|test| narrow.contains(test));
    includes.then(|| narrow.iter().filter(|test| !wide.contains(test)).collect())
}

fn rollup(
    view: &Grouping,
    wanted: &Grouping,
    sets: &[Sets],
    table: &Table,
) -> Result<Rollup, &'static str> {
    if view.timezone != wanted.timezone {
        return Err("the query runs in another timezone");
    }
    let mut restater = Restater { view, table, checks: Vec::new() };
    let filter = beyond(&wanted.filter, &view.filter).ok_or("its WHERE leaves out rows")?;
    let filter = restater.all(filter).ok_or("the query's filter needs more than its groups")?;
    // A view with no groups has its one row even where the table has none.
    let groups = restater.all(&wanted.groups).filter(|it| it.is_empty() || !view.groups.is_empty());
    let groups = groups.ok_or("the query's groups cannot be made from its own")?;
    let take = |(measure, &sets): (&Measure, &Sets)| {
        let alike = view.measures.iter().enumerate();
        let mut alike = alike.filter(|(_, it)| it.kind == measure.kind && it.args == measure.args);
        alike.find_map(|(place, own)| {
            let filter = restater.all(beyond(&measure.filter, &own.filter)?)?;
            Some(Take { measure: place, sets, filter })
        })
    };
    let takes = wanted.measures.iter().zip(sets).map(take).collect::<Option<_>>();
    let takes = takes.ok_or("it lacks one of the query's aggregates")?;
    let is_settled =
        |group: Expr| groups.contains(&group) || filter.iter().any(|it| pins(it, &group));
    let keeps_groups_apart = (0..view.groups.len()).map(column).all(is_settled);
    Ok(Rollup { checks: restater.checks, filter, groups, keeps_groups_apart, takes })
}

/// Whether `test` leaves `group` only one value.
fn pins(test: &Expr, group: &Expr) -> bool {
    matches!(test, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right })
        if **left == *group && right.as_literal().is_some())
}

impl Restater<'_> {
    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.restate(expr)).collect()
    }

    /// `None` unless `expr` has one value for all the rows of each of the view's groups.
    fn restate(&mut self, expr: &Expr) -> Option<Expr> {
        let mut is_whole = true;
        let restated = expr.clone().transform_down(|part| {
            let group = self.view.groups.iter().position(|group| *group == part).map(column);
            match group.or_else(|| times::restate(&part, self.view, self.table, &mut self.checks)) {
                Some(restated) => Ok(Transformed::new(restated, true, TreeNodeRecursion::Jump)),
                None => {
                    is_whole &= column_index(&part).is_none();
                    Ok(Transformed::no(part))
                }
            }
        });
        restated.ok().filter(|_| is_whole).map(|restated| restated.data)
    }
}
