//! The inner loops that gain from vector instructions, which are picked at run time.

use headcount_segment::in_eights;
use multiversion::multiversion;

use crate::{buffer::BATCH, rows::Ids};

/// Adds to `places` those of the numbers that are in `low..=high`, counting from `first`.
pub(crate) fn places_between(
    numbers: &[u32],
    (low, high): (u32, u32),
    first: u32,
    places: &mut Vec<u32>,
) {
    let Some(width) = high.checked_sub(low) else { return };
    for (numbers, first) in numbers.chunks(BATCH).zip((first..).step_by(BATCH)) {
        let mut masks = [0; BATCH / 64];
        let done = vector_masks(numbers.as_chunks().0, low, width, &mut masks);
        for (place, number) in numbers.iter().enumerate().skip(done * 64) {
            masks[place / 64] |= u64::from(number.wrapping_sub(low) <= width) << (place % 64);
        }
        places_of_ones(&masks[..numbers.len().div_ceil(64)], first, places);
    }
}

/// Sets a bit for each number within `width` above `low`, and returns how many masks it made.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "the compiler finds no `movemask`, and is three times slower")]
fn vector_masks(numbers: &[[u32; 64]], low: u32, width: u32, masks: &mut [u64]) -> usize {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    fn avx2(numbers: &[[u32; 64]], low: u32, width: u32, masks: &mut [u64]) -> usize {
        // With the top bit flipped, a signed comparison orders unsigned numbers.
        let flipped = |number: u32| _mm256_set1_epi32((number ^ 1 << 31) as i32);
        let (low, width) = (flipped(low), flipped(width));
        for (mask, numbers) in masks.iter_mut().zip(numbers) {
            let mut outside = 0;
            for (index, &eight) in numbers.as_chunks::<8>().0.iter().enumerate() {
                let above = _mm256_cmpgt_epi32(_mm256_sub_epi32(bytemuck::cast(eight), low), width);
                outside |= (_mm256_movemask_ps(_mm256_castsi256_ps(above)) as u64) << (index * 8);
            }
            *mask = !outside;
        }
        numbers.len()
    }

    // SAFETY: `avx2` needs only that the processor has AVX2, which is checked here.
    if is_x86_feature_detected!("avx2") { unsafe { avx2(numbers, low, width, masks) } } else { 0 }
}

#[cfg(not(target_arch = "x86_64"))]
fn vector_masks(_: &[[u32; 64]], _: u32, _: u32, _: &mut [u64]) -> usize {
    0
}

/// Adds to `places` those of the set bits, counting from `first`.
#[multiversion(targets("x86_64+avx2+bmi1+popcnt"))]
pub(crate) fn places_of_ones(words: &[u64], first: u32, places: &mut Vec<u32>) {
    let count: usize = words.iter().map(|word| word.count_ones() as usize).sum();
    if words.len() > BATCH / 64 && count * 2 < words.len() {
        return places_of_rare_ones(words, first, places);
    }
    let mut kept = places.len();
    places.resize(kept + count + 8, 0);
    let room = &mut places[..];
    // Several at a time, wanted or not: the loop then nearly always runs once, as predicted.
    let step = if count < words.len() { 2 } else { 8 };
    for (index, &word) in words.iter().enumerate() {
        let (mut word, mut next, start) = (word, kept, first.wrapping_add(index as u32 * 64));
        kept += word.count_ones() as usize;
        let mut take = |place: &mut u32| {
            *place = start.wrapping_add(word.trailing_zeros());
            word &= word.wrapping_sub(1);
        };
        loop {
            let eight = &mut room[next..next + 8];
            if step == 2 {
                eight[..2].iter_mut().for_each(&mut take)
            } else {
                eight.iter_mut().for_each(&mut take)
            }
            next += step;
            if next >= kept {
                break;
            }
        }
    }
    places.truncate(kept);
}

/// Finds the half words that are not empty first, many at a time.
#[inline(always)]
fn places_of_rare_ones(words: &[u64], first: u32, places: &mut Vec<u32>) {
    let (halves, mut used) = (bytemuck::cast_slice::<u64, u32>(words), Vec::new());
    places_between(halves, (1, u32::MAX), 0, &mut used);
    for index in used {
        let mut half = halves[index as usize];
        while half != 0 {
            places.push(first.wrapping_add(index * 32 + half.trailing_zeros()));
            half &= half - 1;
        }
    }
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

#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn minimum(numbers: &[u32]) -> u32 {
    numbers.iter().fold(u32::MAX, |least, &number| least.min(number))
}

