//! What can go wrong with a store, and what a caller may do about it.

use tonic::{Code, Status};

use crate::{Conflict, Version};

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error("there is no Headcount data at {location}")]
    NoStore { location: String },
    #[error("cannot use {location} for data: {reason}")]
    Unusable { location: String, reason: String },
    #[error(
        "{location} has format {found}, and this release reads format {}: use a newer Headcount",
        crate::FORMAT
    )]
    NewerFormat { location: String, found: u32 },
    /// The disk or the object store failed. It may work elsewhere, or later.
    #[error("cannot {action} {object}: {cause}")]
    Storage { action: &'static str, object: String, cause: String },
    #[error("{object} is damaged: {reason}")]
    Damaged { object: String, reason: String },
    #[error("{object} is missing")]
    Missing { object: String },
    #[error("version {} is too old: its data has been collected; try again", .0.0)]
    Collected(Version),
    #[error("the write may or may not have been applied: {cause}")]
    OutcomeUnknown { cause: String },
    #[error(transparent)]
    Conflict(#[from] Conflict),
}

/// `UNAVAILABLE` means that nothing changed and that another node may succeed.
impl From<CatalogError> for Status {
    fn from(error: CatalogError) -> Self {
        let code = match &error {
            CatalogError::NoStore { .. } => Code::NotFound,
            CatalogError::Unusable { .. } | CatalogError::NewerFormat { .. } => {
                Code::FailedPrecondition
            }
            CatalogError::Storage { .. } => Code::Unavailable,
            CatalogError::Damaged { .. } | CatalogError::Missing { .. } => Code::DataLoss,
            CatalogError::OutcomeUnknown { .. } => Code::Unknown,
            CatalogError::Conflict(Conflict::TableExists(_)) => Code::AlreadyExists,
            CatalogError::Conflict(Conflict::Malformed(_)) => Code::Internal,
            CatalogError::Collected(_) | CatalogError::Conflict(_) => Code::Aborted,
        };
        Status::new(code, error.to_string())
    }
}
