//! From SQL text to a statement that DataFusion can plan.

mod concatenation;
mod extras;
mod functions;
mod names;
mod offsets;
mod ordinals;

use std::sync::Arc;

use datafusion::sql::sqlparser::{
    ast::{Query, Statement},
    dialect::GenericDialect,
    parser::Parser,
    tokenizer::{Token, Tokenizer},
};
use headcount_catalog::Table;

pub use self::extras::{NO_TYPE, is_erasure, quoted, storable};
pub(super) use self::names::Headings;
use super::QueryError;

const MAX_SQL_BYTES: usize = 3 << 20;
/// A chain of operators is a tree as deep as it is long, and code that walks it needs that stack.
const MAX_OPERATORS: usize = 5_000;

/// Exactly one statement.
pub fn parse(sql: &str) -> Result<Statement, QueryError> {
    let invalid = |message: String| Err(QueryError::Invalid(message));
    if sql.len() > MAX_SQL_BYTES {
        return invalid(format!(
            "the statement has {} bytes, and the limit is {MAX_SQL_BYTES}",
            sql.len()
        ));
    }
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let mut tokens =
        tokens.map_err(|error| QueryError::Invalid(format!("syntax error: {error}")))?;
    if longest_chain(tokens.iter().map(|token| &token.token)) > MAX_OPERATORS * 2 {
        return invalid(format!(
            "an expression has more than {MAX_OPERATORS} terms: use IN (…) or a table"
        ));
    }
    if let Some(statement) = extras::adapt(&mut tokens)? {
        return Ok(statement);
    }
    let mut statements =
        Parser::new(&GenericDialect).with_tokens_with_locations(tokens).parse_statements()?;
    match statements.pop() {
        Some(statement) if statements.is_empty() => Ok(statement),
        Some(_) => invalid("send one statement at a time".into()),
        None => invalid("the statement is empty".into()),
    }
}

/// The most tokens in a row with no comma among them, counting a parenthesis as one token.
fn longest_chain<'t>(tokens: impl Iterator<Item = &'t Token>) -> usize {
    let (mut outer, mut chain, mut longest) = (Vec::new(), 0, 0);
    for token in tokens {
        match token {
            Token::Whitespace(_) => {}
            Token::Comma => chain = 0,
            Token::LParen | Token::LBracket => outer.push(std::mem::take(&mut chain)),
            Token::RParen | Token::RBracket => chain = outer.pop().unwrap_or(0) + 1,
            _ => chain += 1,
        }
        longest = longest.max(chain);
    }
    longest
}

/// Rewrites what DataFusion would not understand, and returns the result's column headings.
pub(super) fn normalize(query: &mut Query, tables: &[Arc<Table>]) -> Result<Headings, QueryError> {
    let headings = names::normalize(query, tables);
    concatenation::loosen(query);
    offsets::keep(query);
    ordinals::resolve(query);
    functions::expand(query)?;
    Ok(headings)
}
