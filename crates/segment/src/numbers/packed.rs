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
        // `get` reads the word after a number's first, whether or not it needs it.
        let size = (planes as usize + 2) * PLANE_BYTES;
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
    fn rest_of_block<'a>(&self, index: usize, block: &'a mut [u32; BLOCK]) -> &'a [u32] {
        if index >= self.len() {
            return &[];
        }
        self.unpack(index / BLOCK, block);
        let start = index - index % BLOCK;
        &block[index - start..BLOCK.min(self.len() - start)]
    }

    /// The number at `index`, which must be below the length.
    #[inline(always)]
    pub fn get(&self, index: usize) -> u32 {
        let (block, place) = (index / BLOCK, index % BLOCK);
        let Block { minimum, planes } = self.blocks[block];
        let start = self.blocks.get(block.wrapping_sub(1)).map_or(0, |before| before.planes);
        // A block is eight interleaved streams of bits, in words of 32.
        let (width, stream) = (planes - start, place % 8);
        let bit = place / 8 * width as usize;
        let words =
            &self.bits[(start as usize + bit / 32) * PLANE_BYTES + stream * 4..][..PLANE_BYTES + 4];
        let word = |at: usize| {
            u64::from(u32::from_le_bytes([words[at], words[at + 1], words[at + 2], words[at + 3]]))
        };
        let offset = (word(PLANE_BYTES) << 32 | word(0)) >> (bit % 32) & ((1 << width) - 1);
        minimum.wrapping_add(offset as u32)
    }

    pub fn try_get(&self, index: usize) -> Option<u32> {
        (index < self.len()).then(|| self.get(index))
    }

    /// How many of the numbers, which must be in order, are less than `bound`.
    pub fn count_below(&self, bound: u32) -> usize {
        let blocks = self.blocks.partition_point(|block| block.minimum < bound);
        let Some(start) = blocks.checked_sub(1).map(|last| last * BLOCK) else { return 0 };
        let (mut low, mut high) = (start, self.len().min(start + BLOCK));
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.get(middle) < bound { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Calls `each` with the numbers of both lists, from index `from` and a block at a time,
    /// until it returns false.
    #[inline(always)]
    pub fn zip_while(
        &self,
        other: &Self,
        mut from: usize,
        mut each: impl FnMut(&[u32], &[u32]) -> bool,
    ) {
        let (mut ours, mut theirs) = ([0; BLOCK], [0; BLOCK]);
        while from < self.len() {
            let ours = self.rest_of_block(from, &mut ours);
            if !each(ours, other.rest_of_block(from, &mut theirs)) {
                return;
            }
            from += ours.len();
        }
    }
}

#[multiversion(targets("x86_64+avx2+bmi2"))]
pub fn pick(packed: &Packed, start: usize, picks: &[u32], out: &mut [u32]) {
    for (out, &pick) in out.iter_mut().zip(picks) {
        *out = packed.get(start + pick as usize);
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
