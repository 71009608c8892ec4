//! A few dictionary codes as a list, which is smaller than a bitmap for each shard, and much
//! quicker to make, read and add to.

use std::{borrow::Cow, io};

use arrow::datatypes::DataType;
use roaring::RoaringTreemap;

use crate::{DictionaryName, ExactSet, Members};

const TAG: u8 = b'P';
/// A longer list would be slower to add to than bitmaps are.
pub(crate) const MOST_LISTED: usize = 1 << 13;
/// A listed code has its shard above these bits.
pub(crate) const CODE_BITS: u32 = 26;
/// So many codes may wait at the end for their place.
const MOST_UNSORTED: usize = 32;

#[derive(Clone, Debug)]
pub struct CodeList {
    element: DataType,
    pub(crate) name: DictionaryName,
    /// Distinct, and in order up to `sorted`.
    codes: Vec<u32>,
    sorted: usize,
}

fn pack(code: u64) -> Option<u32> {
    let (shard, code) = ((code >> 32) as u32, code as u32);
    (shard >> (32 - CODE_BITS) == 0 && code >> CODE_BITS == 0).then_some(shard << CODE_BITS | code)
}

fn unpack(packed: u32) -> u64 {
    u64::from(packed >> CODE_BITS) << 32 | u64::from(packed & ((1 << CODE_BITS) - 1))
}

impl CodeList {
    /// `codes` are distinct and in order. `None` if they are too many or too large for a list.
    pub fn new(
        element: &DataType,
        name: DictionaryName,
        codes: impl Iterator<Item = u64>,
    ) -> Option<Self> {
        let codes: Vec<u32> = codes.take(MOST_LISTED + 1).map(pack).collect::<Option<_>>()?;
        let sorted = codes.len();
        (sorted <= MOST_LISTED).then(|| Self { element: element.clone(), name, codes, sorted })
    }

    pub(crate) fn len(&self) -> usize {
        self.codes.len()
    }

    /// In no order.
    pub(crate) fn codes(&self) -> impl Iterator<Item = u64> {
        self.codes.iter().copied().map(unpack)
    }

    /// Adds all of `other`, which is of the same dictionary.
    pub(crate) fn absorb(&mut self, other: &Self) {
        let (sorted, rest) = self.codes.split_at(self.sorted);
        let is_new = |code: &u32| sorted.binary_search(code).is_err() && !rest.contains(code);
        let new: Vec<u32> = other.codes.iter().copied().filter(is_new).collect();
        if self.codes.capacity() - self.len() < new.len() {
            self.codes.reserve_exact(new.len() + self.len() / 8);
        }
        self.codes.extend(new);
        if self.len() - self.sorted > MOST_UNSORTED {
            // This sort finds the long run, and merges the rest into it.
            self.codes.sort();
            self.sorted = self.len();
        }
    }

    /// Each with its shard above [`CODE_BITS`].
    pub(crate) fn in_order(&self) -> Cow<'_, [u32]> {
        let mut codes = Cow::from(&self.codes);
        if self.sorted < codes.len() {
            codes.to_mut().sort();
        }
        codes
    }

    pub(crate) fn to_set(&self) -> ExactSet {
        let codes = RoaringTreemap::from_sorted_iter(self.in_order().iter().copied().map(unpack));
        let members = Members::Codes(self.name, codes.expect("they are distinct and in order"));
        ExactSet { element: self.element.clone(), members }
    }

    /// Appends bytes that read as an [`ExactSet`].
    pub fn write(&self, out: &mut impl io::Write) -> io::Result<()> {
        postcard::to_io(&(TAG, &self.element, self.name), &mut *out).map_err(io::Error::other)?;
        let codes = self.in_order();
        out.write_all(&codes.iter().flat_map(|code| code.to_le_bytes()).collect::<Vec<_>>())
    }

    /// `None` unless `bytes` are a list's.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let ((element, name), body) =
            postcard::take_from_bytes(bytes.strip_prefix(&[TAG])?).ok()?;
        let codes: Vec<_> = body.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let sorted = codes.len();
        codes.is_sorted_by(|left, right| left < right).then_some(Self {
            element,
            name,
            codes,
            sorted,
        })
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.codes.capacity() * 4
    }
}
