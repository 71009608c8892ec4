//! Names match whatever their case, so DataFusion is given them all in lower case.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use datafusion::{
    common::SchemaError,
    error::DataFusionError,
    sql::sqlparser::ast::{Expr, Ident, Query, SelectItem, SetExpr},
};
use headcount_catalog::Table;
use headcount_walk::{Node, Walk};
use itertools::Itertools;

use crate::query::{QueryError, error::nearest};

/// How the table or the query spells each name that DataFusion knows.
#[derive(Default)]
pub(in crate::query) struct Headings(HashMap<String, String>);

impl Headings {
    pub fn of<'h>(&'h self, name: &'h str) -> &'h str {
        self.0.get(name).map_or(name, String::as_str)
    }

    /// Says an unknown column as the user would.
    pub fn explain(&self, error: DataFusionError) -> QueryError {
        let DataFusionError::SchemaError(cause, _) = error.find_root() else { return error.into() };
        let SchemaError::FieldNotFound { field, valid_fields } = &**cause else {
            return error.into();
        };
        let near = nearest(&field.name, valid_fields.iter().map(|valid| self.of(&valid.name)));
        let near =
            near.filter(|near| field.relation.is_none() || near.to_lowercase() != field.name);
        QueryError::NoColumn { name: field.flat_name(), near }
    }
}

pub(super) fn normalize(query: &mut Query, tables: &[Arc<Table>]) -> Headings {
    let columns = tables.iter().rev().flat_map(|table| table.visible_columns());
    let headings: HashMap<_, _> =
        columns.map(|c| (c.name.to_lowercase(), c.name.clone())).collect();
    let dotted = headings.keys().filter(|name| name.contains('.')).cloned().collect();
    let mut names = Names { headings, dotted };
    names.name_results(&mut query.body);
    query.walk(&mut |node| names.meet(node));
    Headings(names.headings)
}

struct Names {
    headings: HashMap<String, String>,
    /// Columns such as `actor.id`, which need no quotes.
    dotted: HashSet<String>,
}

impl Names {
    /// A result column with no alias is headed by its expression, as it was typed.
    fn name_results(&mut self, body: &mut SetExpr) {
        match body {
            SetExpr::Query(query) => self.name_results(&mut query.body),
            SetExpr::SetOperation { left, .. } => self.name_results(left),
            SetExpr::Select(select) => {
                let mut columns = HashSet::new();
                for (index, item) in select.projection.iter_mut().enumerate() {
                    let SelectItem::UnnamedExpr(expr) = item else { continue };
                    let column = match &*expr {
                        Expr::Identifier(column) => Some(column),
                        Expr::CompoundIdentifier(parts) => parts.last(),
                        _ => None,
                    };
                    // A column keeps its own name, which DataFusion allows only once.
                    if column.is_none() || !columns.insert(expr.to_string().to_lowercase()) {
                        let alias = Ident::with_quote('"', format!("#{}", index + 1));
                        let heading =
                            column.map_or_else(|| expr.to_string(), |column| column.value.clone());
                        self.headings.insert(alias.value.clone(), heading);
                        *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
                    }
                }
            }
            _ => {}
        }
    }

    fn meet(&mut self, node: Node) {
        match node {
            Node::Select(select) => {
                for item in &select.projection {
                    if let SelectItem::ExprWithAlias { alias, .. } = item
                        && !alias.value.starts_with('#')
                    {
                        self.headings.insert(alias.value.to_lowercase(), alias.value.clone());
                    }
                }
            }
            Node::Ident(ident) => ident.value = ident.value.to_lowercase(),
            Node::Expr(expr) => {
                let Expr::CompoundIdentifier(parts) = expr else { return };
                let from = |start: usize| parts[start..].iter().map(|part| &part.value).join(".");
                if let Some(start) = (0..2).find(|&start| self.dotted.contains(&from(start))) {
                    let column = Ident::with_quote('"', from(start));
                    *expr = match start {
                        0 => Expr::Identifier(column),
                        _ => Expr::CompoundIdentifier(vec![parts[0].clone(), column]),
                    };
                }
            }
            _ => {}
        }
    }
}
