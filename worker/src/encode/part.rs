//! The rows of one part of a load, held in order of shard until their codes are known.

use arrow::array::{ArrayRef, UInt32Array};
use headcount_catalog::{Column, Table};
use headcount_segment::{ColumnId, ColumnRows, Physical, Storage, order_by};

use super::candidates::Candidates;
use crate::{
    calendar::Calendar,
    cores::Job,
    error::{Result, WorkerError},
    segments::{Encoded, ShardRows, pick},
};

pub(super) struct Part {
    columns: Vec<PartColumn>,
    /// The key's place in `columns`.
    key: usize,
    shards: usize,
    /// For each batch, where each shard's rows start, and then where the last one's end.
    batches: Vec<Vec<u32>>,
    calendar: Option<Calendar>,
    /// Rows with a NULL key go to each shard in turn, in runs.
    null_keys: usize,
}

struct PartColumn {
    id: ColumnId,
    /// `None` for a plain column.
    candidates: Option<Candidates>,
    /// For each batch, the values or the candidates' numbers.
    batches: Vec<ColumnRows>,
}

const NULL_KEY_RUN: usize = 16;

impl Part {
    /// `columns` must include the key. Those with no storage must be all NULL.
    pub fn new(table: &Table, columns: &[&Column]) -> Result<Self> {
        let key = columns.iter().position(|column| column.id == table.key);
        let column = |column: &&Column| PartColumn {
            id: column.id,
            candidates: (column.storage != Some(Storage::Plain))
                .then(|| Candidates::new(table, column)),
            batches: Vec::new(),
        };
        Ok(Self {
            key: key.ok_or(WorkerError::Protocol("the rows have no key"))?,
            columns: columns.iter().map(column).collect(),
            shards: table.shards.len(),
            batches: Vec::new(),
            calendar: Calendar::of(table),
            // Small loads must not all start at the same shard.
            null_keys: table.segments().count() * NULL_KEY_RUN,
        })
    }

    /// Takes one array for each column, of that column's type or a dictionary of it.
    pub fn add(&mut self, table: &Table, arrays: &[ArrayRef], job: &Job) -> Result<()> {
        let core = job.core();
        let candidates = self.columns[self.key].candidates.as_mut();
        let candidates = candidates.ok_or(WorkerError::Protocol("the key has no dictionary"))?;
        let keys = candidates.add(&arrays[self.key], &[])?;
        let shard = |&key: &u32| {
            self.null_keys += usize::from(key == 0);
            match key {
                0 => (self.null_keys / NULL_KEY_RUN % self.shards) as u32,
                _ => candidates.part_of[key as usize].into(),
            }
        };
        let shards: Vec<u32> = keys.iter().map(shard).collect();
        let (order, starts) = order_by(&shards, 0, self.shards);
        self.batches.push(starts);
        if let (Some(calendar), Some(time)) =
            (&mut self.calendar, self.columns.iter().position(|c| Some(c.id) == table.time))
            && let Physical::Ints(times) = Physical::of(&arrays[time])?
        {
            calendar.count(&times);
        }
        drop(core);

        let (order, keys) = (UInt32Array::from(order), ColumnRows::Codes(keys));
        job.map(self.columns.iter_mut().zip(arrays), |(column, array)| {
            let rows = match &mut column.candidates {
                _ if column.id == table.key => &keys,
                Some(candidates) => &ColumnRows::Codes(candidates.add(array, &shards)?),
                None => &ColumnRows::Plain(Physical::of(array)?),
            };
            pick(rows, &order).map(|rows| column.batches.push(rows))
        })?;
        Ok(())
    }

    pub fn dictionaries(&mut self) -> impl Iterator<Item = &mut Candidates> {
        self.columns.iter_mut().filter_map(|column| column.candidates.as_mut())
    }

    /// Every candidate must have its code by now.
    pub fn encode(mut self, table: &Table, job: &Job) -> Result<Vec<Encoded>> {
        job.map(&mut self.columns, |column| {
            let Some(candidates) = column.candidates.take() else { return Ok(()) };
            for batch in &mut column.batches {
                let ColumnRows::Codes(numbers) = batch else { continue };
                numbers.iter_mut().for_each(|number| *number = candidates.codes[*number as usize]);
            }
            Ok::<_, WorkerError>(())
        })?;
        let has_rows =
            |&shard: &usize| self.batches.iter().any(|starts| starts[shard] < starts[shard + 1]);
        // A copy of a table comes a few shards at a time.
        let shards: Vec<_> = (0..self.shards).filter(has_rows).collect();
        let cuts =
            self.calendar.as_ref().map(|calendar| calendar.cuts(shards.len())).unwrap_or_default();
        job.map(shards, |shard| self.shard_rows(shard)?.encode(table, &cuts))
    }

    fn shard_rows(&self, shard: usize) -> Result<ShardRows> {
        let mut rows = ShardRows { shard: shard as u32, keys: Vec::new(), others: Vec::new() };
        for (index, column) in self.columns.iter().enumerate() {
            let (mut codes, mut arrays) = (Vec::new(), Vec::new());
            for (batch, starts) in column.batches.iter().zip(&self.batches) {
                let (start, end) = (starts[shard] as usize, starts[shard + 1] as usize);
                match batch {
                    ColumnRows::Codes(all) => codes.push(&all[start..end]),
                    ColumnRows::Plain(all) => arrays.push(all.as_array().slice(start, end - start)),
                }
            }
            match arrays.is_empty() {
                true if index == self.key => rows.keys = codes.concat(),
                true => rows.others.push((column.id, ColumnRows::Codes(codes.concat()))),
                false => rows.others.push((column.id, ColumnRows::Plain(Physical::join(&arrays)?))),
            }
        }
        Ok(rows)
    }
}
