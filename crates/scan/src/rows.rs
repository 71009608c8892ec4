//! Some rows of a segment or of a frame, whose columns are read on demand.

use std::ops::Range;

use arrow::{
    array::{Array, ArrayRef, UInt32Array},
    compute::take,
};
use headcount_segment::{BLOCK, KeySet, Numbers};

use crate::{Result, frame::Frame, simd, stored::Segment};

/// A batch's numbers for two or three columns fit in the first-level cache.
const BATCH: usize = 8 * BLOCK;

/// One small number for each row. 0 is NULL, and a `Domain` says what the others mean.
#[derive(Clone, Debug)]
pub(crate) enum Ids {
    Constant(u32),
    Each(Vec<u32>),
}

impl Ids {
    pub fn into_vec(self, rows: usize) -> Vec<u32> {
        match self {
            Self::Constant(id) => vec![id; rows],
            Self::Each(ids) => ids,
        }
    }

    pub fn at(&self, places: &[u32]) -> Self {
        match self {
            Self::Constant(id) => Self::Constant(*id),
            Self::Each(ids) => Self::Each(simd::gather(ids, places)),
        }
    }

    /// Calls `each` with every item and its row's ID.
    #[inline(always)]
    pub fn zip<T>(&self, items: impl Iterator<Item = T>, mut each: impl FnMut(usize, T)) {
        match self {
            Self::Constant(id) => items.for_each(|item| each(*id as usize, item)),
            Self::Each(ids) => {
                ids.iter().zip(items).for_each(|(&id, item)| each(id as usize, item))
            }
        }
    }
}

/// What a segment's layout tells of a column's IDs, without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IdRange {
    pub nulls: bool,
    /// The least and greatest ID that is not NULL.
    pub others: Option<(u32, u32)>,
}

impl IdRange {
    pub fn only(id: u32) -> Self {
        Self { nulls: id == 0, others: (id != 0).then_some((id, id)) }
    }

    pub fn constant(self) -> Option<u32> {
        match self.others {
            None => Some(0),
            Some((least, greatest)) => (least == greatest && !self.nulls).then_some(least),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Origin<'r> {
    Segment(Segment<'r>),
    Frame(&'r Frame),
}

#[derive(Clone)]
pub(crate) struct Rows<'r> {
    pub origin: Origin<'r>,
    span: Range<usize>,
    /// If only some rows of `span` are meant: their places in it, in order.
    picks: Option<&'r [u32]>,
    /// Whether these are all of a segment's rows in the current window.
    whole_window: bool,
}

impl<'r> Rows<'r> {
    pub fn new(origin: Origin<'r>, span: Range<usize>) -> Self {
        Self { origin, span, picks: None, whole_window: false }
    }

    pub fn whole_window(segment: Segment<'r>, span: Range<usize>) -> Self {
        Self { whole_window: true, ..Self::new(Origin::Segment(segment), span) }
    }

    /// The segment's key set, if within the window it has exactly these rows' keys.
    pub fn key_set(&self) -> Result<Option<&'r KeySet>> {
        match self.origin {
            Origin::Segment(segment) if self.whole_window => segment.key_set(),
            _ => Ok(None),
        }
    }

    pub fn len(&self) -> usize {
        self.picks.map_or(self.span.len(), <[u32]>::len)
    }

    fn is_picked(&self) -> bool {
        self.picks.is_some()
    }

    /// The same rows in parts that are small enough to read. None of them is empty.
    pub fn batches(&self) -> impl Iterator<Item = Self> {
        let mut rest = self.span.clone();
        std::iter::from_fn(move || {
            let border = rest.start - rest.start % BLOCK + BATCH;
            let end = if self.is_picked() { rest.end } else { rest.end.min(border) };
            let span = std::mem::replace(&mut rest.start, end)..end;
            (!span.is_empty()).then_some(Self { span, whole_window: false, ..*self })
        })
    }

    /// Calls `each` with the rows at `places` of this batch, unless there are none.
    pub fn with_places<T>(&self, places: &[u32], each: impl FnOnce(&Rows) -> T) -> Option<T> {
        if places.is_empty() || places.len() == self.len() {
            return (!places.is_empty()).then(|| each(self));
        }
        let picks = self.picks.map(|picks| simd::gather(picks, places));
        Some(each(&Rows { picks: Some(picks.as_deref().unwrap_or(places)), ..self.clone() }))
    }

    pub fn keys(&self) -> Result<Vec<u32>> {
        Ok(self.ids(0)?.into_vec(self.len()))
    }

    /// A column that is held as IDs.
    pub fn ids(&self, column: usize) -> Result<Ids> {
        match self.origin {
            Origin::Segment(segment) => segment.codes(column, self),
            Origin::Frame(frame) => Ok(Ids::Each(self.pick(frame.ids(column)?))),
        }
    }

    /// A column that is held as values.
    pub fn array(&self, column: usize) -> Result<ArrayRef> {
        match self.origin {
            Origin::Segment(segment) => {
                Ok(segment.values(column, self)?.to_array(segment.data_type(column))?)
            }
            Origin::Frame(frame) => self.pick_array(frame.array(column)?),
        }
    }

    fn pick(&self, all: &[u32]) -> Vec<u32> {
        let span = &all[self.span.clone()];
        self.picks.map_or_else(|| span.to_vec(), |picks| simd::gather(span, picks))
    }

    pub fn pick_array(&self, all: &dyn Array) -> Result<ArrayRef> {
        let span = all.slice(self.span.start, self.span.len());
        let Some(picks) = self.picks else { return Ok(span) };
        Ok(take(&span, &UInt32Array::from(picks.to_vec()), None)?)
    }

    /// These rows of a stored sequence.
    pub fn unpack(&self, numbers: &Numbers) -> Vec<u32> {
        let (first_block, skipped) = (self.span.start / BLOCK, self.span.start % BLOCK);
        let len = skipped + self.span.len();
        if let Some(picks) = self.picks.filter(|picks| picks.len() * BLOCK < len) {
            let mut block = [0; BLOCK];
            let one = |&pick: &u32| {
                let row = skipped + pick as usize;
                numbers.unpack(first_block + row / BLOCK, &mut block);
                block[row % BLOCK]
            };
            return picks.iter().map(one).collect();
        }
        let mut all = vec![0; len.next_multiple_of(BLOCK)];
        numbers.unpack(first_block, &mut all);
        if let Some(picks) = self.picks {
            return simd::gather(&all[skipped..], picks);
        }
        all.truncate(len);
        all.drain(..skipped);
        all
    }
}
