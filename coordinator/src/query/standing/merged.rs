//! A grouping's merged partial results, which more can be folded into.

use std::collections::HashMap;

use arrow::{
    array::{ArrayRef, RecordBatch},
    row::{RowConverter, Rows, SortField},
};
use datafusion::{error::Result, execution::memory_pool::MemoryReservation};

use super::{Shape, cells::Cells};

/// What a group costs in the index, beside two copies of its values.
const GROUP_BYTES: usize = 64;

/// Numbers distinct tuples in the order in which they come.
pub(super) struct Groups {
    /// `None` where there is nothing to group by, and so always one group.
    values: Option<(RowConverter, Rows)>,
    numbers: HashMap<Box<[u8]>, usize>,
}

impl Groups {
    pub fn new(fields: Vec<SortField>) -> Result<Self> {
        let converter = (!fields.is_empty()).then(|| RowConverter::new(fields)).transpose()?;
        let values = converter.map(|converter| {
            let rows = converter.empty_rows(0, 0);
            (converter, rows)
        });
        Ok(Self { values, numbers: HashMap::new() })
    }

    pub fn count(&self) -> usize {
        self.values.as_ref().map_or(1, |(_, rows)| rows.num_rows())
    }

    /// The group of each of `rows` rows.
    pub fn number(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<usize>> {
        let Some((converter, known)) = &mut self.values else { return Ok(vec![0; rows]) };
        let given = converter.convert_columns(columns)?;
        let numbers = given.iter().map(|row| {
            self.numbers.get(row.data()).copied().unwrap_or_else(|| {
                self.numbers.insert(row.data().into(), known.num_rows());
                known.push(row);
                known.num_rows() - 1
            })
        });
        Ok(numbers.collect())
    }

    pub fn arrays(&self, groups: &[usize]) -> Result<Vec<ArrayRef>> {
        let Some((converter, rows)) = &self.values else { return Ok(Vec::new()) };
        Ok(converter.convert_rows(groups.iter().map(|&group| rows.row(group)))?)
    }

    fn memory_bytes(&self) -> usize {
        self.values.as_ref().map_or(0, |(_, rows)| rows.size() * 2 + rows.num_rows() * GROUP_BYTES)
    }
}

pub(super) struct Merged {
    pub groups: Groups,
    pub measures: Vec<Cells>,
    cell_bytes: usize,
    memory: MemoryReservation,
}

impl Merged {
    pub fn new(shape: &Shape, memory: MemoryReservation) -> Result<Self> {
        let (groups, measures) = shape.schema.fields().split_at(shape.grouping.groups.len());
        let groups = groups.iter().map(|field| SortField::new(field.data_type().clone()));
        let measures = shape.grouping.measures.iter().zip(measures);
        let measures = measures.map(|(measure, field)| Cells::new(measure.kind, field.data_type()));
        let (groups, measures) = (Groups::new(groups.collect())?, measures.collect::<Result<_>>()?);
        let mut merged = Self { groups, measures, cell_bytes: 0, memory };
        merged.grow(0);
        Ok(merged)
    }

    /// Takes a batch with the shape's schema. False if that is known to have changed nothing.
    /// After an error it must be thrown away.
    pub fn fold(&mut self, partials: &RecordBatch) -> Result<bool> {
        let (groups, measures) =
            partials.columns().split_at(partials.num_columns() - self.measures.len());
        let known = self.groups.count();
        let groups = self.groups.number(groups, partials.num_rows())?;
        self.grow(known);

        let mut touched = groups.clone();
        touched.sort_unstable();
        touched.dedup();
        let before = self.bytes_of(touched.iter().copied());
        let mut changed = self.groups.count() > known;
        for (cells, partials) in self.measures.iter_mut().zip(measures) {
            changed |= cells.fold(&groups, partials)? && !groups.is_empty();
        }
        self.cell_bytes = self.cell_bytes + self.bytes_of(touched.into_iter()) - before;
        self.memory.try_resize(self.cell_bytes + self.groups.memory_bytes())?;
        Ok(changed)
    }

    /// Makes room for the groups from `known` on.
    fn grow(&mut self, known: usize) {
        let count = self.groups.count();
        self.measures.iter_mut().for_each(|cells| cells.grow(count));
        self.cell_bytes += self.bytes_of(known..count);
    }

    /// What the measures of these groups hold in memory.
    pub fn bytes_of(&self, groups: impl Iterator<Item = usize>) -> usize {
        groups.flat_map(|group| self.measures.iter().map(move |it| it.memory_bytes(group))).sum()
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory.size()
    }
}
