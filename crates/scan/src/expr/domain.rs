//! What a column's IDs mean.

use std::cell::RefCell;

use arrow::{array::ArrayRef, datatypes::DataType};
use headcount_segment::{ColumnId, Physical, Scale, ValueSet};

use crate::{Result, context::Context};

/// Cuts a range of integers into cells of equal size, numbered from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub origin: i64,
    pub step: u64,
    cells: u32,
}

impl Grid {
    /// Cells that start on multiples of `step`, unless there would be too many to number.
    pub fn covering((least, greatest): (i64, i64), step: i64) -> Option<Self> {
        let origin = least.checked_sub(least.checked_rem_euclid(step)?)?;
        let step = step.unsigned_abs();
        let cells = u32::try_from(greatest.abs_diff(origin) / step).ok()?.checked_add(2)? - 1;
        Some(Self { origin, step, cells })
    }

    #[inline(always)]
    pub fn cell(self, value: i64) -> u32 {
        (value.abs_diff(self.origin) / self.step) as u32 + 1
    }
}

pub(crate) struct Domain<'a> {
    context: &'a Context<'a>,
    pub data_type: DataType,
    meaning: Meaning,
}

enum Meaning {
    /// Codes of a dictionary. The key's are those of the shard being scanned.
    Codes(ColumnId),
    Cells(Grid),
    /// Values numbered as the scan meets them.
    Met(RefCell<ValueSet>),
}

impl<'a> Domain<'a> {
    pub fn codes(context: &'a Context<'a>, data_type: &DataType, column: ColumnId) -> Self {
        Self { context, data_type: data_type.clone(), meaning: Meaning::Codes(column) }
    }

    pub fn cells(context: &'a Context<'a>, data_type: &DataType, grid: Grid) -> Self {
        Self { context, data_type: data_type.clone(), meaning: Meaning::Cells(grid) }
    }

    pub fn met(context: &'a Context<'a>, data_type: &DataType) -> Self {
        let values = RefCell::new(ValueSet::new(Physical::is_integer(data_type)));
        Self { context, data_type: data_type.clone(), meaning: Meaning::Met(values) }
    }

    pub fn dictionary(&self) -> Option<ColumnId> {
        match self.meaning {
            Meaning::Codes(column) => Some(column),
            _ => None,
        }
    }

    /// Whether an ID means another value in each shard.
    pub fn is_key(&self) -> bool {
        self.dictionary() == Some(self.context.table.key())
    }

    pub fn grows(&self) -> bool {
        matches!(self.meaning, Meaning::Met(_))
    }

    /// Every ID so far is below this.
    pub fn bound(&self) -> usize {
        1 + match &self.meaning {
            Meaning::Codes(column) => self.context.table.last_code(*column, self.shard()) as usize,
            Meaning::Cells(grid) => grid.cells as usize,
            Meaning::Met(values) => values.borrow().len(),
        }
    }

    pub fn physical(&self, ids: &[u32]) -> Result<Physical> {
        Ok(match &self.meaning {
            Meaning::Codes(column) => self.context.table.decode(*column, self.shard(), ids)?,
            Meaning::Cells(grid) => {
                Physical::Ints(Scale { minimum: grid.origin, step: grid.step }.values(ids))
            }
            Meaning::Met(set) => {
                let set = set.borrow();
                let value = |id: &u32| Some(set.values().get(id.checked_sub(1)? as usize));
                Physical::collect(set.values().holds_integers(), ids.iter().map(value))
            }
        })
    }

    pub fn array(&self, ids: &[u32]) -> Result<ArrayRef> {
        Ok(self.physical(ids)?.to_array(&self.data_type)?)
    }

    /// The IDs of `values`, in a domain of values met.
    pub fn meet(&self, values: &Physical) -> Vec<u32> {
        let Meaning::Met(set) = &self.meaning else { unreachable!("only `met` domains grow") };
        let mut set = set.borrow_mut();
        values.iter().map(|value| value.map_or(0, |value| set.insert(value) + 1)).collect()
    }

    /// Forgets the values met, whose IDs nobody may hold any longer.
    pub fn forget(&self) {
        if let Meaning::Met(set) = &self.meaning {
            set.replace(ValueSet::new(Physical::is_integer(&self.data_type)));
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match &self.meaning {
            Meaning::Met(set) => set.borrow().memory_bytes(),
            _ => 0,
        }
    }

    pub fn shard(&self) -> u32 {
        self.context.window.get().shard
    }
}
