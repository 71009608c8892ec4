//! Walks SQL syntax trees.
//!
//! Each type of visitor makes the compiler copy sqlparser's walk over all its node types. This
//! crate has the only one, and is compiled once.

use std::ops::ControlFlow::{self, Continue};

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Query, Select, Statement, TableFactor, VisitMut, VisitorMut,
};

/// An expression is met after its parts, and anything else before them.
pub enum Node<'n> {
    Query(&'n mut Query),
    Select(&'n mut Select),
    TableFactor(&'n mut TableFactor),
    Expr(&'n mut Expr),
    Ident(&'n mut Ident),
}

pub trait Walk {
    fn walk(&mut self, each: &mut dyn FnMut(Node));

    fn walk_exprs(&mut self, mut each: impl FnMut(&mut Expr)) {
        self.walk(&mut |node| {
            if let Node::Expr(expr) = node {
                each(expr);
            }
        });
    }
}

macro_rules! walkable {
    ($($tree:ty),*) => {$(
        impl Walk for $tree {
            #[inline(never)]
            fn walk(&mut self, each: &mut dyn FnMut(Node)) {
                let _ = self.visit(&mut Walker(each));
            }
        }
    )*};
}

walkable!(Statement, Query, Expr);

struct Walker<'w>(&'w mut dyn FnMut(Node));

macro_rules! meet {
    ($($method:ident: $node:ident),*) => {$(
        fn $method(&mut self, node: &mut $node) -> ControlFlow<()> {
            self.0(Node::$node(node));
            Continue(())
        }
    )*};
}

impl VisitorMut for Walker<'_> {
    type Break = ();

    meet!(pre_visit_query: Query, pre_visit_select: Select, pre_visit_table_factor: TableFactor);
    meet!(post_visit_expr: Expr, pre_visit_ident: Ident);
}
