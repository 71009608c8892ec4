//! One ID for the values of several expressions, such as a group's.

use arrow::array::ArrayRef;

use super::{IdExpr, Pairing};
use crate::{
    Result,
    rows::{Ids, Rows},
};

pub(crate) struct Tuples<'a> {
    columns: Vec<IdExpr<'a>>,
    /// Each joins one more column to those before it. Where there is one for every column,
    /// the first joins its column to a constant, which makes thinly spread IDs dense.
    pairings: Vec<Pairing>,
}

impl<'a> Tuples<'a> {
    /// A lone column whose bound is at most `widest` keeps its own IDs.
    pub fn new(columns: Vec<IdExpr<'a>>, widest: usize) -> Self {
        let pairings = match &columns[..] {
            [lone] if lone.bound() > widest => 1,
            _ => columns.len().saturating_sub(1),
        };
        Self { columns, pairings: (0..pairings).map(|_| Pairing::default()).collect() }
    }

    pub fn columns(&self) -> &[IdExpr<'a>] {
        &self.columns
    }

    /// The only column, if a tuple's ID is that column's.
    pub fn lone(&self) -> Option<&IdExpr<'a>> {
        self.columns.first().filter(|_| self.pairings.is_empty())
    }

    pub fn take_lone(&mut self) -> Option<IdExpr<'a>> {
        self.columns.pop_if(|_| self.pairings.is_empty())
    }

    /// The IDs that have occurred, where the tuples keep track of that.
    pub fn occurred(&self) -> Option<Vec<u32>> {
        self.pairings.last().map(|last| (1..last.bound() as u32).collect())
    }

    pub fn keeps_track(&self) -> bool {
        !self.pairings.is_empty()
    }

    pub fn bound(&self) -> usize {
        self.pairings.last().map(Pairing::bound).or(self.lone().map(IdExpr::bound)).unwrap_or(1)
    }

    /// Whether all these rows are known to have one tuple, without reading them.
    pub fn is_constant(&self, rows: &Rows) -> bool {
        self.columns.iter().all(|column| column.range(rows).and_then(|r| r.constant()).is_some())
    }

    pub fn ids(&mut self, rows: &Rows) -> Result<Ids> {
        let unpaired = self.columns.len() - self.pairings.len();
        let (first, others) = self.columns.split_at_mut(unpaired);
        let mut left = match first {
            [first] => (first.ids(rows)?, first.bound()),
            _ => (Ids::Constant(0), 1),
        };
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
