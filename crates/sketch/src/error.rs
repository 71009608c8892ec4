use arrow::{datatypes::DataType, error::ArrowError};

#[derive(Debug, thiserror::Error)]
pub enum SketchError {
    #[error("these bytes are not a set that bitmap_agg made")]
    NotASet,
    #[error("these bytes are not a sketch that hll_agg made")]
    NotASketch,
    #[error("these bytes are not a DataSketches HLL sketch: {0}")]
    NotDataSketches(#[from] datasketches::error::Error),
    #[error("a set of {0} can't be combined with a set of {1}")]
    DifferentTypes(DataType, DataType),
    #[error("sets of different dictionaries must be translated before they are combined")]
    DifferentDictionaries,
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}
