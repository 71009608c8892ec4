//! The inner loops that gain from vector instructions, which are picked at run time.

use multiversion::multiversion;

/// The places of the numbers that are in `low..=high`.
#[multiversion(targets("x86_64+avx2+bmi1+popcnt"))]
pub(crate) fn places_between(numbers: &[u32], low: u32, high: u32) -> Vec<u32> {
    let Some(width) = high.checked_sub(low) else { return Vec::new() };
    let inside = |number: u32| number.wrapping_sub(low) <= width;
    let (chunks, rest) = numbers.as_chunks::<32>();
    let mut places = vec![0; numbers.len() + 4];
    let mut kept = 0;
    for (chunk, start) in chunks.iter().zip((0_u32..).step_by(32)) {
        let mut mask = 0_u32;
        for (bit, &number) in chunk.iter().enumerate() {
            mask |= if inside(number) { 1 << bit } else { 0 };
        }
        let mut next = kept;
        kept += mask.count_ones() as usize;
        // Four at a time, wanted or not: the loop then nearly always runs once, as predicted.
        loop {
            for place in &mut places[next..next + 4] {
                *place = start + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
            }
            next += 4;
            if mask == 0 {
                break;
            }
        }
    }
    for (&number, place) in rest.iter().zip(chunks.len() as u32 * 32..) {
        places[kept] = place;
        kept += usize::from(inside(number));
    }
    places.truncate(kept);
    places
}

/// Replaces each number but 0 by `number * factor + addend`, wrapping.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn rescale(numbers: &mut [u32], factor: u32, addend: u32) {
    for number in numbers {
        let scaled = number.wrapping_mul(factor).wrapping_add(addend);
        *number = if *number == 0 { 0 } else { scaled };
    }
}

/// Numerators below this are divided exactly by [`divide`].
pub(crate) const EXACT_NUMERATORS: u64 = 1 << 50;

/// Replaces each number but 0 by `((number - 1) * factor + addend) / divisor + first`.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn divide(numbers: &mut [u32], factor: u64, addend: u64, divisor: u64, first: u32) {
    /// Added to a whole number below it, this leaves that number in the float's low bits.
    const TWO_TO_52: f64 = (1_u64 << 52) as f64;
    // The half keeps every quotient clear of a whole number by more than rounding can move it.
    let (factor, addend, inverse) = (factor as f64, addend as f64 + 0.5, 1.0 / divisor as f64);
    for number in numbers {
        let quotient = ((f64::from(number.wrapping_sub(1)) * factor + addend) * inverse).floor();
        let slot = ((quotient + TWO_TO_52).to_bits() as u32).wrapping_add(first);
        *number = if *number == 0 { 0 } else { slot };
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn maximum(numbers: &[u32]) -> u32 {
    numbers.iter().fold(0, |greatest, &number| greatest.max(number))
}

#[multiversion(targets("x86_64+avx2+popcnt"))]
pub(crate) fn count_ones(words: &[u64]) -> u64 {
    words.iter().map(|word| u64::from(word.count_ones())).sum()
}

#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn or_into(target: &mut [u64], words: &[u64]) {
    target.iter_mut().zip(words).for_each(|(target, word)| *target |= word);
}

/// Sets bit `id - base` among each group's `stride` words.
#[multiversion(targets("x86_64+avx2+bmi2"))]
pub(crate) fn set_bits(words: &mut [u64], stride: usize, groups: &[u32], ids: &[u32], base: u32) {
    for (&group, &id) in groups.iter().zip(ids) {
        let bit = id.wrapping_sub(base) as usize;
        words[group as usize * stride + bit / 64] |= 1 << (bit % 64);
    }
}

/// Calls `each` with the place of every set bit, in order.
#[inline(always)]
pub(crate) fn for_each_one(words: &[u64], mut each: impl FnMut(u32)) {
    for (&word, start) in words.iter().zip((0_u32..).step_by(64)) {
        let mut word = word;
        while word != 0 {
            each(start + word.trailing_zeros());
            word &= word - 1;
        }
    }
}

pub(crate) fn gather<T: Copy>(table: &[T], places: &[u32]) -> Vec<T> {
    places.iter().map(|&place| table[place as usize]).collect()
}

/// The places of the flags that equal `wanted`.
pub(crate) fn places_of(flags: &[bool], wanted: bool) -> Vec<u32> {
    let (mut places, mut kept) = (vec![0; flags.len()], 0);
    for (place, &flag) in flags.iter().enumerate() {
        places[kept] = place as u32;
        kept += usize::from(flag == wanted);
    }
    places.truncate(kept);
    places
}

/// For a counting sort: where each number below `bound` starts, and then where the last ends.
pub(crate) fn starts(numbers: impl Iterator<Item = u32>, bound: usize) -> Vec<u32> {
    let mut starts = vec![0_u32; bound + 1];
    numbers.for_each(|number| starts[number as usize] += 1);
    let mut total = 0;
    for start in &mut starts {
        total += std::mem::replace(start, total);
    }
    starts
}

/// The places of `numbers` in stable order, and where each number starts among them.
/// Every number less `base` is below `bound`.
pub fn order_by(numbers: &[u32], base: u32, bound: usize) -> (Vec<u32>, Vec<u32>) {
    let starts = starts(numbers.iter().map(|number| number - base), bound);
    let (mut next, mut order) = (starts.clone(), vec![0; numbers.len()]);
    for (place, number) in numbers.iter().enumerate() {
        let next = &mut next[(number - base) as usize];
        order[*next as usize] = place as u32;
        *next += 1;
    }
    (order, starts)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn places_are_those_of_a_plain_filter(numbers in vec(0..9_u32, 0..200), low in 0..9_u32, high in 0..9_u32) {
            let expected = (0..).zip(&numbers).filter(|(_, n)| (low..=high).contains(n));
            let expected: Vec<u32> = expected.map(|(place, _)| place).collect();
            prop_assert_eq!(places_between(&numbers, low, high), expected);
        }

        #[test]
        fn division_is_exact_on_both_sides_of_a_border(
            number in 1..=u32::MAX,
            factor in 1..1_u64 << 17,
            divisor in 1 << 20..1_u64 << 40,
            short in 0..2_u64,
        ) {
            let product = u64::from(number - 1) * factor;
            let addend = divisor - product % divisor - short;
            let mut numbers = [number, 0];
            divide(&mut numbers, factor, addend, divisor, 1);
            prop_assert_eq!(numbers, [((product + addend) / divisor) as u32 + 1, 0]);
        }
    }
}
