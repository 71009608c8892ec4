//! 64-bit integers as offsets from their minimum, in units of their common factor.

use arrow::{
    array::{Array, Int64Array},
    buffer::{BooleanBuffer, NullBuffer},
};
use serde::{Deserialize, Serialize};

use crate::{FormatError, Numbers};

/// Maps a stored number to its integer. The number 0 is NULL, and 1 is the minimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scale {
    pub minimum: i64,
    pub step: u64,
}

impl Scale {
    /// Numbers that are their own value, as dictionary codes are.
    pub const IDENTITY: Self = Self { minimum: 1, step: 1 };

    #[inline(always)]
    fn at_offset(self, offset: u64) -> i64 {
        self.minimum.wrapping_add(offset.wrapping_mul(self.step) as i64)
    }

    #[inline(always)]
    pub fn value(self, number: u32) -> i64 {
        self.at_offset(u64::from(number).wrapping_sub(1))
    }

    pub fn values(self, numbers: &[u32]) -> Int64Array {
        let values = numbers.iter().map(|&number| self.value(number)).collect();
        Int64Array::new(values, nulls_at_zeros(numbers))
    }

    /// The least and greatest number whose value is in `low..=high`. They cross if there is none.
    pub fn numbers_between(self, low: i64, high: i64) -> (u32, u32) {
        let (minimum, step) = (i128::from(self.minimum), i128::from(self.step));
        let first = ((i128::from(low) - minimum + step - 1).div_euclid(step) + 1).max(1);
        let last = ((i128::from(high) - minimum).div_euclid(step) + 1).min(u32::MAX.into());
        if first > last { (1, 0) } else { (first as u32, last as u32) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Integers {
    pub scale: Scale,
    /// With `wide`, only whether there is a value.
    pub numbers: Numbers,
    /// The low and high halves of offsets that do not fit in a number.
    wide: Option<Box<[Numbers; 2]>>,
}

impl Integers {
    pub(crate) fn of_codes(codes: &[u32]) -> Self {
        Self { scale: Scale::IDENTITY, numbers: Numbers::new(codes), wide: None }
    }

    /// `range` is the least and greatest of `ints`.
    pub(crate) fn new(ints: &Int64Array, (minimum, maximum): (i64, i64)) -> Self {
        let mut offsets: Vec<u64> = ints.values().iter().map(|int| int.abs_diff(minimum)).collect();
        let mut present = vec![1; ints.len()];
        if let Some(nulls) = ints.nulls() {
            for ((offset, present), valid) in offsets.iter_mut().zip(&mut present).zip(nulls) {
                (*offset, *present) = (*offset * u64::from(valid), u32::from(valid));
            }
        }
        let scale = Scale { minimum, step: common_factor(&offsets) };
        if scale.step > 1 {
            offsets.iter_mut().for_each(|offset| *offset /= scale.step);
        }
        if maximum.abs_diff(minimum) / scale.step < u64::from(u32::MAX) {
            present.iter_mut().zip(&offsets).for_each(|(number, &offset)| *number += offset as u32);
            return Self { scale, numbers: Numbers::new(&present), wide: None };
        }
        let half = |shift| offsets.iter().map(|n| (n >> shift) as u32).collect::<Vec<_>>();
        let wide = Some(Box::new([Numbers::new(&half(0)), Numbers::new(&half(32))]));
        Self { scale, numbers: Numbers::new(&present), wide }
    }

    pub(crate) fn open(&mut self, len: usize) -> Result<(), FormatError> {
        crate::error::ensure(self.scale.step > 0, "the common factor is zero")?;
        self.wide.as_deref_mut().into_iter().flatten().try_for_each(|half| half.open(len))?;
        self.numbers.open(len)
    }

    pub(crate) fn size(&self) -> usize {
        self.numbers.size()
            + self.wide.as_deref().into_iter().flatten().map(Numbers::size).sum::<usize>()
    }

    /// Whether `numbers` and `scale` alone give the values.
    pub fn is_narrow(&self) -> bool {
        self.wide.is_none()
    }

    /// The values of the rows that `read` takes from a sequence.
    pub fn values<N: AsRef<[u32]>>(&self, mut read: impl FnMut(&Numbers) -> N) -> Int64Array {
        let numbers = read(&self.numbers);
        let Some([low, high]) = self.wide.as_deref() else {
            return self.scale.values(numbers.as_ref());
        };
        let (low, high) = (read(low), read(high));
        let offsets = low.as_ref().iter().zip(high.as_ref());
        let values = offsets
            .map(|(&low, &high)| self.scale.at_offset(u64::from(high) << 32 | u64::from(low)));
        Int64Array::new(values.collect(), nulls_at_zeros(numbers.as_ref()))
    }
}

pub(crate) fn nulls_at_zeros(numbers: &[u32]) -> Option<NullBuffer> {
    let any = numbers.iter().fold(false, |any, &number| any | (number == 0));
    any.then(|| BooleanBuffer::collect_bool(numbers.len(), |row| numbers[row] != 0).into())
}

fn common_factor(offsets: &[u64]) -> u64 {
    let mut factor = 0;
    for &offset in offsets {
        let mut rest = offset;
        while factor != 0 {
            (factor, rest) = (rest % factor, factor);
        }
        factor = rest;
        if factor == 1 {
            break;
        }
    }
    factor.max(1)
}
