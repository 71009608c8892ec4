//! A pipe that can be read again.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

use bytes::Bytes;
use parking_lot::Mutex;

/// Copies only as much as is asked for, so that bad input is refused before the pipe ends.
pub struct Spool(Mutex<State>);

struct State {
    /// `None` once it has ended.
    pipe: Option<Box<dyn Read + Send>>,
    copy: File,
    copied: u64,
}

impl Spool {
    pub fn new(pipe: Box<dyn Read + Send>) -> io::Result<Self> {
        Ok(Self(Mutex::new(State { pipe: Some(pipe), copy: tempfile::tempfile()?, copied: 0 })))
    }

    pub fn known_size(&self) -> Option<u64> {
        let state = self.0.lock();
        state.pipe.is_none().then_some(state.copied)
    }

    /// Copies until `end` bytes are kept or the pipe ends, and returns how many are kept.
    pub fn fill_to(&self, end: u64) -> io::Result<u64> {
        let state = &mut *self.0.lock();
        let wanted = end.saturating_sub(state.copied);
        if let Some(pipe) = &mut state.pipe {
            state.copy.seek(SeekFrom::End(0))?;
            let mut pipe = io::BufReader::with_capacity(1 << 20, pipe.take(wanted));
            let arrived = io::copy(&mut pipe, &mut state.copy)?;
            state.copied += arrived;
            if arrived < wanted {
                state.pipe = None;
            }
        }
        Ok(state.copied)
    }

    pub fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let end = self.fill_to(range.end)?.min(range.end);
        super::read_exactly(&self.0.lock().copy, range.start.min(end)..end)
    }
}
