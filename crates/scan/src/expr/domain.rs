//! What a column's IDs mean.

use std::{cell::RefCell, sync::Arc};

use arrow::{array::ArrayRef, datatypes::DataType};
use headcount_segment::{ColumnId, Physical, Scale, Value, ValueSet};

use crate::{Result, buffer::Buffer, context::Context, rows::Ids};

/// Cuts a range of integers into cells of equal size, numbered from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub origin: i64,
    pub step: u64,
    cells: u32,
}

impl Grid {
    /// One cell, whose value is a true boolean.
    pub const TRUE: Self = Self { origin: 1, step: 1, cells: 1 };

    /// Cells that start on multiples of `step`, unless there would be too many to number.
    pub fn covering((least, greatest): (i64, i64), step: i64) -> Option<Self> {
        let origin = least.checked_sub(least.checked_rem_euclid(step)?)?;
        let step = step.unsigned_abs();
        let cells = u32::try_from(greatest.abs_diff(origin) / step).ok()?.checked_add(2)? - 1;
        Some(Self { origin, step, cells })
    }

    pub fn cells_of(self, values: &Physical) -> Ids {
        let (mut start, mut cell) = (self.origin, 1);
        // Neighbours are mostly in one cell, which saves a division.
        let cell_of = |value: Option<Value>| {
            let Some(Value::Int(value)) = value else { return 0 };
            if value.wrapping_sub(start) as u64 >= self.step {
                cell = self.cell(value);
                start = self.origin.wrapping_add((u64::from(cell - 1) * self.step) as i64);
            }
            cell
        };
        Ids::Each(Buffer::of(values.iter().map(cell_of)))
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
    /// Codes of a dictionary, with the last of them. The key's are those of the shard being scanned.
    Codes(ColumnId, Option<u32>),
    Cells(Grid),
    /// The values of a column of a dimension.
    Listed(Arc<ValueSet>),
    /// Values numbered as the scan meets them.
    Met(RefCell<ValueSet>),
}

impl<'a> Domain<'a> {
    pub fn codes(context: &'a Context<'a>, data_type: &DataType, column: ColumnId) -> Self {
        let last_code = (column != context.table.key()).then(|| context.table.last_code(column, 0));
        Self { context, data_type: data_type.clone(), meaning: Meaning::Codes(column, last_code) }
    }

    pub fn cells(context: &'a Context<'a>, data_type: &DataType, grid: Grid) -> Self {
        Self { context, data_type: data_type.clone(), meaning: Meaning::Cells(grid) }
    }

    pub fn listed(context: &'a Context<'a>, data_type: &DataType, values: Arc<ValueSet>) -> Self {
        Self { context, data_type: data_type.clone(), meaning: Meaning::Listed(values) }
    }

    pub fn met(context: &'a Context<'a>, data_type: &DataType) -> Self {
        let values = RefCell::new(ValueSet::new(Physical::is_integer(data_type)));
        Self { context, data_type: data_type.clone(), meaning: Meaning::Met(values) }
    }

    pub fn dictionary(&self) -> Option<ColumnId> {
        match self.meaning {
            Meaning::Codes(column, _) => Some(column),
            _ => None,
        }
    }

    /// Whether an ID means another value in each shard.
    pub fn is_key(&self) -> bool {
        matches!(self.meaning, Meaning::Codes(_, None))
    }

    /// The value of ID 1, if the IDs stand for consecutive integers.
    pub fn first_integer(&self) -> Option<i64> {
        match self.meaning {
            Meaning::Cells(Grid { origin, step: 1, .. }) => Some(origin),
            _ => None,
        }
    }

    /// Numbers that are the same for two domains only if their IDs mean the same.
    pub fn identity(&self) -> Option<Vec<u64>> {
        let (table, bound) = (self.context.table, self.bound() as u64);
        match self.meaning {
            Meaning::Codes(column, _) => {
                let shard = if self.is_key() { self.shard() } else { 0 };
                let (name, retired) =
                    (table.dictionary_name(column), table.retirements(column, shard));
                Some(vec![name.table, column.0.into(), shard.into(), retired, bound])
            }
            Meaning::Cells(grid) => Some(vec![grid.origin as u64, grid.step, bound]),
            Meaning::Listed(_) | Meaning::Met(_) => None,
        }
    }

    pub fn grows(&self) -> bool {
        matches!(self.meaning, Meaning::Met(_))
    }

    /// Every ID so far is below this.
    pub fn bound(&self) -> usize {
        1 + match &self.meaning {
            Meaning::Codes(_, Some(last_code)) => *last_code as usize,
            Meaning::Codes(key, None) => self.context.table.last_code(*key, self.shard()) as usize,
            Meaning::Cells(grid) => grid.cells as usize,
            Meaning::Listed(values) => values.len(),
            Meaning::Met(values) => values.borrow().len(),
        }
    }

    pub fn physical(&self, ids: &[u32]) -> Result<Physical> {
        Ok(match &self.meaning {
            Meaning::Codes(column, _) => self.context.table.decode(*column, self.shard(), ids)?,
            Meaning::Cells(grid) => {
                Physical::Ints(Scale { minimum: grid.origin, step: grid.step }.values(ids))
            }
            Meaning::Listed(set) => values_of(set, ids),
            Meaning::Met(set) => values_of(&set.borrow(), ids),
        })
    }

    pub fn array(&self, ids: &[u32]) -> Result<ArrayRef> {
        Ok(self.physical(ids)?.to_array(&self.data_type)?)
    }

    /// The IDs of `values`, in a domain of values met.
    pub fn meet(&self, values: &Physical) -> Vec<u32> {
        let Meaning::Met(set) = &self.meaning else { unreachable!("only `met` domains grow") };
        set.borrow_mut().insert_all(values.iter())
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

fn values_of(set: &ValueSet, ids: &[u32]) -> Physical {
    let value = |id: &u32| Some(set.values().get(id.checked_sub(1)? as usize));
    Physical::collect(set.values().holds_integers(), ids.iter().map(value))
}
