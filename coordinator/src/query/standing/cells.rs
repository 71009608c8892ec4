//! One measure's merged value in every group.

use std::sync::Arc;

use arrow::{
    array::{
        ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array, LargeBinaryArray,
        new_null_array,
    },
    compute::SortOptions,
    datatypes::{DataType, Decimal128Type, Float64Type, Int64Type},
    row::{OwnedRow, RowConverter, SortField},
};
use datafusion::{
    common::exec_datafusion_err,
    error::{DataFusionError, Result},
};
use headcount_scan::MeasureKind;
use headcount_sketch::{GrowingSet, Hll, SketchError};
use itertools::Itertools;
use rayon::prelude::*;

pub(super) enum Cells {
    Counts(Vec<i64>),
    Decimals(Vec<Option<i128>>, DataType),
    Floats(Vec<Option<f64>>),
    /// Encoded so that the best value sorts first and NULL last.
    Extremes {
        values: Vec<OwnedRow>,
        null: OwnedRow,
        converter: RowConverter,
    },
    Sets(Vec<GrowingSet>),
    Sketches(Vec<Hll>, u8),
}

/// How sets are given out.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::query) enum Sets {
    Counted,
    Whole,
}

fn invalid(error: SketchError) -> DataFusionError {
    exec_datafusion_err!("{error}")
}

fn add(left: i128, right: i128) -> Result<i128> {
    left.checked_add(right).ok_or_else(|| exec_datafusion_err!("a sum is too large"))
}

fn serialized(partials: &ArrayRef) -> &LargeBinaryArray {
    partials.as_struct().column(0).as_binary()
}

impl Cells {
    pub fn new(kind: MeasureKind, data_type: &DataType) -> Result<Self> {
        Ok(match kind {
            MeasureKind::Rows | MeasureKind::DistinctCount => Self::Counts(Vec::new()),
            MeasureKind::Sum if data_type.is_floating() => Self::Floats(Vec::new()),
            MeasureKind::Sum => Self::Decimals(Vec::new(), data_type.clone()),
            MeasureKind::Min | MeasureKind::Max => {
                let order = SortOptions::new(kind == MeasureKind::Max, false);
                let field = SortField::new_with_options(data_type.clone(), order);
                let converter = RowConverter::new(vec![field])?;
                let null = converter.convert_columns(&[new_null_array(data_type, 1)])?;
                Self::Extremes { values: Vec::new(), null: null.row(0).owned(), converter }
            }
            MeasureKind::Set => Self::Sets(Vec::new()),
            MeasureKind::Hll(lg_k) => Self::Sketches(Vec::new(), lg_k),
        })
    }

    pub fn grow(&mut self, groups: usize) {
        match self {
            Self::Counts(cells) => cells.resize(groups, 0),
            Self::Decimals(cells, _) => cells.resize(groups, None),
            Self::Floats(cells) => cells.resize(groups, None),
            Self::Extremes { values, null, .. } => values.resize(groups, null.clone()),
            Self::Sets(cells) => cells.resize_with(groups, GrowingSet::default),
            Self::Sketches(cells, lg_k) => cells.resize(groups, Hll::new(*lg_k)),
        }
    }

    /// Merges each partial result into its group. False if that is known to have changed nothing.
    pub fn fold(&mut self, groups: &[usize], partials: &ArrayRef) -> Result<bool> {
        fn given<T>(
            groups: &[usize],
            values: impl IntoIterator<Item = Option<T>>,
        ) -> impl Iterator<Item = (usize, T)> {
            groups.iter().zip(values).filter_map(|(group, value)| Some((*group, value?)))
        }
        match self {
            Self::Counts(cells) => {
                for (group, count) in given(groups, partials.as_primitive::<Int64Type>()) {
                    cells[group] += count;
                }
            }
            Self::Decimals(cells, _) => {
                for (group, sum) in given(groups, partials.as_primitive::<Decimal128Type>()) {
                    cells[group] = Some(add(cells[group].unwrap_or(0), sum)?);
                }
            }
            Self::Floats(cells) => {
                for (group, sum) in given(groups, partials.as_primitive::<Float64Type>()) {
                    *cells[group].get_or_insert(0.0) += sum;
                }
            }
            Self::Extremes { values, converter, .. } => {
                let rows = converter.convert_columns(std::slice::from_ref(partials))?;
                for (&group, row) in groups.iter().zip(&rows) {
                    if row < values[group].row() {
                        values[group] = row.owned();
                    }
                }
            }
            Self::Sets(cells) => {
                let mut grew = false;
                for (group, bytes) in given(groups, serialized(partials)) {
                    let (set, before) = (GrowingSet::from_bytes(bytes), cells[group].len());
                    set.and_then(|set| cells[group].absorb(set)).map_err(invalid)?;
                    grew |= cells[group].len() > before;
                }
                return Ok(grew);
            }
            Self::Sketches(cells, _) => {
                for (group, bytes) in given(groups, serialized(partials)) {
                    cells[group].merge(&Hll::from_bytes(bytes).map_err(invalid)?);
                }
            }
        }
        Ok(true)
    }