/// Adds to each number its `major` times `factor`, and `addend`, wrapping.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn combine(numbers: &mut [u32], majors: &Ids, factor: u32, addend: u32) {
    match majors {
        Ids::Each(majors) => {
            for (number, major) in numbers.iter_mut().zip(majors.iter()) {
                *number = number.wrapping_add(major.wrapping_mul(factor)).wrapping_add(addend);
            }
        }
        Ids::Constant(major) => {
            let addend = addend.wrapping_add(major.wrapping_mul(factor));
            numbers.iter_mut().for_each(|number| *number = number.wrapping_add(addend));
        }
    }
}

#[multiversion(targets("x86_64+avx2+bmi2"))]
pub(crate) fn set_bits(words: &mut [u64], bits: &[u32]) {
    in_eights(bits, |_, bit| words[bit as usize / 64] |= 1 << (bit % 64));
}

/// The same, for bits that mostly lie near the last. Fewer of them then wait for the same write.
#[multiversion(targets("x86_64+avx2+bmi2"))]
pub(crate) fn set_close_bits(words: &mut [u64], bits: &[u32]) {
    let bytes = bytemuck::cast_slice_mut::<u64, u8>(words);
    in_eights(bits, |_, bit| bytes[bit as usize / 8] |= (1_u32 << (bit % 8)) as u8);
}

/// Replaces each number by the entry of `table` that it names.
pub(crate) fn look_up<T: Copy + Into<u32>>(table: &[T], numbers: &mut [u32]) {
    for number in numbers {
        *number = table[*number as usize].into();
    }
}

pub(crate) fn gather<T: Copy>(table: &[T], places: &[u32]) -> Vec<T> {
    places.iter().map(|&place| table[place as usize]).collect()
}

/// The places of the flags that equal `wanted`.
pub(crate) fn places_of(flags: &[bool], wanted: bool) -> Vec<u32> {
    /// Multiplies the low bit of each of eight bytes into the top byte.
    const GATHER_BITS: u64 = 0x0102_0408_1020_4080;
    let mut words = vec![0_u64; flags.len().div_ceil(64)];
    let bytes = bytemuck::cast_slice_mut::<u64, u8>(&mut words);
    let (eights, rest) = bytemuck::cast_slice::<bool, u8>(flags).as_chunks::<8>();
    for (byte, eight) in bytes.iter_mut().zip(eights) {
        let set = (u64::from_le_bytes(*eight).wrapping_mul(GATHER_BITS) >> 56) as u8;
        *byte = if wanted { set } else { !set };
    }
    for (bit, &flag) in rest.iter().enumerate() {
        bytes[eights.len()] |= u8::from(flag == u8::from(wanted)) << bit;
    }
    let mut places = Vec::new();
    places_of_ones(&words, 0, &mut places);
    places
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::{btree_set, vec},
        prelude::*,
        test_runner::RngSeed,
    };

    use super::*;

    fn near_the_ends() -> impl Strategy<Value = u32> {
        (0..4_u32, 0..40_u32)
            .prop_map(|(half, near)| (half << 31).wrapping_add(near).wrapping_sub(20))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn places_are_those_of_a_plain_filter(
            numbers in vec(near_the_ends(), 0..2500),
            (low, high) in (near_the_ends(), near_the_ends()),
        ) {
            let expected = (7..).zip(&numbers).filter(|(_, n)| (low..=high).contains(n));
            let expected: Vec<u32> = [1].into_iter().chain(expected.map(|(place, _)| place)).collect();
            let mut places = vec![1];
            places_between(&numbers, (low, high), 7, &mut places);
            prop_assert_eq!(places, expected);
        }

        #[test]
        fn flags_are_found_either_way(flags in vec(any::<bool>(), 0..200), wanted in any::<bool>()) {
            let expected = (0..).zip(&flags).filter(|(_, flag)| **flag == wanted);
            prop_assert!(places_of(&flags, wanted).into_iter().eq(expected.map(|(place, _)| place)));
        }

        #[test]
        fn ones_are_found_however_rare(bits in btree_set(0..6400_u32, 0..200)) {
            let (mut words, mut places) = ([0_u64; 100], Vec::new());
            bits.iter().for_each(|&bit| words[bit as usize / 64] |= 1 << (bit % 64));
            places_of_ones(&words, 7, &mut places);
            prop_assert!(places.into_iter().eq(bits.iter().map(|bit| bit + 7)));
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
