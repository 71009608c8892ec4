//! Value encoding: each block's minimum is subtracted, and the rest is bit-packed.

use bitpacking::{BitPacker, BitPacker8x};
use bytes::Bytes;
use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::BLOCK;
use crate::{FormatError, error::ensure};

/// What one bit of width adds to a block.
const PLANE_BYTES: usize = BLOCK / 8;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Block {
    minimum: u32,
    /// The widths of this block and all before it, added up.
    planes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Packed {
    len: u32,
    blocks: Vec<Block>,
    /// Stored without its trailing zeros, so that a short last block costs little.
    bits: Bytes,
}

impl Packed {
    pub fn new(numbers: &[u32]) -> Self {
        let packer = BitPacker8x::new();
        let (mut blocks, mut bits) = (Vec::with_capacity(numbers.len() / BLOCK + 1), Vec::new());
        let (mut offsets, mut packed) = ([0; BLOCK], [0; BLOCK * 4]);
        for chunk in numbers.chunks(BLOCK) {
            let (minimum, width) = subtract_minimum(chunk, &mut offsets);
            let size = packer.compress(&offsets, &mut packed, width);
            bits.extend_from_slice(&packed[..size]);
            blocks.push(Block { minimum, planes: (bits.len() / PLANE_BYTES) as u32 });
        }
        bits.truncate(bits.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Self { len: numbers.len() as u32, blocks, bits: bits.into() }
    }

    /// Checks what was deserialized, and makes it ready to read.
    pub fn open(&mut self) -> Result<(), FormatError> {
        ensure(self.blocks.len() == self.len().div_ceil(BLOCK), "the blocks miss the row count")?;
        let mut planes = 0;
        for block in &self.blocks {
            ensure(block.planes.wrapping_sub(planes) <= 32, "a block is wider than 32 bits")?;
            ensure(block.planes >= planes, "the blocks are out of order")?;
            planes = block.planes;
        }
        let mut bits = Vec::from(std::mem::take(&mut self.bits));
        let size = planes as usize * PLANE_BYTES;
        bits.reserve_exact(size.saturating_sub(bits.len()));
        bits.resize(size, 0);
        self.bits = bits.into();
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn size(&self) -> usize {
        self.bits.len() + self.blocks.len() * size_of::<Block>()
    }

    /// Fills `out`, which holds whole blocks, from the start of block `first`.
    pub fn unpack(&self, first: usize, out: &mut [u32]) {
        let packer = BitPacker8x::new();
        let mut start = first.checked_sub(1).map_or(0, |before| self.blocks[before].planes);
        for (block, out) in self.blocks[first..].iter().zip(out.as_chunks_mut::<BLOCK>().0) {
            let bits = &self.bits[start as usize * PLANE_BYTES..];
            packer.decompress(bits, out, (block.planes - start) as u8);
            add(block.minimum, out);
            start = block.planes;
        }
    }

    /// The numbers from `index` to the end of its block.
    pub fn rest_of_block<'a>(&self, index: usize, block: &'a mut [u32; BLOCK]) -> &'a [u32] {
        if index >= self.len() {
            return &[];
        }
        self.unpack(index / BLOCK, block);
        let start = index - index % BLOCK;
        &block[index - start..BLOCK.min(self.len() - start)]
    }

    pub fn get(&self, index: usize) -> Option<u32> {
        self.rest_of_block(index, &mut [0; BLOCK]).first().copied()
    }

    /// How many of the numbers, which must be in order, are less than `bound`.
    pub fn count_below(&self, bound: u32) -> usize {
        let blocks = self.blocks.partition_point(|block| block.minimum < bound);
        let Some(start) = blocks.checked_sub(1).map(|last| last * BLOCK) else { return 0 };
        start + self.rest_of_block(start, &mut [0; BLOCK]).partition_point(|&n| n < bound)
    }

    /// Calls `each` with the numbers of both lists, from index `from`, until it returns false.
    #[inline(always)]
    pub fn zip_while(&self, other: &Self, mut from: usize, mut each: impl FnMut(u32, u32) -> bool) {
        let (mut ours, mut theirs) = ([0; BLOCK], [0; BLOCK]);
        while from < self.len() {
            let ours = self.rest_of_block(from, &mut ours);
            let theirs = other.rest_of_block(from, &mut theirs);
            if !ours.iter().zip(theirs).all(|(&left, &right)| each(left, right)) {
                return;
            }
            from += ours.len();
        }
    }
}

/// Returns the minimum, and the bits that the offsets from it need.
#[multiversion(targets("x86_64+avx2"))]
fn subtract_minimum(numbers: &[u32], offsets: &mut [u32; BLOCK]) -> (u32, u8) {
    let minimum = numbers.iter().fold(u32::MAX, |least, &n| least.min(n));
    let mut any = 0;
    for (offset, &number) in offsets.iter_mut().zip(numbers) {
        *offset = number - minimum;
        any |= *offset;
    }
    offsets[numbers.len()..].fill(0);
    (minimum, (32 - any.leading_zeros()) as u8)
}

#[multiversion(targets("x86_64+avx2"))]
fn add(minimum: u32, block: &mut [u32; BLOCK]) {
    for number in block {
        *number = number.wrapping_add(minimum);
    }
}
