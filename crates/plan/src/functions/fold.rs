//! What the aggregates over sets and sketches have in common.

use std::{borrow::Cow, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, Int64Array, LargeBinaryBuilder},
    datatypes::DataType,
};
use datafusion::error::Result;
use headcount_sketch::{ExactSet, Hll, SetOperation, coupons};
use rayon::prelude::*;

use super::{Algebra, algebra::sketch_error};

#[derive(Clone, Debug)]
pub(super) enum Summary {
    Set(ExactSet),
    Sketch(Hll),
}

/// How an aggregate summarises its rows.
#[derive(Clone, Debug)]
pub(super) struct Fold {
    pub algebra: Algebra,
    /// For sketches their precision, and `None` for sets.
    pub lg_k: Option<u8>,
    pub operation: SetOperation,
    /// Whether its input is plain values, rather than sets or sketches.
    pub of_values: bool,
    /// Whether its result is only the set's size.
    pub counts: bool,
    /// The type of its sets or sketches.
    pub data_type: DataType,
}

impl Fold {
    pub fn empty(&self) -> Summary {
        self.lg_k.map_or_else(
            || Summary::Set(ExactSet::default()),
            |lg_k| Summary::Sketch(Hll::new(lg_k)),
        )
    }

    pub fn summarise(&self, values: &dyn Array) -> Result<Summary> {
        let Some(lg_k) = self.lg_k else {
            return ExactSet::of_array(values).map(Summary::Set).map_err(sketch_error);
        };
        let mut sketch = Hll::new(lg_k);
        coupons(values)?.into_iter().for_each(|coupon| sketch.insert(coupon));
        Ok(Summary::Sketch(sketch))
    }

    pub fn parse(&self, bytes: &[u8]) -> Result<Summary> {
        match self.lg_k {
            Some(_) => Hll::from_bytes(bytes).map(Summary::Sketch),
            None => ExactSet::from_bytes(bytes).map(Summary::Set),
        }
        .map_err(sketch_error)
    }

    /// Folds `other` into `total`, which is `None` before the first.
    pub fn combine(&self, total: &mut Option<Summary>, other: Cow<Summary>) -> Result<()> {
        match (total, &*other) {
            (Some(Summary::Set(set)), Summary::Set(other)) => {
                self.algebra.apply(set, self.operation, other)?
            }
            (Some(Summary::Sketch(sketch)), Summary::Sketch(other)) => sketch.merge(other),
            (total, _) => *total = Some(other.into_owned()),
        }
        Ok(())
    }
}

impl Summary {
    pub fn write(&mut self, out: &mut impl std::io::Write) -> Result<()> {
        match self {
            Self::Set(set) => set.write(out)?,
            Self::Sketch(sketch) => out.write_all(&sketch.to_bytes())?,
        }
        Ok(())
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Set(set) => set.memory_bytes(),
            Self::Sketch(sketch) => sketch.memory_bytes(),
        }
    }
}

/// Collects an aggregate's results, or its states.
pub(super) struct Results<'f> {
    fold: &'f Fold,
    is_state: bool,
    counts: Vec<i64>,
    bytes: LargeBinaryBuilder,
}

impl<'f> Results<'f> {
    pub fn new(fold: &'f Fold, is_state: bool) -> Self {
        Self { fold, is_state, counts: Vec::new(), bytes: LargeBinaryBuilder::new() }
    }

    /// A summary of no rows is NULL as a state, which an intersection skips, and else empty.
    pub fn push(&mut self, summary: Option<&mut Summary>) -> Result<()> {
        match summary {
            None if self.is_state => self.bytes.append_null(),
            None => self.push(Some(&mut self.fold.empty()))?,
            Some(Summary::Set(set)) if self.fold.counts && !self.is_state => {
                self.counts.push(set.len() as i64)
            }
            Some(summary) => {
                summary.write(&mut self.bytes)?;
                self.bytes.append_value([]);
            }
        }
        Ok(())
    }

    /// Pushes each group's summary. Counts take no room, so threads make them, `per_thread` or more each.
    pub fn push_all<G: Copy + Sync>(
        &mut self,
        groups: &[G],
        per_thread: usize,
        summary: impl Fn(&Fold, G) -> Result<Option<Summary>> + Sync,
    ) -> Result<()> {
        if self.fold.counts && !self.is_state {
            // Sets of different dictionaries are left to this thread, which alone may wait for reads.
            let fold = Fold { algebra: Algebra::default(), ..self.fold.clone() };
            let count = |group: &G| match summary(&fold, *group).ok()? {
                Some(Summary::Set(set)) => Some(set.len() as i64),
                _ => Some(0),
            };
            let counts = groups.par_iter().with_min_len(per_thread.max(1)).map(count);
            if let Some(counts) = counts.collect::<Option<Vec<_>>>() {
                self.counts.extend(counts);
                return Ok(());
            }
        }
        groups.iter().try_for_each(|group| self.push(summary(self.fold, *group)?.as_mut()))
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        if self.fold.counts && !self.is_state {
            return Ok(Arc::new(Int64Array::from(self.counts)));
        }
        super::wrap(self.bytes.finish(), &self.fold.data_type)
    }
}
