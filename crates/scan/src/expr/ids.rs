//! Expressions that give IDs.

use std::rc::Rc;

use super::{Domain, ForeignKey, Grid, ValueExpr, memo::Memo};
use crate::{
    Result,
    context::Context,
    rows::{IdRange, Ids, Origin, Rows},
};

pub(crate) struct IdExpr<'a> {
    pub domain: Rc<Domain<'a>>,
    pub how: How<'a>,
}

pub(crate) enum How<'a> {
    /// A column that is held as IDs.
    Column(usize),
    /// A stored column of integers.
    Cells(usize, Grid),
    /// The key's offset in the window, which is not an ID of the domain.
    KeyOffset(&'a Context<'a>),
    Memo(Box<Memo<'a>>),
    /// A column of a dimension.
    Foreign(Box<ForeignKey<'a>>),
    /// Values that have to be looked up row by row.
    Met(Box<ValueExpr<'a>>),
}

impl IdExpr<'_> {
    /// Every ID so far is below this.
    pub fn bound(&self) -> usize {
        match self.how {
            How::KeyOffset(context) => context.window.get().width(),
            _ => self.domain.bound(),
        }
    }

    /// Whether every ID that it can give is already below its bound.
    pub fn has_fixed_domain(&self) -> bool {
        match &self.how {
            How::Memo(memo) => memo.is_complete(),
            How::Foreign(foreign) => foreign.is_infallible(),
            _ => !self.domain.grows(),
        }
    }

    /// What is known of the IDs without reading the rows.
    pub fn range(&self, rows: &Rows) -> Option<IdRange> {
        let Origin::Segment(segment) = rows.origin else { return None };
        match &self.how {
            How::Column(column) => Some(segment.id_range(*column, |code| code as u32)),
            How::Cells(column, grid) => Some(segment.id_range(*column, |value| grid.cell(value))),
            How::Memo(memo) => memo.constant(rows).map(IdRange::only),
            How::Foreign(foreign) => foreign.range(rows),
            How::KeyOffset(_) | How::Met(_) => None,
        }
    }

    pub fn ids(&mut self, rows: &Rows) -> Result<Ids> {
        match (&mut self.how, rows.origin) {
            (How::Column(column), _) => rows.ids(*column),
            (How::Cells(column, grid), Origin::Segment(segment)) => {
                segment.cells(*column, *grid, rows)
            }
            (How::Cells(column, grid), Origin::Frame(_)) => {
                Ok(grid.cells_of(&rows.physical(*column)?))
            }
            (How::KeyOffset(context), _) => {
                let (mut keys, base) = (rows.keys()?, context.window.get().base());
                keys.iter_mut().for_each(|key| *key -= base);
                Ok(Ids::Each(keys))
            }
            (How::Memo(memo), _) => memo.ids(rows, &self.domain),
            (How::Foreign(foreign), _) => match foreign.range(rows).and_then(IdRange::constant) {
                Some(id) => Ok(Ids::Constant(id)),
                None => foreign.answer(rows).map(Ids::Each),
            },
            (How::Met(values), _) => {
                Ok(Ids::Each(self.domain.meet(&values.physical(rows)?).into()))
            }
        }
    }

    /// Whether [`Self::forget`] ends the meaning of its IDs.
    pub fn forgets(&self) -> bool {
        matches!(self.how, How::Met(_))
    }

    /// Frees the values met row by row. Nobody may hold their IDs any longer.
    pub fn forget(&mut self) {
        if self.forgets() {
            self.domain.forget();
        }
    }

    pub fn memory_bytes(&self) -> usize {
        let memo = if let How::Memo(memo) = &self.how { memo.memory_bytes() } else { 0 };
        memo + self.domain.memory_bytes()
    }
}
