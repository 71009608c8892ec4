use arrow::error::ArrowError;

pub type Result<T, E = ScanError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error("the query needs more memory for {0} than a worker's --memory-limit leaves it")]
    OverBudget(&'static str),
    #[error("the query was cancelled")]
    Cancelled,
    #[error("a sum does not fit in 38 digits")]
    SumOverflow,
    #[error("the plan does not fit the table: {0}")]
    InvalidPlan(&'static str),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// From the table's reader or from a function.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

impl ScanError {
    pub fn external(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::External(Box::new(error))
    }
}
