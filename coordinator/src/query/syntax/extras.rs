//! The grammar that sqlparser lacks, in terms of what it has.

use std::fmt::Display;

use datafusion::sql::sqlparser::{
    ast::{Delete, KillType, Statement},
    keywords::Keyword,
    tokenizer::{Token, TokenWithSpan},
};
use itertools::Itertools;

use crate::query::QueryError;

const ERASE: &str = "ERASE";
/// Stands for the type of a calculated column that was declared with none.
pub const NO_TYPE: &str = "INFERRED";

/// Makes `tokens` fit sqlparser's grammar, or gives the statement if it is one that cannot.
pub(super) fn adapt(tokens: &mut Vec<TokenWithSpan>) -> Result<Option<Statement>, QueryError> {
    let places = tokens.iter().positions(|it| !matches!(it.token, Token::Whitespace(_)));
    let places = places.collect_vec();
    let word = |at: usize| tokens[at].token.to_string().to_uppercase();
    match places.first().map(|first| word(*first)).as_deref() {
        Some("CANCEL") => {
            let rest = places[1..].iter().map(|at| &tokens[*at].token);
            return cancel(&rest.filter(|it| **it != Token::SemiColon).collect_vec()).map(Some);
        }
        Some(ERASE) => {
            if let Token::Word(word) = &mut tokens[places[0]].token {
                word.keyword = Keyword::DELETE;
            }
        }
        Some("ALTER") => {
            let untyped = places.iter().tuple_windows().find(|(before, _name, first, second)| {
                matches!(word(**before).as_str(), "ADD" | "COLUMN" | "EXISTS")
                    && (word(**first), word(**second)) == ("GENERATED".into(), "ALWAYS".into())
            });
            if let Some((_, _, &generated, _)) = untyped {
                tokens.insert(generated, TokenWithSpan::wrap(Token::make_word(NO_TYPE, None)));
            }
        }
        _ => {}
    }
    Ok(None)
}

/// `CANCEL` is parsed as `KILL`. A query's ID is 64 bits in hex.
fn cancel(tokens: &[&Token]) -> Result<Statement, QueryError> {
    let kind = tokens.split_last().map(|(_, kind)| kind.iter().join(" ").to_uppercase());
    let parsed = match (kind.as_deref(), tokens.last()) {
        (Some("" | "JOB"), Some(Token::Number(id, _))) => id.parse().ok().map(|id| (None, id)),
        (Some("" | "QUERY"), Some(Token::SingleQuotedString(id))) => {
            u64::from_str_radix(id, 16).ok().map(|id| (Some(KillType::Query), id))
        }
        _ => None,
    };
    let usage = "write CANCEL JOB 12 or CANCEL QUERY 'id', with an id from system.jobs or \
        system.queries";
    let (modifier, id) = parsed.ok_or_else(|| QueryError::Invalid(usage.into()))?;
    Ok(Statement::Kill { modifier, id })
}

/// `ERASE` has the grammar of `DELETE`, and is parsed as one.
pub fn is_erasure(delete: &Delete) -> bool {
    delete.delete_token.0.token.to_string().eq_ignore_ascii_case(ERASE)
}

/// A name, as SQL that means exactly it.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The text of `parsed`, provided that `parse` reads it back the same. sqlparser's printing does
/// not keep every run of quotes in a string.
pub fn storable<T: Display + PartialEq>(
    parsed: &T,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<String, QueryError> {
    let sql = parsed.to_string();
    match parse(&sql).as_ref() == Some(parsed) {
        true => Ok(sql),
        false => Err(QueryError::Invalid(
            "this definition cannot be stored exactly: write a quote in a string as chr(39)".into(),
        )),
    }
}
