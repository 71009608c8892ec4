//! From a file's bytes to UTF-8.

use std::{
    io::{self, BufRead, BufReader, Read},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::count_lines;
use crate::{
    error::{Flaw, FlawAt},
    source::Source,
};

pub struct Decoded {
    reader: Box<dyn Read + Send>,
    pub encoding: &'static Encoding,
    /// How many of the file's own bytes have been read.
    consumed: Arc<AtomicU64>,
}

impl Decoded {
    pub fn open(source: &Source, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        let consumed = Arc::new(AtomicU64::new(0));
        let counted = Counted { reader: source.reader()?, count: consumed.clone() };
        let mut raw = BufReader::with_capacity(64 << 10, counted);
        let mut plain: Box<dyn BufRead + Send> = match raw.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(raw))),
            // The second is the skippable frame with which parallel compressors begin.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(BufReader::new(zstd::Decoder::with_buffer(raw)?))
            }
            _ => Box::new(raw),
        };
        let start = plain.fill_buf()?;
        if let Some(kind) = foreign_kind(start) {
            return Err(io::Error::other(format!("it is {kind}")));
        }
        let encoding = Encoding::for_bom(start).map(|(marked, _)| marked).or(encoding);
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(encoding.filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(plain);
        Ok(Self { reader: Box::new(reader), encoding: encoding.unwrap_or(UTF_8), consumed })
    }

    /// Reads until `buffer` holds `length` bytes, and says whether the file ended first.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, length: usize) -> io::Result<bool> {
        let wanted = length.saturating_sub(buffer.len());
        buffer.reserve(wanted);
        match self.reader.by_ref().take(wanted as u64).read_to_end(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(io::Error::other("its compressed data is cut short"))
            }
            read => Ok(read? < wanted),
        }
    }

    pub fn consumed(&self) -> u64 {
        self.consumed.load(Ordering::Relaxed)
    }
}

fn foreign_kind(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [b'P', b'K', 3, 4, ..] => "a zip archive or a workbook; unpack it, or save it as CSV",
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "an Excel workbook; save it as CSV",
        [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            "compressed with neither gzip nor zstd; unpack it, or pipe it in"
        }
        [b'P', b'A', b'R', b'1', 0x15, ..] => "a Parquet file inside an archive; unpack it",
        _ => return None,
    })
}

/// `bytes`, which start at `line` and were decoded from `encoding`, as text.
pub fn checked<'a>(
    bytes: &'a [u8],
    line: u64,
    encoding: &'static Encoding,
) -> Result<&'a str, FlawAt> {
    let flaw = |at| FlawAt(line + count_lines(&bytes[..at]), Flaw::Encoding(encoding.name()));
    let text = str::from_utf8(bytes).map_err(|error| flaw(error.valid_up_to()))?;
    // The decoder replaces what it cannot read, which would make different IDs the same.
    match (encoding != UTF_8).then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten() {
        Some(at) => Err(flaw(at)),
        None => Ok(text),
    }
}

struct Counted {
    reader: Box<dyn Read + Send>,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.count.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
