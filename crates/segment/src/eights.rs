//! Loops that write to places which they first read from a list.

use std::sync::atomic::{Ordering, compiler_fence};

/// Calls `each` with the place and the value of every number, in order.
///
/// Cloud machines often stop a load from passing an earlier store whose address is unknown. A
/// plain loop then waits in each round for the last one's number. Reading eight numbers before
/// any is used halves the time.
#[inline(always)]
pub fn in_eights(numbers: &[u32], mut each: impl FnMut(usize, u32)) {
    let (eights, rest) = numbers.as_chunks::<8>();
    for (index, &eight) in eights.iter().enumerate() {
        compiler_fence(Ordering::SeqCst);
        for (offset, number) in eight.into_iter().enumerate() {
            each(index * 8 + offset, number);
        }
    }
    for (offset, &number) in rest.iter().enumerate() {
        each(eights.len() * 8 + offset, number);
    }
}

/// The places of `numbers` in stable order, and where each number starts among them.
/// Every number less `base` is below `bound`.
pub fn order_by(numbers: &[u32], base: u32, bound: usize) -> (Vec<u32>, Vec<u32>) {
    let mut order = vec![0; numbers.len()];
    let sorted = &mut order[..];
    let starts = counting_sort(numbers, base, bound, |from, to| sorted[to] = from as u32);
    (order, starts)
}

/// Calls `put` with each number's place now and its place in stable order. Returns where each
/// number starts in that order, and then where the last ends.
#[inline(always)]
pub fn counting_sort(
    numbers: &[u32],
    base: u32,
    bound: usize,
    mut put: impl FnMut(usize, usize),
) -> Vec<u32> {
    let mut starts = vec![0_u32; bound + 1];
    // Each number's next place is kept one further on, where it ends as the next one's start.
    let next = &mut starts[1..];
    in_eights(numbers, |_, number| next[(number - base) as usize] += 1);
    let mut total = 0;
    for start in &mut *next {
        total += std::mem::replace(start, total);
    }
    let mut claim = |number: u32| {
        let next = &mut next[(number - base) as usize];
        std::mem::replace(next, *next + 1) as usize
    };
    let (eights, rest) = numbers.as_chunks::<8>();
    for (index, &eight) in eights.iter().enumerate() {
        compiler_fence(Ordering::SeqCst);
        let mut places = [0; 8];
        for (place, number) in places.iter_mut().zip(eight) {
            *place = claim(number);
        }
        compiler_fence(Ordering::SeqCst);
        for (offset, to) in places.into_iter().enumerate() {
            put(index * 8 + offset, to);
        }
    }
    for (offset, &number) in rest.iter().enumerate() {
        put(eights.len() * 8 + offset, claim(number));
    }
    starts
}
