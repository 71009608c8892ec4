//! One column of a segment, or one chunk of a dictionary, and its bytes.

use std::io::Read;

use arrow::{
    array::{Array, BinaryArray},
    buffer::OffsetBuffer,
    compute::{max, min},
};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Encoding, FormatError, Integers, Numbers, Physical, error::ensure, integers::nulls_at_zeros,
};

const ZSTD_LEVEL: i32 = 1;

/// A column that is ready to read.
#[derive(Debug)]
pub enum Column {
    Integers(Integers),
    Bytes(BinaryArray),
}

#[derive(Serialize, Deserialize)]
enum Stored {
    Integers(Integers),
    /// Each length is one more than the value's, and 0 for NULL.
    Bytes {
        lengths: Numbers,
        zstd: Bytes,
    },
}

/// A column on its way to storage.
pub(crate) struct Encoded {
    stored: Stored,
    pub nulls: u32,
    pub range: Option<(i64, i64)>,
}

impl Encoded {
    pub fn of_codes(codes: &[u32]) -> Self {
        // Wrapping puts NULL last, where it can't be the minimum.
        let (least, greatest, nulls) =
            codes.iter().fold((u32::MAX, 0, 0), |(low, high, nulls), &c| {
                (low.min(c.wrapping_sub(1)), high.max(c), nulls + u32::from(c == 0))
            });
        let range = (greatest > 0).then(|| (i64::from(least) + 1, i64::from(greatest)));
        Self { stored: Stored::Integers(Integers::of_codes(codes)), nulls, range }
    }

    pub fn of_values(values: &Physical) -> Result<Self, FormatError> {
        let nulls = values.as_array().null_count() as u32;
        match values {
            Physical::Ints(ints) => {
                let range = min(ints).zip(max(ints));
                let stored = Stored::Integers(Integers::new(ints, range.unwrap_or_default()));
                Ok(Self { stored, nulls, range })
            }
            Physical::Bytes(values) => {
                let (mut lengths, mut bytes) = (Vec::with_capacity(values.len()), Vec::new());
                for value in values {
                    lengths.push(value.map_or(0, |value| value.len() as u32 + 1));
                    bytes.extend_from_slice(value.unwrap_or_default());
                }
                let zstd = zstd::bulk::compress(&bytes, ZSTD_LEVEL)?.into();
                let stored = Stored::Bytes { lengths: Numbers::new(&lengths), zstd };
                Ok(Self { stored, nulls, range: None })
            }
        }
    }

    pub fn encoding(&self) -> Encoding {
        match &self.stored {
            Stored::Integers(integers) => integers.numbers.encoding(),
            Stored::Bytes { .. } => Encoding::Bytes,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) -> Result<(), FormatError> {
        postcard::to_io(&self.stored, out)?;
        Ok(())
    }
}

impl Column {
    /// Reads a column of `len` rows.
    pub fn read(bytes: &[u8], len: usize) -> Result<Self, FormatError> {
        match postcard::from_bytes(bytes)? {
            Stored::Integers(mut integers) => {
                integers.open(len)?;
                Ok(Self::Integers(integers))
            }
            Stored::Bytes { mut lengths, zstd } => {
                lengths.open(len)?;
                read_bytes(&lengths.to_vec(len), &zstd).map(Self::Bytes)
            }
        }
    }

    /// All `len` values. For a dictionary column these are its codes.
    pub fn to_physical(&self, len: usize) -> Physical {
        match self {
            Self::Integers(integers) => Physical::Ints(integers.values(|n| n.to_vec(len))),
            Self::Bytes(bytes) => Physical::Bytes(bytes.clone()),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Integers(integers) => integers.size(),
                Self::Bytes(bytes) => bytes.get_array_memory_size(),
            }
    }
}

fn read_bytes(lengths: &[u32], zstd: &[u8]) -> Result<BinaryArray, FormatError> {
    let sizes = lengths.iter().map(|length| length.saturating_sub(1) as usize);
    let total: usize = sizes.clone().sum();
    ensure(total <= i32::MAX as usize, "the text is over 2 GiB")?;
    let mut bytes = Vec::with_capacity(total);
    zstd::Decoder::with_buffer(zstd)?.take(total as u64).read_to_end(&mut bytes)?;
    ensure(bytes.len() == total, "the text is shorter than its lengths")?;
    Ok(BinaryArray::new(OffsetBuffer::from_lengths(sizes), bytes.into(), nulls_at_zeros(lengths)))
}
