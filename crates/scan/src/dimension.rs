//! The whole right side of a join on something other than the key, ready to be looked up.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use arrow::{array::RecordBatch, datatypes::DataType};
use headcount_segment::{Physical, ValueSet};

use crate::{
    Binder, Host, Plan, Projection, Result, ScanError, TableReader,
    frame::{Frame, Vector},
    relation::Held,
    with_scanner,
};

static DIMENSIONS_READ: AtomicU64 = AtomicU64::new(0);

pub struct Dimension {
    /// Tells it from every other that this process has read.
    pub(crate) serial: u64,
    /// Each column's type and distinct values. The first column is the one that is looked up.
    pub(crate) columns: Vec<(DataType, Arc<ValueSet>)>,
    /// The rows as IDs of those values, by the ID of the first column.
    pub(crate) rows: Held,
}

impl Dimension {
    /// Reads `rows` from every shard. With `distinct`, one row of each first value is enough.
    pub fn read(
        rows: &Projection,
        distinct: bool,
        table: &dyn TableReader,
        binder: &dyn Binder,
        host: &dyn Host,
    ) -> Result<Self> {
        with_scanner(&Plan::Rows(rows.clone()), table, binder, host, |scanner| {
            let types: Vec<_> =
                scanner.schema().fields().iter().map(|f| f.data_type().clone()).collect();
            let mut values: Vec<_> =
                types.iter().map(|t| ValueSet::new(Physical::is_integer(t))).collect();
            let (mut ids, mut seen) = (vec![Vec::new(); types.len()], Vec::new());
            let mut add = |batch: RecordBatch| {
                let columns = values.iter_mut().zip(batch.columns());
                let columns = columns
                    .map(|(values, array)| Ok(values.insert_all(Physical::of(array)?.iter())));
                let columns = columns.collect::<Result<Vec<_>>>()?;
                seen.resize(values[0].len() + 1, false);
                let is_wanted = |&row: &usize| {
                    !(distinct && std::mem::replace(&mut seen[columns[0][row] as usize], true))
                };
                let wanted: Vec<_> = (0..batch.num_rows()).filter(is_wanted).collect();
                for (all, new) in ids.iter_mut().zip(&columns) {
                    all.extend(wanted.iter().map(|&row| new[row]));
                }
                let bytes = values.iter().map(ValueSet::memory_bytes).sum::<usize>()
                    + ids[0].len() * 4 * (ids.len() + 3);
                (bytes <= host.budget())
                    .then_some(())
                    .ok_or(ScanError::OverBudget("one side of a join"))
            };
            (0..table.shard_count()).try_for_each(|shard| scanner.scan(shard, &mut add))?;
            let rows = Held::new(
                Frame { columns: ids.into_iter().map(Vector::Ids).collect() },
                0,
                values[0].len() + 1,
            );
            Ok(Self {
                serial: DIMENSIONS_READ.fetch_add(1, Relaxed),
                columns: types.into_iter().zip(values.into_iter().map(Arc::new)).collect(),
                rows,
            })
        })
    }

    pub fn memory_bytes(&self) -> usize {
        self.rows.memory_bytes()
            + self.columns.iter().map(|(_, values)| values.memory_bytes()).sum::<usize>()
    }
}
