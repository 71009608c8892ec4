/// Stored bytes that are not what this format writes.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("a stored column is malformed: {0}")]
    Malformed(&'static str),
    #[error("a stored column can't be parsed: {0}")]
    Unparsable(#[from] postcard::Error),
    #[error("a stored column's text can't be unpacked: {0}")]
    Compression(#[from] std::io::Error),
    #[error("one column of a segment is over 2 GiB")]
    TooLarge,
}

pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Result<(), FormatError> {
    if holds { Ok(()) } else { Err(FormatError::Malformed(otherwise)) }
}
