//! The accumulator for many groups. It keeps their pieces serialized, which is compact, and
//! merges, counts and frees one group at a time.

use std::borrow::Cow;

use arrow::{
    array::{Array, ArrayRef, BooleanArray, UInt64Array},
    compute::take,
};
use datafusion::{
    error::Result,
    logical_expr::{EmitTo, GroupsAccumulator},
};

use super::{
    fold::{Fold, Results},
    types::bytes_at,
};

/// Pieces are first merged early when they take this many bytes.
const MANY_BYTES: usize = 1 << 27;
/// Fewer are not worth another thread.
const BYTES_PER_THREAD: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    group: usize,
    array: usize,
    row: usize,
}

pub(super) struct Grouped {
    fold: Fold,
    groups: usize,
    arrays: Vec<ArrayRef>,
    pieces: Vec<Piece>,
    bytes: usize,
    /// What was left after the last early merge.
    settled_bytes: usize,
}

impl Grouped {
    pub fn new(fold: Fold) -> Self {
        Self { fold, groups: 0, arrays: Vec::new(), pieces: Vec::new(), bytes: 0, settled_bytes: 0 }
    }

    /// Keeps the given rows of `array`, each for its group.
    fn keep(&mut self, array: ArrayRef, rows: impl Iterator<Item = (usize, usize)>) {
        self.pieces.extend(rows.map(|(group, row)| Piece { group, array: self.arrays.len(), row }));
        self.bytes += array.to_data().get_slice_memory_size().unwrap_or_default();
        self.arrays.push(array);
    }

    fn add(&mut self, array: ArrayRef, rows: Vec<(usize, usize)>, groups: usize) -> Result<()> {
        self.groups = groups;
        self.keep(array, rows.into_iter());
        if self.bytes > MANY_BYTES.max(self.settled_bytes * 2) {
            self.emit(0, true)?;
        }
        Ok(())
    }

    /// The first `count` groups. The others are left with one piece each.
    fn emit(&mut self, count: usize, is_state: bool) -> Result<ArrayRef> {
        let (arrays, mut pieces) =
            (std::mem::take(&mut self.arrays), std::mem::take(&mut self.pieces));
        pieces.sort_unstable();
        let mut by_group = vec![&[][..]; self.groups];
        pieces.chunk_by(|a, b| a.group == b.group).for_each(|it| by_group[it[0].group] = it);
        let total = |fold: &Fold, pieces: &[Piece]| {
            let mut total = None;
            for bytes in pieces.iter().filter_map(|it| bytes_at(&arrays[it.array], it.row)) {
                fold.combine(&mut total, Cow::Owned(fold.parse(bytes)?))?;
            }
            Ok(total)
        };
        let (mut emitted, mut rest) =
            (Results::new(&self.fold, is_state), Results::new(&self.fold, true));
        let per_thread = (self.groups * BYTES_PER_THREAD).div_ceil(self.bytes.max(1));
        emitted.push_all(&by_group[..count], per_thread, total)?;
        rest.push_all(&by_group[count..], per_thread, total)?;
        let (emitted, rest) = (emitted.finish()?, rest.finish()?);
        (self.groups, self.bytes) = (rest.len(), 0);
        self.keep(rest, (0..self.groups).map(|group| (group, group)));
        self.settled_bytes = self.bytes;
        Ok(emitted)
    }

    fn count(&self, emit_to: EmitTo) -> usize {
        match emit_to {
            EmitTo::All => self.groups,
            EmitTo::First(count) => count,
        }
    }
}

/// The rows that pass `filter`, each after its group.
fn passing(groups: &[usize], filter: Option<&BooleanArray>) -> Vec<(usize, usize)> {
    let passes = |row| filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row));
    groups.iter().copied().zip(0..).filter(|&(_, row)| passes(row)).collect()
}

impl GroupsAccumulator for Grouped {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total_groups: usize,
    ) -> Result<()> {
        let mut rows = passing(groups, filter);
        if !self.fold.of_values {
            return self.add(values[0].clone(), rows, total_groups);
        }
        rows.sort_unstable();
        let (mut summaries, mut summarised) = (Results::new(&self.fold, true), Vec::new());
        for rows in rows.chunk_by(|a, b| a.0 == b.0) {
            let places = UInt64Array::from_iter_values(rows.iter().map(|&(_, row)| row as u64));
            summaries.push(Some(&mut self.fold.summarise(&take(&values[0], &places, None)?)?))?;
            summarised.push((rows[0].0, summarised.len()));
        }
        self.add(summaries.finish()?, summarised, total_groups)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        total_groups: usize,
    ) -> Result<()> {
        self.add(states[0].clone(), passing(groups, None), total_groups)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let (mut alone, rows) = (Self::new(self.fold.clone()), values[0].len());
        alone.update_batch(values, &(0..rows).collect::<Vec<_>>(), filter, rows)?;
        alone.state(EmitTo::All)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        self.emit(self.count(emit_to), false)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.emit(self.count(emit_to), true)?])
    }

    fn size(&self) -> usize {
        self.bytes + self.pieces.capacity() * size_of::<Piece>()
    }
}
