//! One ID for the values of several expressions, such as a group's.

use arrow::array::ArrayRef;

use super::{IdExpr, Pairing};
use crate::{
    Result,
    rows::{Ids, Rows},
    simd,
};

/// So few combinations all get an ID, whether or not they occur, which needs no lookup.
const MOST_MULTIPLIED: usize = 64;

pub(crate) struct Tuples<'a> {
    columns: Vec<IdExpr<'a>>,
    /// Each joins one more column to those before it. Where there is one for every column,
    /// the first joins its column to a constant, which makes thinly spread IDs dense.
    /// With none, the columns' IDs are the digits of a tuple's.
    pairings: Vec<Pairing>,
}

impl<'a> Tuples<'a> {
    /// A lone column whose bound is at most `widest` keeps its own IDs.
    pub fn new(columns: Vec<IdExpr<'a>>, widest: usize) -> Self {
        let is_fixed = |column: &IdExpr| column.has_fixed_domain() && !column.domain.is_key();
        let pairings = match &columns[..] {
            [lone] if lone.bound() > widest => 1,
            all if all.iter().all(is_fixed) && combinations(all) <= MOST_MULTIPLIED => 0,
            _ => columns.len().saturating_sub(1),
        };
        Self { columns, pairings: (0..pairings).map(|_| Pairing::default()).collect() }
    }

    pub fn columns(&self) -> &[IdExpr<'a>] {
        &self.columns
    }

    /// The only column, if a tuple's ID is that column's.
    pub fn lone(&self) -> Option<&IdExpr<'a>> {
        self.columns.first().filter(|_| self.columns.len() == 1 && self.pairings.is_empty())
    }

    /// The IDs that have occurred, where the tuples keep track of that.
    pub fn occurred(&self) -> Option<Vec<u32>> {
        self.pairings.last().map(|last| (1..last.bound() as u32).collect())
    }

    pub fn keeps_track(&self) -> bool {
        !self.pairings.is_empty()
    }

    pub fn bound(&self) -> usize {
        self.pairings.last().map_or_else(|| combinations(&self.columns), Pairing::bound)
    }

    /// Whether all these rows are known to have one tuple, without reading them.
    pub fn is_constant(&self, rows: &Rows) -> bool {
        self.columns.iter().all(|column| column.range(rows).and_then(|r| r.constant()).is_some())
    }

    pub fn ids(&mut self, rows: &Rows) -> Result<Ids> {
        let unpaired = self.columns.len() - self.pairings.len();
        let (digits, others) = self.columns.split_at_mut(unpaired);
        let mut left = (Ids::Constant(0), 1);
        for column in digits {
            let (ids, base) = (column.ids(rows)?, column.bound());
            let ids = match (left.0, ids) {
                (Ids::Constant(0), ids) => ids,
                (Ids::Constant(high), Ids::Constant(low)) => {
                    Ids::Constant(high * base as u32 + low)
                }
                (high, low) => {
                    let mut low = low.into_buffer(rows.len());
                    simd::combine(&mut low, &high, base as u32, 0);
                    Ids::Each(low)
                }
            };
            left = (ids, left.1 * base);
        }
        for (column, pairing) in others.iter_mut().zip(&mut self.pairings) {
            let right = (column.ids(rows)?, column.bound());
            left = (pairing.ids(left, right, rows.len()), pairing.bound());
        }
        Ok(left.0)
    }

    /// Each column's IDs in `tuples`.
    pub fn split(&self, tuples: &[u32]) -> Vec<Vec<u32>> {
        let (mut columns, mut left) = (Vec::new(), tuples.to_vec());
        for pairing in self.pairings.iter().rev() {
            let (lefts, rights) = pairing.split(&left);
            columns.push(rights);
            left = lefts;
        }
        for column in self.columns.iter().skip(1).rev().skip(self.pairings.len()) {
            let base = column.bound() as u32;
            columns.push(left.iter().map(|tuple| tuple % base).collect());
            left.iter_mut().for_each(|tuple| *tuple /= base);
        }
        columns.push(left);
        columns.truncate(self.columns.len());
        columns.reverse();
        columns
    }

    pub fn arrays(&self, tuples: &[u32]) -> Result<Vec<ArrayRef>> {
        let columns = self.columns.iter().zip(self.split(tuples));
        columns.map(|(column, ids)| column.domain.array(&ids)).collect()
    }

    /// Forgets every tuple.
    pub fn clear(&mut self) {
        self.pairings.iter_mut().for_each(Pairing::clear);
        self.columns.iter_mut().for_each(IdExpr::forget);
    }

    pub fn memory_bytes(&self) -> usize {
        let pairings = self.pairings.iter().map(Pairing::memory_bytes);
        pairings.chain(self.columns.iter().map(IdExpr::memory_bytes)).sum()
    }
}

pub(super) fn combinations(columns: &[IdExpr]) -> usize {
    columns.iter().fold(1, |all, column| all.saturating_mul(column.bound()))
}
