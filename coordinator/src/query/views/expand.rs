//! Puts a view's query where its name stands.

use datafusion::sql::sqlparser::ast::{
    Ident, ObjectName, ObjectNamePart, Query, Statement, TableAlias, TableFactor,
};
use headcount_catalog::{Snapshot, same_name};
use headcount_walk::{Node, Walk};

use crate::query::{QueryError, parse};

/// The schema that DataFusion knows the store's tables in.
const SCHEMA: &str = "public";
const MAX_DEPTH: usize = 16;
const MAX_USES: usize = 1000;

/// Returns whether `query` named a view.
pub fn expand_views(query: &mut Query, snapshot: &Snapshot) -> Result<bool, QueryError> {
    expand(query, snapshot, 0, &mut 0)
}

fn definition<'s>(snapshot: &'s Snapshot, name: &str) -> Option<&'s str> {
    let plain = snapshot.view(name).map(|view| view.sql.as_str());
    plain.or_else(|| snapshot.materialized_view(name).map(|(_, view)| view.sql.as_str()))
}

/// `query` lies within `depth` views, and `uses` counts those that have been expanded.
fn expand(
    query: &mut Query,
    snapshot: &Snapshot,
    depth: usize,
    uses: &mut usize,
) -> Result<bool, QueryError> {
    let (mut ctes, mut found) = (Vec::new(), Ok(false));
    query.walk(&mut |node| match node {
        Node::Query(query) => {
            let own = query.with.iter().flat_map(|with| &with.cte_tables);
            ctes.extend(own.map(|cte| cte.alias.name.value.clone()));
        }
        Node::TableFactor(factor) => {
            if let Ok(before) = found {
                found = replace(factor, &ctes, snapshot, depth, uses).map(|now| before || now);
            }
        }
        _ => {}
    });
    found
}

fn replace(
    factor: &mut TableFactor,
    ctes: &[String],
    snapshot: &Snapshot,
    depth: usize,
    uses: &mut usize,
) -> Result<bool, QueryError> {
    let TableFactor::Table { name: ObjectName(parts), alias, args: None, sample, .. } = factor
    else {
        return Ok(false);
    };
    let [ObjectNamePart::Identifier(name)] = &parts[..] else { return Ok(false) };
    if ctes.iter().any(|cte| same_name(cte, &name.value)) {
        return Ok(false);
    }
    let Some(sql) = definition(snapshot, &name.value) else {
        // Or a WITH of the query that uses the view could take the table's place.
        if depth > 0 {
            parts.insert(0, ObjectNamePart::Identifier(Ident::new(SCHEMA)));
        }
        return Ok(false);
    };
    *uses += 1;
    if depth == MAX_DEPTH || *uses > MAX_USES {
        return Err(QueryError::Invalid(format!(
            "view {name} uses itself, or views nest over {MAX_DEPTH} deep, or the query uses them \
             over {MAX_USES} times"
        )));
    }
    let Statement::Query(mut subquery) = parse(sql)? else {
        return Err(QueryError::Invalid(format!("view {name} is not a query")));
    };
    expand(&mut subquery, snapshot, depth + 1, uses)?;
    let own = TableAlias { explicit: true, name: name.clone(), columns: Vec::new(), at: None };
    let (alias, sample) = (alias.take().or(Some(own)), sample.take());
    *factor = TableFactor::Derived { lateral: false, subquery, alias, sample };
    Ok(true)
}
