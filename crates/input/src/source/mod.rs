//! Where a file's bytes come from.

mod locate;
mod object;
mod spool;

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::PathBuf,
    sync::Arc,
};

use bytes::Bytes;

pub use locate::{Located, locate};
pub use object::OpenBucket;

use crate::error::{InputError, Result};
use object::Object;
use spool::Spool;

/// One file, which can be read any number of times.
#[derive(Clone)]
pub struct Source {
    /// As the user would write it.
    pub(crate) name: String,
    /// The same from any working directory. A pipe has none.
    pub(crate) address: Option<String>,
    /// The columns and values that folders such as `day=2026-03-01` give.
    pub(crate) folder_values: Vec<(String, String)>,
    place: Place,
}

#[derive(Clone)]
enum Place {
    /// Bytes past `size` are ignored, so that every pass over a growing file sees the same rows.
    File {
        path: PathBuf,
        size: u64,
    },
    Memory(Bytes),
    Pipe(Arc<Spool>),
    Object(Object),
}

impl Source {
    /// A file that is already in memory, such as an upload or some lines of a stream.
    pub fn from_bytes(name: &str, bytes: impl Into<Bytes>) -> Self {
        Self::unaddressed(name, Place::Memory(bytes.into()))
    }

    /// A stream that can be read only once. What has been read is kept in a temporary file.
    pub fn from_reader(name: &str, reader: impl Read + Send + 'static) -> Result<Self> {
        let spool = Spool::new(Box::new(reader)).map_err(|e| InputError::unreadable(name, e))?;
        Ok(Self::unaddressed(name, Place::Pipe(Arc::new(spool))))
    }

    fn unaddressed(name: &str, place: Place) -> Self {
        Self { name: name.into(), address: None, folder_values: Vec::new(), place }
    }

    /// The size in bytes, if it is known without reading.
    pub(crate) fn known_size(&self) -> Option<u64> {
        match &self.place {
            Place::File { size, .. } => Some(*size),
            Place::Memory(bytes) => Some(bytes.len() as u64),
            Place::Pipe(spool) => spool.known_size(),
            Place::Object(object) => Some(object.size()),
        }
    }

    pub(crate) fn size(&self) -> io::Result<u64> {
        match &self.place {
            Place::Pipe(spool) => spool.fill_to(u64::MAX),
            _ => Ok(self.known_size().unwrap_or_default()),
        }
    }

    /// The bytes in `range`, or fewer where the file ends.
    pub(crate) fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let end = range.end.min(self.known_size().unwrap_or(u64::MAX));
        let range = range.start.min(end)..end;
        match &self.place {
            _ if range.is_empty() => Ok(Bytes::new()),
            Place::File { path, .. } => read_exactly(&File::open(path)?, range),
            Place::Memory(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            Place::Pipe(spool) => spool.read_range(range),
            Place::Object(object) => object.read_range(range),
        }
    }

    /// Reads from the start.
    pub(crate) fn reader(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.place {
            Place::File { path, size } => Box::new(File::open(path)?.take(*size)),
            _ => Box::new(RangeReader { source: self.clone(), next: 0, pending: Bytes::new() }),
        })
    }

    /// The lower-case extension, beneath that of any compression.
    pub(crate) fn extension(&self) -> String {
        locate::extension(&self.name)
    }

    pub(crate) fn error(&self, reason: impl std::fmt::Display) -> InputError {
        InputError::unreadable(&self.name, reason)
    }
}

fn read_exactly(mut file: &File, range: Range<u64>) -> io::Result<Bytes> {
    let length = range.end - range.start;
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(range.start))?;
    if file.take(length).read_to_end(&mut bytes)? as u64 != length {
        return Err(io::Error::other("it became shorter while it was being read"));
    }
    Ok(bytes.into())
}

/// Reads ranges that grow, so that a look at the first rows is cheap and a whole pass is fast.
struct RangeReader {
    source: Source,
    next: u64,
    pending: Bytes,
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pending.is_empty() {
            let length = self.next.clamp(512 << 10, 16 << 20);
            self.pending = self.source.read_range(self.next..self.next + length)?;
            self.next += self.pending.len() as u64;
        }
        let taken = self.pending.split_to(buffer.len().min(self.pending.len()));
        buffer[..taken.len()].copy_from_slice(&taken);
        Ok(taken.len())
    }
}
