//! A short list of the numbers in use, and each row's place in it.

use serde::{Deserialize, Serialize};

use super::Packed;
use crate::FormatError;

const LONGEST: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShortList {
    /// In order.
    list: Vec<u32>,
    places: Packed,
}

impl ShortList {
    /// `None` where it can't come to less than `size` bytes.
    pub fn new(numbers: &[u32], size: usize) -> Option<Self> {
        let width = (size * 8).checked_div(numbers.len())?.clamp(1, 31);
        let longest = LONGEST.min(1 << (width - 1));
        let mut list = Vec::new();
        for &number in numbers {
            if let Err(place) = list.binary_search(&number) {
                if list.len() == longest {
                    return None;
                }
                list.insert(place, number);
            }
        }
        let place = |&number| list.partition_point(|&listed| listed < number) as u32;
        let places = Packed::new(&numbers.iter().map(place).collect::<Vec<_>>());
        Some(Self { list, places })
    }

    pub fn open(&mut self, len: usize) -> Result<(), FormatError> {
        crate::error::ensure(self.places.len() == len, "the places miss the row count")?;
        self.places.open()
    }

    pub fn size(&self) -> usize {
        self.list.len() * 4 + self.places.size()
    }

    pub fn unpack(&self, block: usize, out: &mut [u32]) {
        self.places.unpack(block, out);
        let mut list = [0; LONGEST];
        list.iter_mut().zip(&self.list).for_each(|(slot, &number)| *slot = number);
        for number in out {
            *number = list[*number as usize % LONGEST];
        }
    }

    pub fn count_below(&self, bound: u32) -> usize {
        self.places.count_below(self.list.partition_point(|&listed| listed < bound) as u32)
    }
}
