//! One shard's segments, with each column fetched when it is first needed.

use std::{cell::OnceCell, sync::Arc};

use arrow::{array::AsArray, datatypes::DataType};
use headcount_segment::{Column, ColumnLayout, Integers, KeySet, Physical, SegmentLayout};

use crate::{
    Result, ScanError, TableColumn, TableReader,
    expr::Grid,
    rows::{IdRange, Ids, Rows},
    simd,
};

pub(crate) struct StoredShard<'a> {
    table: &'a dyn TableReader,
    pub shard: u32,
    inputs: Arc<[TableColumn]>,
    /// Each segment's place in the shard.
    places: Vec<usize>,
    layouts: Vec<&'a SegmentLayout>,
    /// For each of all the shard's segments, each input's layout.
    column_layouts: Vec<Option<&'a ColumnLayout>>,
    columns: Vec<OnceCell<Vec<Option<Arc<Column>>>>>,
    key_sets: OnceCell<Vec<Option<Arc<KeySet>>>>,
}

impl<'a> StoredShard<'a> {
    /// The segments that `wanted` accepts by their layouts, and how many it refused.
    pub fn open(
        table: &'a dyn TableReader,
        shard: u32,
        inputs: &Arc<[TableColumn]>,
        mut wanted: impl FnMut(Segment) -> bool,
    ) -> (Self, usize) {
        let layouts = table.segments(shard);
        let of_inputs = |layout: &&'a SegmentLayout| {
            let layout = *layout;
            inputs.iter().map(|input| layout.column(input.id))
        };
        let mut this = Self {
            table,
            shard,
            inputs: inputs.clone(),
            places: (0..layouts.len()).collect(),
            column_layouts: layouts.iter().flat_map(of_inputs).collect(),
            layouts,
            columns: vec![OnceCell::new(); inputs.len()],
            key_sets: OnceCell::new(),
        };
        let places = this.segments().filter(|&segment| wanted(segment));
        this.places = places.map(|segment| segment.index).collect();
        let refused = this.layouts.len() - this.places.len();
        this.layouts = this.places.iter().map(|&place| this.layouts[place]).collect();
        (this, refused)
    }

    pub fn segments(&self) -> impl ExactSizeIterator<Item = Segment<'_>> {
        (0..self.layouts.len()).map(|index| Segment { shard: self, index })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Segment<'r> {
    shard: &'r StoredShard<'r>,
    index: usize,
}

impl<'r> Segment<'r> {
    pub fn len(self) -> usize {
        self.shard.layouts[self.index].rows as usize
    }

    /// Its place among the table's segments of its shard.
    pub fn place(self) -> usize {
        self.shard.places[self.index]
    }

    pub fn data_type(self, column: usize) -> &'r DataType {
        &self.shard.inputs[column].data_type
    }

    fn layout(self, column: usize) -> Option<&'r ColumnLayout> {
        self.shard.column_layouts[self.shard.places[self.index] * self.shard.inputs.len() + column]
    }

    pub fn nulls(self, column: usize) -> usize {
        self.layout(column).map_or(self.len(), |layout| layout.nulls as usize)
    }

    /// The least and greatest code or integer.
    pub fn range(self, column: usize) -> Option<(i64, i64)> {
        self.layout(column)?.range
    }

    pub fn id_range(self, column: usize, id: impl Fn(i64) -> u32) -> IdRange {
        let others = self.range(column).map(|(least, greatest)| (id(least), id(greatest)));
        IdRange { nulls: self.nulls(column) > 0, others }
    }

    fn column(self, column: usize) -> Result<Option<&'r Column>> {
        let StoredShard { table, shard, inputs, places, columns, .. } = self.shard;
        let fetched =
            fetch_once(&columns[column], || table.columns(*shard, places, inputs[column].id))?;
        Ok(fetched[self.index].as_deref())
    }

    pub fn key_set(self) -> Result<Option<&'r KeySet>> {
        let StoredShard { table, shard, places, key_sets, .. } = self.shard;
        Ok(fetch_once(key_sets, || table.key_sets(*shard, places))?[self.index].as_deref())
    }

    /// `None` if the column is NULL in every row.
    pub fn integers(self, column: usize) -> Result<Option<&'r Integers>> {
        match self.column(column)? {
            Some(Column::Bytes(_)) => Err(ScanError::InvalidPlan("a column holds no integers")),
            Some(Column::Integers(integers)) => Ok(Some(integers)),
            None => Ok(None),
        }
    }

    /// The number of rows whose key code is below `code`.
    pub fn rows_below(self, code: u32) -> Result<usize> {
        Ok(match self.range(0) {
            Some((least, _)) if i64::from(code) <= least => self.nulls(0),
            Some((_, greatest)) if i64::from(code) <= greatest => {
                self.integers(0)?.map_or(0, |keys| keys.numbers.count_below(code))
            }
            _ => self.len(),
        })
    }

    pub fn codes(self, column: usize, rows: &Rows) -> Result<Ids> {
        if let Some(code) = self.id_range(column, |code| code as u32).constant() {
            return Ok(Ids::Constant(code));
        }
        let codes = self.integers(column)?;
        Ok(codes.map_or(Ids::Constant(0), |codes| Ids::Each(rows.unpack(&codes.numbers))))
    }

    pub fn values(self, column: usize, rows: &Rows) -> Result<Physical> {
        Ok(match self.column(column)? {
            Some(Column::Integers(integers)) => Physical::Ints(integers.values(|n| rows.unpack(n))),
            Some(Column::Bytes(bytes)) => {
                Physical::Bytes(rows.pick_array(bytes)?.as_binary().clone())
            }
            None => {
                let integers = Physical::is_integer(self.data_type(column));
                Physical::collect(integers, std::iter::repeat_n(None, rows.len()))
            }
        })
    }

    /// The cell of `grid` in which each row's integer lies.
    pub fn cells(self, column: usize, grid: Grid, rows: &Rows) -> Result<Ids> {
        if let Some(cell) = self.id_range(column, |value| grid.cell(value)).constant() {
            return Ok(Ids::Constant(cell));
        }
        let (Some(integers), Some((least, greatest))) =
            (self.integers(column)?, self.range(column))
        else {
            return Ok(Ids::Constant(0));
        };
        let (step, first) = (integers.scale.step, grid.cell(least));
        let reach = greatest.abs_diff(least).saturating_add(grid.step);
        if !integers.is_narrow() || reach >= simd::EXACT_NUMERATORS {
            return Ok(grid.cells_of(&self.values(column, rows)?));
        }
        let mut numbers = rows.unpack(&integers.numbers);
        if grid.step == 1 {
            simd::rescale(&mut numbers, step as u32, first.wrapping_sub(step as u32));
        } else {
            simd::divide(
                &mut numbers,
                step,
                least.abs_diff(grid.origin) % grid.step,
                grid.step,
                first,
            );
        }
        Ok(Ids::Each(numbers))
    }
}

fn fetch_once<T>(cell: &OnceCell<T>, fetch: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(fetched) => Ok(fetched),
        None => fetch().map(|fetched| cell.get_or_init(|| fetched)),
    }
}
