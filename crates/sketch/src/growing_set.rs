//! An exact set that is kept for long and added to often.

use std::borrow::Cow;

use arrow::datatypes::DataType;
use roaring::{MultiOps, RoaringTreemap};

use crate::{DictionaryName, ExactSet, Members, SetOperation, SketchError};

const TAG: u8 = b'P';
/// Up to here a sorted list is smaller than a bitmap for each shard, and quick to add to.
const MOST_PACKED: u64 = 1 << 13;
/// A packed code has its shard above these bits.
const CODE_BITS: u32 = 26;
/// From here on, bitmaps are united faster than their members are visited.
const DENSE: u64 = 1 << 19;

/// It knows its size, and adding to it costs only what is added.
#[derive(Clone, Debug, Default)]
pub struct GrowingSet {
    len: u64,
    form: Form,
    /// Its length and its bytes when they were last measured, which takes a walk over all of it.
    measured: (u64, usize),
}

#[derive(Clone, Debug)]
enum Form {
    /// In order.
    Packed(DataType, DictionaryName, Vec<u32>),
    Whole(ExactSet),
}

impl Default for Form {
    fn default() -> Self {
        Self::Whole(ExactSet::default())
    }
}

fn pack(code: u64) -> Option<u32> {
    let (shard, code) = ((code >> 32) as u32, code as u32);
    (shard >> (32 - CODE_BITS) == 0 && code >> CODE_BITS == 0).then_some(shard << CODE_BITS | code)
}

fn unpack(packed: u32) -> u64 {
    u64::from(packed >> CODE_BITS) << 32 | u64::from(packed & ((1 << CODE_BITS) - 1))
}

impl From<ExactSet> for GrowingSet {
    fn from(set: ExactSet) -> Self {
        let len = set.len();
        let packed = match &set.members {
            Members::Codes(name, codes) if len <= MOST_PACKED => {
                codes.iter().map(pack).collect::<Option<Vec<_>>>().map(|codes| (*name, codes))
            }
            _ => None,
        };
        match packed {
            Some((name, codes)) => Self::new(len, Form::Packed(set.element, name, codes)),
            None => Self::new(len, Form::Whole(set)),
        }
    }
}

impl GrowingSet {
    fn new(len: u64, form: Form) -> Self {
        let mut set = Self { len, form, measured: (0, 0) };
        set.measure();
        set
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds all of `other`, which must have the same type and dictionary unless one is empty.
    pub fn absorb(&mut self, other: Self) -> Result<(), SketchError> {
        if self.is_empty() || other.is_empty() {
            if !other.is_empty() {
                *self = other;
            }
            return Ok(());
        }
        match (&mut self.form, &other.form) {
            (Form::Packed(_, name, ours), Form::Packed(_, other_name, theirs))
                if name == other_name && self.len + other.len <= MOST_PACKED =>
            {
                let new = theirs.iter().filter(|code| ours.binary_search(code).is_err());
                let new: Vec<u32> = new.copied().collect();
                if !new.is_empty() {
                    ours.reserve_exact(new.len());
                    ours.extend(new);
                    // This sort finds the two runs and merges them.
                    ours.sort();
                    self.len = ours.len() as u64;
                }
            }
            (
                Form::Whole(ExactSet { members: Members::Codes(name, ours), .. }),
                Form::Packed(_, other_name, theirs),
            ) if name == other_name => {
                self.len += theirs.iter().filter(|&&code| ours.insert(unpack(code))).count() as u64;
            }
            (Form::Whole(ours), _) => {
                ours.apply(SetOperation::Or, &other.to_set())?;
                self.len = ours.len();
            }
            (Form::Packed(..), _) => {
                self.form = Form::Whole(self.to_set().into_owned());
                self.measured.0 = 0;
                return self.absorb(other);
            }
        }
        if self.len > self.measured.0 + self.measured.0 / 16 {
            self.measure();
        }
        Ok(())
    }

    pub fn to_set(&self) -> Cow<'_, ExactSet> {
        match &self.form {
            Form::Whole(set) => Cow::Borrowed(set),
            Form::Packed(element, name, codes) => {
                let codes = RoaringTreemap::from_iter(codes.iter().copied().map(unpack));
                let members = Members::Codes(*name, codes);
                Cow::Owned(ExactSet { element: element.clone(), members })
            }
        }
    }

