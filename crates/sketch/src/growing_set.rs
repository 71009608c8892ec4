//! An exact set that is kept for long and added to often.

use std::borrow::Cow;

use roaring::MultiOps;

use crate::{
    CodeList, DictionaryName, ExactSet, Members, SetOperation, SketchError, code_bits::CodeBits,
    code_list::MOST_LISTED, union_counter,
};

/// From here on, bitmaps are united faster than their members are visited.
const DENSE: u64 = 1 << 19;

/// It knows its size, and adding to it costs only what is added.
#[derive(Clone, Debug, Default)]
pub struct GrowingSet {
    len: u64,
    form: Form,
    /// Its length and its bytes when they were last measured, which takes a walk over all of it.
    measured: (u64, usize),
    /// The codes that it has been given a few at a time since it last tried to become plain bits.
    trickled: u64,
}

#[derive(Clone, Debug)]
enum Form {
    Listed(CodeList),
    Whole(ExactSet),
    Bits(CodeBits),
}

impl Default for Form {
    fn default() -> Self {
        Self::Whole(ExactSet::default())
    }
}

impl From<ExactSet> for GrowingSet {
    fn from(set: ExactSet) -> Self {
        let len = set.len();
        let list = match &set.members {
            Members::Codes(name, codes) if len <= MOST_LISTED as u64 => {
                CodeList::new(&set.element, *name, codes.iter())
            }
            _ => None,
        };
        Self::new(len, list.map_or(Form::Whole(set), Form::Listed))
    }
}

impl GrowingSet {
    fn new(len: u64, form: Form) -> Self {
        let mut set = Self { len, form, measured: (0, 0), trickled: 0 };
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
            (Form::Listed(ours), Form::Listed(theirs))
                if ours.name == theirs.name && ours.len() + theirs.len() <= MOST_LISTED =>
            {
                ours.absorb(theirs);
                self.len = ours.len() as u64;
            }
            (
                Form::Whole(ExactSet { members: Members::Codes(name, ours), .. }),
                Form::Listed(theirs),
            ) if *name == theirs.name => {
                self.len += theirs.codes().filter(|&code| ours.insert(code)).count() as u64;
                self.trickled += other.len;
                // By then the change costs far less than those codes have.
                if self.trickled > self.len / 4 {
                    self.trickled = 0;
                    if let Some(bits) = CodeBits::new(&self.to_set()) {
                        *self = Self::new(self.len, Form::Bits(bits));
                    }
                }
            }
            (Form::Bits(ours), Form::Listed(theirs)) if ours.name == theirs.name => {
                self.len += ours.add(theirs.codes());
            }
            (
                Form::Bits(ours),
                Form::Whole(ExactSet { members: Members::Codes(name, theirs), .. }),
            ) if ours.name == *name => {
                self.len += ours.add(theirs.iter());
            }
            (Form::Whole(ours), _) => {
                ours.apply(SetOperation::Or, &other.to_set())?;
                self.len = ours.len();
            }
            (Form::Listed(_) | Form::Bits(_), _) => {
                self.make_whole();
                return self.absorb(other);
            }
        }
        match &self.form {
            Form::Bits(bits) if bits.words() as u64 > 2 * self.len => self.make_whole(),
            Form::Bits(_) => self.measure(),
            _ if self.len > self.measured.0 + self.measured.0 / 16 => self.measure(),
            _ => {}
        }
        Ok(())
    }

    fn make_whole(&mut self) {
        *self = Self::new(self.len, Form::Whole(self.to_set().into_owned()));
    }

    pub fn to_set(&self) -> Cow<'_, ExactSet> {
        match &self.form {
            Form::Whole(set) => Cow::Borrowed(set),
            Form::Listed(list) => Cow::Owned(list.to_set()),
            Form::Bits(bits) => Cow::Owned(bits.to_set()),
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
        let (mut whole, mut lists) = (Vec::new(), Vec::new());
        for set in sets {
            match &set.form {
                Form::Listed(list) => lists.push(list),
                _ => whole.push(set.to_set()),
            }
        }
        let bitmaps = whole.iter().map(|set| match &set.members {
            Members::Codes(_, codes) => codes,
            _ => unreachable!("they all have a dictionary"),
        });
        Ok(union_counter::count(&bitmaps.collect::<Vec<_>>(), &lists))
    }

    fn dictionary(&self) -> Option<DictionaryName> {
        match &self.form {
            Form::Listed(list) => Some(list.name),
            Form::Bits(bits) => Some(bits.name),
            Form::Whole(set) => set.dictionary(),
        }
    }

    /// They read as an [`ExactSet`] too.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let written = match &self.form {
            Form::Listed(list) => list.write(&mut bytes),
            _ => self.to_set().write(&mut bytes),
        };
        written.expect("a vector takes every write");
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SketchError> {
        match CodeList::parse(bytes) {
            Some(list) => Ok(Self::new(list.len() as u64, Form::Listed(list))),
            None => ExactSet::from_bytes(bytes).map(Self::from),
        }
    }

    /// Roughly what it holds in memory beyond its own size.
    pub fn heap_bytes(&self) -> usize {
        self.measured.1
    }

    fn measure(&mut self) {
        let bytes = match &self.form {
            Form::Listed(list) => list.heap_bytes(),
            Form::Bits(bits) => bits.words() * 8,
            // Containers have spare room, and headers that are not serialized.
            Form::Whole(set) => set.memory_bytes() * 3 / 2,
        };
        self.measured = (self.len, bytes);
    }
}
