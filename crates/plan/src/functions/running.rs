//! Accumulators for one group, and for window frames.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef};
use datafusion::{
    common::{ScalarValue, internal_err},
    error::Result,
    logical_expr::Accumulator,
};

use super::{
    fold::{Fold, Results, Summary},
    types::bytes_at,
};

/// Rows only ever join it.
#[derive(Debug)]
pub(super) struct Running {
    fold: Fold,
    total: Option<Summary>,
}

impl Running {
    pub fn new(fold: Fold) -> Self {
        Self { fold, total: None }
    }
}

fn scalar(fold: &Fold, is_state: bool, summary: Option<&mut Summary>) -> Result<ScalarValue> {
    let mut results = Results::new(fold, is_state);
    results.push(summary)?;
    ScalarValue::try_from_array(&results.finish()?, 0)
}

impl Accumulator for Running {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        if !self.fold.of_values {
            return self.merge_batch(values);
        }
        self.fold.combine(&mut self.total, Cow::Owned(self.fold.summarise(&values[0])?))
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let mut states = (0..states[0].len()).filter_map(|row| bytes_at(&states[0], row));
        states.try_for_each(|bytes| {
            self.fold.combine(&mut self.total, Cow::Owned(self.fold.parse(bytes)?))
        })
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        scalar(&self.fold, false, self.total.as_mut())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![scalar(&self.fold, true, self.total.as_mut())?])
    }

    fn size(&self) -> usize {
        self.total.as_ref().map_or(0, Summary::memory_bytes)
    }
}

/// A queue of rows as two stacks, so that a step costs the same however wide the frame is.
#[derive(Debug)]
pub(super) struct Sliding {
    fold: Fold,
    /// The oldest row is last, and each entry is the total of its row and all newer ones here.
    leaving: Vec<Option<Summary>>,
    /// The newer rows, oldest first, and their total.
    arrived: Vec<Option<Summary>>,
    arrived_total: Option<Summary>,
}

impl Sliding {
    pub fn new(fold: Fold) -> Self {
        Self { fold, leaving: Vec::new(), arrived: Vec::new(), arrived_total: None }
    }

    fn sum(&self, mut total: Option<Summary>, other: &Option<Summary>) -> Result<Option<Summary>> {
        other.iter().try_for_each(|other| self.fold.combine(&mut total, Cow::Borrowed(other)))?;
        Ok(total)
    }
}

impl Accumulator for Sliding {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for row in 0..values[0].len() {
            let summary = match self.fold.of_values {
                true => Some(self.fold.summarise(&values[0].slice(row, 1))?),
                false => {
                    bytes_at(&values[0], row).map(|bytes| self.fold.parse(bytes)).transpose()?
                }
            };
            let total = self.arrived_total.take();
            self.arrived_total = self.sum(total, &summary)?;
            self.arrived.push(summary);
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() {
            if self.leaving.is_empty() {
                self.arrived_total = None;
                while let Some(row) = self.arrived.pop() {
                    self.leaving.push(self.sum(row, self.leaving.last().unwrap_or(&None))?);
                }
            }
            self.leaving.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut total = self.sum(self.leaving.last().cloned().flatten(), &self.arrived_total)?;
        scalar(&self.fold, false, total.as_mut())
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window frame is never merged")
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window frame is never merged")
    }

    fn size(&self) -> usize {
        self.leaving.iter().chain(&self.arrived).flatten().map(Summary::memory_bytes).sum()
    }
}