    pub fn union(sets: &[&Self]) -> Result<ExactSet, SketchError> {
        let sets: Vec<_> = sets.iter().filter(|it| !it.is_empty()).map(|it| it.to_set()).collect();
        let name = sets.first().and_then(|set| set.dictionary());
        let bitmaps = sets.iter().map(|set| match &set.members {
            Members::Codes(own, codes) if Some(*own) == name => Some(codes),
            _ => None,
        });
        if let Some((name, bitmaps)) = name.zip(bitmaps.collect::<Option<Vec<_>>>()) {
            let members = Members::Codes(name, bitmaps.union());
            return Ok(ExactSet { element: sets[0].element.clone(), members });
        }
        let mut all = ExactSet::default();
        sets.iter().try_for_each(|set| all.apply(SetOperation::Or, set))?;
        Ok(all)
    }

    /// The length of [`Self::union`], mostly without making it.
    pub fn union_len(sets: &[&Self]) -> Result<u64, SketchError> {
        let sets: Vec<_> = sets.iter().copied().filter(|set| !set.is_empty()).collect();
        let [first, _, ..] = sets[..] else { return Ok(sets.first().map_or(0, |set| set.len)) };
        let is_sparse = |set: &&Self| set.len < DENSE && set.dictionary() == first.dictionary();
        if first.dictionary().is_none() || !sets.iter().all(is_sparse) {
            return Ok(Self::union(&sets)?.len());
        }
        if sets.iter().map(|set| set.len).sum::<u64>() <= MOST_PACKED {
            let mut codes = Vec::new();
            sets.iter().for_each(|set| set.each_code(|code| codes.push(code)));
            codes.sort_unstable();
            codes.dedup();
            return Ok(codes.len() as u64);
        }
        let mut shards: Vec<Vec<u64>> = Vec::new();
        for set in sets {
            set.each_code(|code| {
                let words = grown_to(&mut shards, (code >> 32) as usize);
                *grown_to(words, code as u32 as usize / 64) |= 1 << (code % 64);
            });
        }
        Ok(shards.iter().flatten().map(|word| u64::from(word.count_ones())).sum())
    }

    fn dictionary(&self) -> Option<DictionaryName> {
        match &self.form {
            Form::Packed(_, name, _) => Some(*name),
            Form::Whole(set) => set.dictionary(),
        }
    }

    fn each_code(&self, mut each: impl FnMut(u64)) {
        match &self.form {
            Form::Packed(_, _, codes) => codes.iter().copied().map(unpack).for_each(each),
            Form::Whole(ExactSet { members: Members::Codes(_, codes), .. }) => {
                for (shard, codes) in codes.bitmaps() {
                    codes.iter().for_each(|code| each(u64::from(shard) << 32 | u64::from(code)));
                }
            }
            Form::Whole(_) => {}
        }
    }

    /// Only [`Self::from_bytes`] reads them.
    pub fn to_bytes(&self) -> Vec<u8> {
        match &self.form {
            Form::Whole(set) => set.to_bytes(),
            Form::Packed(element, name, codes) => {
                let header = postcard::to_stdvec(&(TAG, element, name));
                let mut bytes = header.expect("a vector takes every write");
                bytes.extend(codes.iter().flat_map(|code| code.to_le_bytes()));
                bytes
            }
        }
    }

    /// Reads its own bytes, or an [`ExactSet`]'s.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SketchError> {
        let Some(bytes) = bytes.strip_prefix(&[TAG]) else {
            return ExactSet::from_bytes(bytes).map(Self::from);
        };
        let ((element, name), body) =
            postcard::take_from_bytes(bytes).map_err(|_| SketchError::NotASet)?;
        let codes: Vec<_> = body.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        Ok(Self::new(codes.len() as u64, Form::Packed(element, name, codes)))
    }

    /// Roughly what it holds in memory beyond its own size.
    pub fn heap_bytes(&self) -> usize {
        self.measured.1
    }

    fn measure(&mut self) {
        let bytes = match &self.form {
            Form::Packed(_, _, codes) => codes.capacity() * 4,
            // Containers have spare room, and headers that are not serialized.
            Form::Whole(set) => set.memory_bytes() * 3 / 2,
        };
        self.measured = (self.len, bytes);
    }
}

#[inline(always)]
fn grown_to<T: Clone + Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize(index + 1 + index / 8, T::default());
    }
    &mut items[index]
}
