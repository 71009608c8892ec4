//! One whole answer of a watched query, and its differences from another.

use std::collections::HashMap;

use arrow::{
    array::{ArrayRef, RecordBatch, UInt32Array},
    compute::take_record_batch,
    row::{RowConverter, Rows, SortField},
};
use datafusion::{error::Result, execution::memory_pool::MemoryReservation};
use headcount_catalog::Version;

use super::Event;

pub(super) struct Answer {
    /// Counts a subscription's answers.
    serial: u64,
    batch: RecordBatch,
    key: Vec<usize>,
    keys: Encoded,
    rows: Encoded,
    /// From the answer before, which is all that most watchers need.
    step: Option<Difference>,
    memory: MemoryReservation,
}

/// Rows as bytes that are equal where the rows are. `None` for rows of no columns.
struct Encoded(Option<Rows>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Difference {
    /// Rows of the new answer.
    upserts: Vec<u32>,
    /// Rows of the old one.
    deletes: Vec<u32>,
}

impl Encoded {
    fn new(columns: &[ArrayRef]) -> Result<Self> {
        if columns.is_empty() {
            return Ok(Self(None));
        }
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
        Ok(Self(Some(RowConverter::new(fields.collect())?.convert_columns(columns)?)))
    }

    fn get(&self, row: u32) -> &[u8] {
        self.0.as_ref().map_or(&[], |rows| rows.row(row as usize).data())
    }

    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, Rows::size)
    }
}

impl Answer {
    /// `None` if it is the same as `previous`. `memory` already holds the batch.
    pub fn after(
        previous: Option<&Self>,
        batch: RecordBatch,
        key: Vec<usize>,
        memory: MemoryReservation,
    ) -> Result<Option<Self>> {
        let keys = Encoded::new(batch.project(&key)?.columns())?;
        let rows = Encoded::new(batch.columns())?;
        memory.try_grow(keys.bytes() + rows.bytes())?;
        let serial = previous.map_or(0, |previous| previous.serial + 1);
        let mut answer = Self { serial, batch, key, keys, rows, step: None, memory };
        answer.step = previous.and_then(|previous| answer.difference(previous));
        Ok((answer.step != Some(Difference::default())).then_some(answer))
    }

    pub fn bytes(&self) -> usize {
        self.memory.size()
    }

    /// What to tell a watcher that knows `old`, if anything.
    pub fn event(&self, old: Option<&Self>, version: Version) -> Result<Option<Event>> {
        let change = old.and_then(|old| match old.serial + 1 == self.serial {
            true => Some((old, self.step.clone()?)),
            false => Some((old, self.difference(old)?)),
        });
        let key = self.key.clone();
        let Some((old, Difference { upserts, deletes })) = change else {
            let (upserts, deletes) = (self.batch.clone(), self.batch.slice(0, 0));
            let positions = self.places().collect();
            return Ok(Some(Event {
                version,
                is_snapshot: true,
                key,
                upserts,
                positions,
                deletes,
            }));
        };
        if upserts.is_empty() && deletes.is_empty() {
            return Ok(None);
        }
        let deletes = take_record_batch(&old.batch, &UInt32Array::from(deletes))?;
        let positions = upserts.clone();
        let upserts = take_record_batch(&self.batch, &UInt32Array::from(upserts))?;
        Ok(Some(Event { version, is_snapshot: false, key, upserts, positions, deletes }))
    }

    fn places(&self) -> std::ops::Range<u32> {
        0..self.batch.num_rows() as u32
    }

    /// `None` if the two have different columns.
    ///
    /// Rows that are equal in all their columns cannot be told apart. When there are fewer, all are
    /// deleted and the rest given again, which is right for a reader that counts them and for one
    /// that does not.
    fn difference(&self, old: &Self) -> Option<Difference> {
        #[derive(Default)]
        struct Copies {
            old_place: u32,
            old: u32,
            new: u32,
            passed: u32,
        }
        if self.batch.schema_ref() != old.batch.schema_ref() || self.key != old.key {
            return None;
        }
        let mut by_key: HashMap<&[u8], Copies> = HashMap::with_capacity(self.batch.num_rows());
        for place in old.places() {
            let copies = by_key.entry(old.keys.get(place)).or_default();
            (copies.old_place, copies.old) = (place, copies.old + 1);
        }
        self.places().for_each(|place| by_key.entry(self.keys.get(place)).or_default().new += 1);
        let is_deleted = |place: &u32| {
            let copies = &by_key[old.keys.get(*place)];
            copies.new < copies.old
        };
        let deletes = old.places().filter(is_deleted).collect();
        let is_upserted = |place: &u32| {
            let copies = by_key.entry(self.keys.get(*place)).or_default();
            copies.passed += 1;
            copies.new < copies.old
                || copies.passed > copies.old
                || self.rows.get(*place) != old.rows.get(copies.old_place)
        };
        Some(Difference { upserts: self.places().filter(is_upserted).collect(), deletes })
    }
}
