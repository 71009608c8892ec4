//! `GROUP BY ROLLUP (1, 2)`. DataFusion reads such numbers only in a plain `GROUP BY`.

use datafusion::sql::sqlparser::ast::{Expr, GroupByExpr, Query, SelectItem};
use headcount_walk::{Node, Walk};

pub(super) fn resolve(query: &mut Query) {
    query.walk(&mut |node| {
        let Node::Select(select) = node else { return };
        let GroupByExpr::Expressions(groups, _) = &mut select.group_by else { return };
        let sets = groups.iter_mut().filter_map(|group| match group {
            Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => Some(sets),
            _ => None,
        });
        for group in sets.flatten().flatten() {
            let Expr::Value(number) = group else { continue };
            let place = number.to_string().parse::<usize>().ok().and_then(|n| n.checked_sub(1));
            if let Some(SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) =
                place.and_then(|place| select.projection.get(place))
            {
                *group = expr.clone();
            }
        }
    });
}
