//! A sequence of 32-bit numbers in whichever codec is smallest.

mod packed;
mod run_length;
mod short_list;
mod sparse;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::{packed::Packed, run_length::RunLength, short_list::ShortList, sparse::Sparse};
use crate::{Encoding, FormatError, error::ensure};

/// Numbers are read in whole blocks of this many.
pub const BLOCK: usize = 256;
/// Unpacking so many numbers together costs as much as picking out one.
const NUMBERS_PER_PICK: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Numbers(Codec);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Codec {
    BitPacked(Packed),
    ShortList(ShortList),
    RunLength(RunLength),
    Sparse(Sparse),
}

impl Numbers {
    pub(crate) fn new(numbers: &[u32]) -> Self {
        let packed = Packed::new(numbers);
        let size = packed.size();
        let codecs = [
            ShortList::new(numbers, size).map(Codec::ShortList),
            RunLength::new(numbers, size).map(Codec::RunLength),
            Sparse::new(numbers, size).map(Codec::Sparse),
        ];
        let smaller = codecs.into_iter().flatten().map(Self).filter(|other| other.size() < size);
        smaller.min_by_key(Self::size).unwrap_or(Self(Codec::BitPacked(packed)))
    }

    /// Checks what was deserialized, and makes it ready to read.
    pub(crate) fn open(&mut self, len: usize) -> Result<(), FormatError> {
        match &mut self.0 {
            Codec::BitPacked(codec) => {
                ensure(codec.len() == len, "the numbers miss the row count")?;
                codec.open()
            }
            Codec::ShortList(codec) => codec.open(len),
            Codec::RunLength(codec) => codec.open(),
            Codec::Sparse(codec) => codec.open(),
        }
    }

    pub(crate) fn encoding(&self) -> Encoding {
        match self.0 {
            Codec::BitPacked(_) => Encoding::BitPacked,
            Codec::ShortList(_) => Encoding::ShortList,
            Codec::RunLength(_) => Encoding::RunLength,
            Codec::Sparse(_) => Encoding::Sparse,
        }
    }

    pub(crate) fn size(&self) -> usize {
        match &self.0 {
            Codec::BitPacked(codec) => codec.size(),
            Codec::ShortList(codec) => codec.size(),
            Codec::RunLength(codec) => codec.size(),
            Codec::Sparse(codec) => codec.size(),
        }
    }

    /// Fills `out`, which holds whole blocks, from the start of block `first`.
    /// What lies past the last number is unspecified.
    pub fn unpack(&self, first: usize, out: &mut [u32]) {
        match &self.0 {
            Codec::BitPacked(codec) => codec.unpack(first, out),
            Codec::ShortList(codec) => codec.unpack(first, out),
            Codec::RunLength(codec) => codec.unpack(first * BLOCK, out),
            Codec::Sparse(codec) => codec.unpack(first * BLOCK, out),
        }
    }

    /// Fills `out` with the numbers at `picks`, which are in order and count from `start`.
    pub fn pick(&self, start: usize, mut picks: &[u32], mut out: &mut [u32]) {
        let Some((first, last)) = picks.first().zip(picks.last()) else { return };
        if let Codec::BitPacked(codec) = &self.0
            && picks.len() * NUMBERS_PER_PICK < (last - first) as usize + BLOCK
        {
            return packed::pick(codec, start, picks, out);
        }
        let mut blocks = [0; 8 * BLOCK];
        while let Some(&next) = picks.first() {
            let origin = (start + next as usize) / BLOCK * BLOCK;
            let place = |pick: u32| start + pick as usize - origin;
            let (now, later) =
                picks.split_at(picks.partition_point(|&pick| place(pick) < blocks.len()));
            let len = (place(now[now.len() - 1]) + 1).next_multiple_of(BLOCK);
            self.unpack(origin / BLOCK, &mut blocks[..len]);
            let (filled, rest) = out.split_at_mut(now.len());
            filled
                .iter_mut()
                .zip(now)
                .for_each(|(out, &pick)| *out = blocks[place(pick) % blocks.len()]);
            (picks, out) = (later, rest);
        }
    }

    /// If few numbers are not zero, calls `each` with the indexes of those in `range` and their
    /// values, some at a time. Otherwise returns false.
    pub fn sparse_entries(&self, range: Range<usize>, each: impl FnMut(&[u32], &[u32])) -> bool {
        let Codec::Sparse(codec) = &self.0 else { return false };
        codec.entries(range, each);
        true
    }

    /// The first `len` numbers.
    pub fn to_vec(&self, len: usize) -> Vec<u32> {
        let mut numbers = vec![0; len.next_multiple_of(BLOCK)];
        self.unpack(0, &mut numbers);
        numbers.truncate(len);
        numbers
    }

    /// How many of the numbers, which must be in order, are less than `bound`.
    pub fn count_below(&self, bound: u32) -> usize {
        match &self.0 {
            Codec::BitPacked(codec) => codec.count_below(bound),
            Codec::ShortList(codec) => codec.count_below(bound),
            Codec::RunLength(codec) => codec.count_below(bound),
            Codec::Sparse(codec) => codec.count_below(bound),
        }
    }
}

/// Whether `entries` pairs of a place and a value may be smaller than `len` numbers in `size` bytes.
fn may_pay(entries: usize, len: usize, size: usize) -> bool {
    // A block of distinct places takes at least a byte for each.
    entries + entries * size / len.max(1) < size
}
