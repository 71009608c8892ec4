//! Some rows of a segment or of a frame, whose columns are read on demand.

use std::ops::Range;

use arrow::{
    array::{Array, ArrayRef, UInt32Array},
    compute::take,
};
use headcount_segment::{BLOCK, Numbers, Physical, in_eights};

use crate::{
    Result,
    buffer::{BATCH, Buffer},
    frame::Frame,
    stored::Segment,
};

/// One small number for each row. 0 is NULL, and a `Domain` says what the others mean.
#[derive(Clone, Debug)]
pub(crate) enum Ids {
    Constant(u32),
    Each(Buffer),
}

impl Ids {
    pub fn into_buffer(self, rows: usize) -> Buffer {
        match self {
            Self::Constant(id) => Buffer::of(std::iter::repeat_n(id, rows)),
            Self::Each(ids) => ids,
        }
    }

    pub fn at(&self, places: &[u32]) -> Self {
        match self {
            Self::Constant(id) => Self::Constant(*id),
            Self::Each(ids) => Self::Each(Buffer::gather(ids, places)),
        }
    }

    /// Calls `each` with the place and the ID of each of `rows` rows.
    #[inline(always)]
    pub fn for_each(&self, rows: usize, mut each: impl FnMut(usize, usize)) {
        match self {
            Self::Constant(id) => (0..rows).for_each(|row| each(row, *id as usize)),
            Self::Each(ids) => in_eights(ids, |row, id| each(row, id as usize)),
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

    /// Whether all its IDs have their flag set. It looks at no more than `most` flags.
    pub fn is_within(self, flags: &[bool], most: usize) -> bool {
        let others = self.others.map_or(&[][..], |(a, b)| &flags[a as usize..=b as usize]);
        others.len() <= most && !others.contains(&false) && (!self.nulls || flags[0])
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

    /// The segment, if these are all its rows in the window.
    pub fn whole_segment(&self) -> Option<Segment<'r>> {
        match self.origin {
            Origin::Segment(segment) if self.whole_window => Some(segment),
            _ => None,
        }
    }

    pub fn len(&self) -> usize {
        self.picks.map_or(self.span.len(), <[u32]>::len)
    }

    /// Calls `each` with these rows' numbers in their segment or frame, in order.
    pub fn for_each_run(&self, mut each: impl FnMut(Range<u32>)) {
        let start = self.span.start as u32;
        match self.picks {
            Some(picks) => picks.iter().for_each(|pick| each(start + pick..start + pick + 1)),
            None => each(start..self.span.end as u32),
        }
    }

    fn is_picked(&self) -> bool {
        self.picks.is_some()
    }

    /// The same rows in parts that are small enough to read. None of them is empty.
    pub fn batches(&self) -> impl Iterator<Item = Self> {
        self.parts(BATCH).map(|(_, batch)| batch)
    }

    /// The same rows in parts of up to `size`, each after the place at which it starts.
    pub fn parts(&self, size: usize) -> impl Iterator<Item = (u32, Self)> {
        let mut rest = self.span.clone();
        std::iter::from_fn(move || {
            let border = rest.start - rest.start % BLOCK + size;
            let end = if self.is_picked() { rest.end } else { rest.end.min(border) };
            let span = std::mem::replace(&mut rest.start, end)..end;
            let (first, whole_window) = ((span.start - self.span.start) as u32, false);
            (!span.is_empty()).then_some((first, Self { span, whole_window, ..*self }))
        })
    }

    /// Calls `each` with the rows at `places`, unless there are none. They must fit in a batch.
    pub fn with_places<T>(&self, places: &[u32], each: impl FnOnce(&Rows) -> T) -> Option<T> {
        if places.is_empty() || places.len() == self.len() {
            return (!places.is_empty()).then(|| each(self));
        }
        let picks = self.picks.map(|picks| Buffer::gather(picks, places));
        let picks = Some(picks.as_deref().unwrap_or(places));
        Some(each(&Rows { picks, whole_window: false, ..self.clone() }))
    }

    /// The rows' numbers in their segment or frame, if none between is left out.
    pub fn span(&self) -> Option<Range<usize>> {
        (!self.is_picked()).then(|| self.span.clone())
    }

    pub fn keys(&self) -> Result<Buffer> {
        Ok(self.ids(0)?.into_buffer(self.len()))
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

    /// The same, in physical form.
    pub fn physical(&self, column: usize) -> Result<Physical> {
        match self.origin {
            Origin::Segment(segment) => segment.values(column, self),
            Origin::Frame(_) => Ok(Physical::of(&self.array(column)?)?),
        }
    }

    fn pick(&self, all: &[u32]) -> Buffer {
        let span = &all[self.span.clone()];
        self.picks
            .map_or_else(|| Buffer::of(span.iter().copied()), |picks| Buffer::gather(span, picks))
    }

    pub fn pick_array(&self, all: &dyn Array) -> Result<ArrayRef> {
        let span = all.slice(self.span.start, self.span.len());
        let Some(picks) = self.picks else { return Ok(span) };
        Ok(take(&span, &UInt32Array::from(picks.to_vec()), None)?)
    }

    /// These rows of a stored sequence.
    pub fn unpack(&self, numbers: &Numbers) -> Buffer {
        if let Some(picks) = self.picks {
            let mut picked = Buffer::stale(picks.len());
            numbers.pick(self.span.start, picks, &mut picked);
            return picked;
        }
        let skipped = self.span.start % BLOCK;
        let end = skipped + self.span.len();
        let mut blocks = Buffer::stale(end.next_multiple_of(BLOCK));
        numbers.unpack(self.span.start / BLOCK, &mut blocks);
        blocks.keep(skipped..end)
    }
}
