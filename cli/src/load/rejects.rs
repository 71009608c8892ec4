//! The file that `--rejects` names.

use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use headcount_input::{BadRow, Position, Source};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::human;

/// Refuses to write over one of the files being loaded.
pub fn check_path(path: &Path, sources: &[Source]) -> Result<()> {
    let is_input = path
        .canonicalize()
        .is_ok_and(|path| sources.iter().any(|source| path == Path::new(source.address())));
    ensure!(!is_input, "--rejects {} is also a file to load", path.display());
    Ok(())
}

/// Rows go to a temporary file first, as the load may start again or fail.
pub struct Rejects {
    path: PathBuf,
    draft: BufWriter<std::fs::File>,
    count: u64,
}

impl Rejects {
    pub fn create(path: &Path) -> Result<Self> {
        // Finds out now, and not after the whole load, whether the folder can be written.
        if !path.exists() {
            let folder =
                std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
            NamedTempFile::new_in(folder).with_context(|| cannot_write(path))?;
        }
        Ok(Self { path: path.into(), draft: BufWriter::new(tempfile::tempfile()?), count: 0 })
    }

    /// For a stream, which never starts again: rows go straight to the end of the file.
    pub fn open(path: &Path) -> Result<Self> {
        let file = std::fs::File::options().create(true).append(true).open(path);
        let draft = BufWriter::new(file.with_context(|| cannot_write(path))?);
        Ok(Self { path: path.into(), draft, count: 0 })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.draft.flush().with_context(|| cannot_write(&self.path))
    }

    /// How many rows it has, if any.
    pub fn note(&self) -> Option<String> {
        let note = || format!("Rejected {}: see {}", human::rows(self.count), self.path.display());
        (self.count > 0).then(note)
    }

    pub fn write(&mut self, rows: &[BadRow]) -> Result<()> {
        for BadRow { file, position, column, problem, text } in rows {
            let (Position::Line(line) | Position::Row(line)) = position;
            let record = json!({"file": file, "line": line, "column": column, "problem": problem, "row": text});
            writeln!(self.draft, "{record}")?;
        }
        self.count += rows.len() as u64;
        Ok(())
    }

    /// Writes the file, even if it is empty, and says how many rows it has if any.
    pub fn keep(self) -> Result<Option<String>> {
        let note = self.note();
        let mut draft = self.draft.into_inner()?;
        std::io::Seek::rewind(&mut draft)?;
        std::fs::File::create(&self.path)
            .and_then(|mut file| std::io::copy(&mut draft, &mut file))
            .with_context(|| cannot_write(&self.path))?;
        Ok(note)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
