//! DataFusion's errors in words for the query's author.

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::functions::USAGE;

/// What went wrong, without the layers that it passed through.
pub fn message(error: &DataFusionError) -> String {
    let root = error.find_root();
    let text = match root {
        DataFusionError::ArrowError(error, _) => match &**error {
            ArrowError::CastError(text) | ArrowError::ParseError(text) => text.clone(),
            other => other.to_string(),
        },
        other => other.message().into(),
    };
    // A function of ours that refuses its arguments says how it is used. DataFusion buries that.
    let usage = text.find(USAGE.0).and_then(|start| text[start..].split_once(USAGE.1));
    usage.map_or(text.as_str(), |(usage, _)| usage).into()
}