    /// The measure of each list of groups taken together. Sets and sketches are bare bytes.
    pub fn combine(&self, lists: &[&[usize]], sets: Sets) -> Result<ArrayRef> {
        fn of<'c, T>(cells: &'c [T], list: &[usize]) -> impl Iterator<Item = &'c T> {
            list.iter().map(|&group| &cells[group])
        }
        let lists = lists.iter();
        Ok(match self {
            Self::Counts(cells) => {
                Arc::new(lists.map(|list| of(cells, list).sum::<i64>()).collect::<Int64Array>())
            }
            Self::Decimals(cells, data_type) => {
                let sum = |list: &&[usize]| {
                    let mut terms = of(cells, list).flatten();
                    terms.try_fold(None, |sum, term| add(sum.unwrap_or(0), *term).map(Some))
                };
                let sums: Decimal128Array = lists.map(sum).try_collect()?;
                Arc::new(sums.with_data_type(data_type.clone()))
            }
            Self::Floats(cells) => {
                let sums = lists.map(|list| of(cells, list).flatten().copied().sum1::<f64>());
                Arc::new(sums.collect::<Float64Array>())
            }
            Self::Extremes { values, null, converter } => {
                let best = lists.map(|list| of(values, list).min().unwrap_or(null).row());
                converter.convert_rows(best)?.remove(0)
            }
            Self::Sets(cells) if sets == Sets::Counted => {
                let count = |list: &&[usize]| match list {
                    [only] => Ok(cells[*only].len() as i64),
                    _ => GrowingSet::union_len(&of(cells, list).collect_vec()).map(|n| n as i64),
                };
                let counts: Result<Vec<_>, _> = match lists.clone().all(|list| list.len() < 2) {
                    true => lists.map(count).collect(),
                    false => lists.as_slice().par_iter().map(count).collect(),
                };
                Arc::new(Int64Array::from(counts.map_err(invalid)?))
            }
            Self::Sets(cells) => {
                let bytes = |list: &&[usize]| match list {
                    [only] => Ok(cells[*only].to_bytes()),
                    _ => GrowingSet::union(&of(cells, list).collect_vec()).map(|it| it.to_bytes()),
                };
                let sets = lists.map(|list| bytes(list).map(Some).map_err(invalid));
                Arc::new(sets.collect::<Result<LargeBinaryArray>>()?)
            }
            Self::Sketches(cells, lg_k) => {
                let bytes = lists.map(|list| {
                    let mut all = Hll::new(*lg_k);
                    of(cells, list).for_each(|sketch| all.merge(sketch));
                    Some(all.to_bytes())
                });
                Arc::new(bytes.collect::<LargeBinaryArray>())
            }
        })
    }

    pub fn memory_bytes(&self, group: usize) -> usize {
        match self {
            Self::Counts(_) | Self::Decimals(..) | Self::Floats(_) => size_of::<Option<i128>>(),
            Self::Extremes { values, .. } => size_of::<OwnedRow>() + values[group].as_ref().len(),
            Self::Sets(cells) => size_of::<GrowingSet>() + cells[group].heap_bytes(),
            Self::Sketches(cells, _) => cells[group].memory_bytes(),
        }
    }
}
