//! What CSV and JSON files share: decoding, cutting into blocks of whole rows, and rows of fields.

mod blocks;
mod decode;
mod grid;
mod syntax;

pub use blocks::{Block, Blocks};
pub use grid::{Aside, Grid, Span};
pub use syntax::{Syntax, TextFile};

/// The number of line ends in `bytes`, whichever kinds they are.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

/// The position after the line end that starts at `at`.
#[inline]
pub fn after_line_end(bytes: &[u8], at: usize) -> usize {
    match bytes.get(at..) {
        Some([b'\r', b'\n', ..]) => at + 2,
        _ => bytes.len().min(at + 1),
    }
}

/// The position after the last line end that starts in `bytes[range]`.
pub fn after_last_line(bytes: &[u8], range: std::ops::Range<usize>) -> Option<usize> {
    let start = range.start;
    memchr::memrchr2(b'\n', b'\r', &bytes[range]).map(|at| after_line_end(bytes, start + at))
}

/// The position of the first of `needles` from `at` on, or the length. Fields are short, so eight
/// bytes at a time beats a call to `memchr`.
#[inline(always)]
pub fn find_any<const N: usize>(bytes: &[u8], mut at: usize, needles: [u8; N]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let zero_bytes = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
        let found =
            needles.iter().fold(0, |all, &n| all | zero_bytes(word ^ (ONES * u64::from(n))));
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + bytes[at..].iter().take_while(|byte| !needles.contains(byte)).count()
}
