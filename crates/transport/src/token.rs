//! Bearer tokens, given outright or kept in a file that may change.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tonic::metadata::AsciiMetadataValue;

use crate::TransportError;

const REREAD_AFTER: Duration = Duration::from_secs(1);

/// The first secret is presented, and any is accepted, so a cluster can rotate one node at a time.
pub struct Token {
    file: Option<PathBuf>,
    secrets: Mutex<(Instant, Arc<[String]>)>,
}

impl Token {
    pub fn fixed(secret: &str) -> Result<Self, TransportError> {
        Ok(Self { file: None, secrets: Mutex::new((Instant::now(), parse(secret)?)) })
    }

    /// One secret a line. Changes take effect within a second.
    pub fn from_file(path: &Path) -> Result<Self, TransportError> {
        Ok(Self { file: Some(path.into()), secrets: Mutex::new((Instant::now(), read(path)?)) })
    }

    pub(crate) fn accepts(&self, presented: &[u8]) -> bool {
        self.secrets().iter().any(|secret| secret.as_bytes().ct_eq(presented).into())
    }

    pub(crate) fn header(&self) -> Option<AsciiMetadataValue> {
        let bearer = format!("Bearer {}", self.secrets().first()?);
        let mut header = AsciiMetadataValue::try_from(bearer).ok()?;
        header.set_sensitive(true);
        Some(header)
    }

    fn secrets(&self) -> Arc<[String]> {
        let mut cached = self.secrets.lock();
        if let Some(path) = &self.file
            && cached.0.elapsed() > REREAD_AFTER
        {
            // An emptied or missing file admits nobody. That is not remembered, since the file may
            // only be half written.
            let Ok(secrets) = read(path) else { return Arc::default() };
            *cached = (Instant::now(), secrets);
        }
        cached.1.clone()
    }
}

fn read(path: &Path) -> Result<Arc<[String]>, TransportError> {
    let unreadable = |cause| TransportError::Read { path: path.into(), cause };
    parse(&fs::read_to_string(path).map_err(unreadable)?)
}

fn parse(text: &str) -> Result<Arc<[String]>, TransportError> {
    let secrets: Arc<[String]> =
        text.lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect();
    let printable = |secret: &String| secret.bytes().all(|byte| byte.is_ascii_graphic());
    if secrets.is_empty() || !secrets.iter().all(printable) {
        return Err(TransportError::Token);
    }
    Ok(secrets)
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("file", &self.file).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_accepted_and_the_first_is_presented() {
        let token = Token::fixed("new\r\n\nold\n").unwrap();
        assert!(token.accepts(b"new") && token.accepts(b"old"));
        assert!(!token.accepts(b"") && !token.accepts(b"ne") && !token.accepts(b"newer"));
        assert_eq!(token.header().unwrap(), "Bearer new");
    }

    #[test]
    fn a_token_that_no_header_can_carry_is_refused() {
        for secret in ["", " \n", "two words", "grüß"] {
            assert!(Token::fixed(secret).is_err(), "{secret:?}");
        }
    }

    #[test]
    fn debug_output_holds_no_secret() {
        let token = Token::fixed("hunter2").unwrap();
        assert!(!format!("{token:?} {:?}", token.header()).contains("hunter2"));
    }
}
