//! What can go wrong on a worker, and the status that tells the coordinator so.

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use headcount_cache::CacheError;
use headcount_catalog::CatalogError;
use headcount_scan::ScanError;
use headcount_segment::FormatError;
use tonic::Status;

pub(crate) type Result<T, E = WorkerError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum WorkerError {
    #[error("the table has been dropped or changed: try again")]
    TableGone,
    #[error("a dictionary is full: it has 2^32 values in one shard, or outside the key")]
    DictionaryFull,
    #[error("the coordinator's request is malformed: {0}")]
    Protocol(&'static str),
    #[error("the coordinator's request is malformed: {0}")]
    Unparsable(#[from] postcard::Error),
    #[error("column {column} can't hold a value: {cause}")]
    Misfit { column: String, cause: ArrowError },
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    #[error(transparent)]
    Cache(#[from] CacheError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Scan(#[from] ScanError),
    #[error(transparent)]
    Sql(#[from] DataFusionError),
    #[error(transparent)]
    Status(#[from] Status),
    #[error("a worker's thread failed: {0}")]
    Thread(#[from] tokio::task::JoinError),
}

impl From<WorkerError> for Status {
    fn from(error: WorkerError) -> Self {
        use WorkerError::*;
        let message = error.to_string();
        match error {
            Status(status) => status,
            Catalog(error) | Cache(CacheError::Catalog(error)) => error.into(),
            Sql(error) => Self::invalid_argument(headcount_plan::message(&error)),
            Scan(ScanError::External(error)) => match error.downcast::<WorkerError>() {
                Ok(error) => (*error).into(),
                Err(other) => Self::invalid_argument(
                    other.downcast_ref().map_or(message, headcount_plan::message),
                ),
            },
            Scan(ScanError::Cancelled) => Self::cancelled(message),
            Scan(ScanError::OverBudget(_)) | DictionaryFull => Self::resource_exhausted(message),
            Scan(ScanError::SumOverflow) | Misfit { .. } | Arrow(_) => {
                Self::invalid_argument(message)
            }
            TableGone => Self::aborted(message),
            Format(_) | Cache(_) => Self::data_loss(message),
            Scan(_) | Protocol(_) | Unparsable(_) | Thread(_) => Self::internal(message),
        }
    }
}

/// An error of ours on its way through the kernel.
pub(crate) fn through_kernel(error: impl Into<WorkerError>) -> ScanError {
    ScanError::external(error.into())
}
