//! `SET`. The server keeps no sessions: a client sends its earlier `SET`s with each statement.

use datafusion::sql::sqlparser::ast::{Set, Statement};
use headcount_catalog::same_name;
use tonic::Status;

use super::{ident, unsupported};
use crate::query::{self, Settings};

const MAX_SETTINGS: usize = 100;

pub(super) fn replay(statements: &[String]) -> Result<Settings, Status> {
    if statements.len() > MAX_SETTINGS {
        return Err(unsupported(format!("a statement takes at most {MAX_SETTINGS} settings")));
    }
    let mut settings = Settings::default();
    for sql in statements {
        let Statement::Set(set) = query::parse(sql)? else {
            return Err(unsupported("each of a statement's settings must be a SET"));
        };
        apply(&set, &mut settings)?;
    }
    Ok(settings)
}

/// Returns what to tell the user.
pub(super) fn apply(set: &Set, settings: &mut Settings) -> Result<String, Status> {
    let usage = || unsupported("the one setting is use_views: SET use_views = true or false");
    let Set::SingleAssignment { scope: None, variable, values, .. } = set else {
        return Err(usage());
    };
    let ([value], true) = (&values[..], same_name(&ident(variable)?.value, "use_views")) else {
        return Err(usage());
    };
    settings.use_views = match value.to_string().trim_matches('\'').to_lowercase().as_str() {
        "true" | "on" | "default" => true,
        "false" | "off" => false,
        _ => return Err(usage()),
    };
    Ok(format!("Set use_views to {}", settings.use_views))
}
