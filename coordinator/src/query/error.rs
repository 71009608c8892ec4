//! Why a query failed, as one message for its author.

use datafusion::{
    error::DataFusionError,
    sql::sqlparser::{ast::Statement, parser::ParserError},
};
use tonic::Status;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("{0}")]
    Invalid(String),
    #[error("there is no table named {name}{}", hint(near))]
    NoTable { name: String, near: Option<String> },
    #[error("there is no column named {name}{}", hint(near))]
    NoColumn { name: String, near: Option<String> },
    #[error(transparent)]
    Sql(#[from] DataFusionError),
}

fn hint(near: &Option<String>) -> String {
    near.as_ref().map(|near| format!(": did you mean {near}?")).unwrap_or_default()
}

/// The candidate that `name` is most likely a slip for.
pub(super) fn nearest<'c>(name: &str, candidates: impl Iterator<Item = &'c str>) -> Option<String> {
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let scored =
        candidates.map(|other| (likeness(other), other)).filter(|(score, _)| *score > 0.75);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, other)| other.into())
}

impl QueryError {
    pub(super) fn unsupported(statement: &Statement) -> Self {
        let text = statement.to_string();
        let start: Vec<_> = text.split_whitespace().take(2).collect();
        Self::Invalid(format!("this statement is not supported: {} …", start.join(" ")))
    }
}

impl From<ParserError> for QueryError {
    fn from(error: ParserError) -> Self {
        Self::Invalid(match error {
            ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => {
                format!("syntax error: {cause}")
            }
            ParserError::RecursionLimitExceeded => "the statement is nested too deeply".into(),
        })
    }
}

impl From<QueryError> for Status {
    fn from(error: QueryError) -> Self {
        let QueryError::Sql(error) = error else {
            return match error {
                QueryError::NoTable { .. } => Self::not_found(error.to_string()),
                _ => Self::invalid_argument(error.to_string()),
            };
        };
        match error.find_root() {
            DataFusionError::External(cause) => match cause.downcast_ref::<Self>() {
                Some(status) => Self::new(status.code(), status.message()),
                None => Self::invalid_argument(cause.to_string()),
            },
            DataFusionError::ResourcesExhausted(_) => Self::resource_exhausted(
                "the query needs more memory than the coordinator's --memory-limit leaves it",
            ),
            DataFusionError::NotImplemented(what) => {
                Self::invalid_argument(format!("not supported: {what}"))
            }
            root @ (DataFusionError::IoError(_) | DataFusionError::ExecutionJoin(_)) => {
                Self::internal(root.message())
            }
            root => Self::invalid_argument(headcount_plan::message(root)),
        }
    }
}
