//! From a job to batches in the plan's schema.

use std::{collections::BTreeMap, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, BooleanArray, RecordBatch, UInt32Array, new_null_array},
    compute::{concat_batches, filter_record_batch, take},
    datatypes::{Field, Schema},
    error::ArrowError,
    util::display::array_value_to_string,
};
use itertools::Itertools;

use crate::{
    error::{BadRow, InputError, Position, Result},
    file::{File, Job},
    names::fold,
    parallel::Emit,
    parquet::{ParquetFile, Spelled, adapt},
    plan::Plan,
    survey::Survey,
    text::{Aside, Block, Grid, TextFile},
    value::{Cell, Reading},
};

/// A block's rows are handed on early if they outgrow this, as sparse JSON can.
const BATCH_BYTES: usize = 16 << 20;

/// Some of a job's results.
pub struct Piece {
    pub file: usize,
    pub batch: RecordBatch,
    pub bad_rows: Vec<BadRow>,
    /// Lines that are not data, and what each is.
    pub skipped: Vec<(u64, &'static str)>,
    /// How many of the file's bytes this accounts for.
    pub bytes: u64,
    /// A part of the file's digest.
    pub hash: Option<u128>,
    pub ends_file: bool,
}

pub struct Assembler<'a> {
    pub plan: &'a Plan,
    pub table: &'a str,
    pub index: usize,
    pub file: &'a File,
    pub survey: &'a Survey,
    /// The plan was made from every row of the input.
    pub is_certain: bool,
    pub keep_going: bool,
}

/// Rows on their way to a batch.
struct Draft {
    rows: usize,
    arrays: Vec<Option<ArrayRef>>,
    /// For each row that does not fit, the first column that it fails in, and why.
    misfits: BTreeMap<usize, (usize, String)>,
}

impl Assembler<'_> {
    pub fn run(&self, job: Job, emit: Emit<Piece>) -> Result<()> {
        match job {
            Job::Block(text, block) => self.block(text, &block, emit),
            Job::RowGroup(parquet, group) => self.row_group(parquet, group, emit),
        }
    }

    fn block(&self, text: &TextFile, block: &Block, emit: Emit<Piece>) -> Result<()> {
        let (mut piece, mut batches, mut size) = (self.piece(), Vec::new(), 0);
        let mut positions = Vec::new();
        text.parse(self.file.name(), block, self.width(), |grid| {
            positions.extend(grid.names[positions.len()..].iter().map(|name| self.position(name)));
            let batch = self.grid(grid, &positions, &mut piece)?;
            for array in batch.columns() {
                size += array.to_data().get_slice_memory_size()?;
            }
            batches.push(batch);
            if size > BATCH_BYTES || piece.bad_rows.len() + piece.skipped.len() > 1 << 14 {
                piece.batch = concat_batches(&self.plan.schema, &std::mem::take(&mut batches))?;
                size = 0;
                emit(std::mem::replace(&mut piece, self.piece()))?;
            }
            Ok(())
        })?;
        let batch = concat_batches(&self.plan.schema, &batches)?;
        let (bytes, hash) = (block.consumed, block.file_hash);
        emit(Piece { batch, bytes, hash, ends_file: hash.is_some(), ..piece })
    }

    fn grid(
        &self,
        grid: &Grid,
        positions: &[Option<(usize, &Reading)>],
        piece: &mut Piece,
    ) -> Result<RecordBatch> {
        let mut draft = self.draft(grid.rows.len());
        for (column, position) in positions.iter().enumerate() {
            match position {
                Some((position, reading)) => {
                    let converted = reading.convert(grid.cells(column));
                    self.put(&mut draft, (*position, reading), converted, |row| {
                        grid.cell_at(column, row)
                    })?;
                }
                None if self.is_certain || self.is_empty_parent(grid, column) => {}
                None => return Err(InputError::SampleMisled),
            }
        }
        for aside in &grid.asides {
            piece.bad_rows.extend(aside.bad_row(self.file.name()));
            if let Aside::Skipped { line, what } = aside {
                piece.skipped.push((*line, what));
            }
        }
        let locate = |row: usize| {
            let row = &grid.rows[row];
            (Position::Line(row.line), grid.text[row.range.clone()].to_owned())
        };
        self.finish(draft, locate, &mut piece.bad_rows)
    }

    /// Whether a column that the plan lacks is only the `null` of a nested object.
    fn is_empty_parent(&self, grid: &Grid, column: usize) -> bool {
        let prefix = fold(&grid.names[column]) + ".";
        grid.cells(column).all(|cell| cell == Cell::NULL)
            && self.plan.positions.keys().any(|name| name.starts_with(&prefix))
    }

    fn row_group(&self, parquet: &ParquetFile, group: usize, emit: Emit<Piece>) -> Result<()> {
        let (source, columns) = (&self.file.source, &parquet.columns);
        if columns.is_empty() {
            return Ok(());
        }
        let chunks = parquet.fetch(source, group, columns)?;
        let (mut bytes, mut hash) = (chunks.size(), Some(chunks.hash()));
        let mut before = parquet.rows_before(group);
        let (group_end, file_end) =
            (parquet.rows_before(group + 1), parquet.rows_before(parquet.row_groups()));
        for arrays in parquet.decode(source, (group, chunks), columns, self.width())? {
            let arrays = arrays?;
            let rows = arrays[0].len();
            let mut draft = self.draft(rows);
            for (column, array) in columns.iter().zip(&arrays) {
                let Some(place) = self.position(&column.name) else { continue };
                let failed =
                    |error: ArrowError| source.error(format!("column {}: {error}", column.name));
                if let Some(adapted) = adapt(array, place.1).map_err(failed)? {
                    draft.arrays[place.0] = Some(adapted);
                } else {
                    let spelled = Spelled::new(array).map_err(failed)?;
                    self.put(&mut draft, place, place.1.convert(spelled.cells()), |row| {
                        spelled.cell(row)
                    })?;
                }
            }
            let locate = |row: usize| {
                let values = arrays
                    .iter()
                    .map(|array| array_value_to_string(array, row).unwrap_or_default());
                let names = columns.iter().map(|column| column.name.clone());
                let object: serde_json::Value = names.zip(values).collect();
                (Position::Row(before + row as u64 + 1), object.to_string())
            };
            let mut piece = self.piece();
            piece.batch = self.finish(draft, locate, &mut piece.bad_rows)?;
            before += rows as u64;
            emit(Piece {
                bytes: std::mem::take(&mut bytes),
                hash: hash.take(),
                ends_file: before == file_end,
                ..piece
            })?;
        }
        if before != group_end {
            return Err(source.error("the Parquet file has fewer rows than its footer says"));
        }
        if hash.is_some() { emit(Piece { hash, ..self.piece() }) } else { Ok(()) }
    }

    fn width(&self) -> usize {
        self.plan.schema.fields().len()
    }

    fn piece(&self) -> Piece {
        let batch = RecordBatch::new_empty(self.plan.schema.clone());
        let (bad_rows, skipped, bytes, hash, ends_file) = Default::default();
        Piece { file: self.index, batch, bad_rows, skipped, bytes, hash, ends_file }
    }

    fn draft(&self, rows: usize) -> Draft {
        Draft { rows, arrays: vec![None; self.width()], misfits: BTreeMap::new() }
    }

    /// Where the plan puts a column of the file's own, and how it is read.
    fn position(&self, name: &str) -> Option<(usize, &Reading)> {
        let folded = fold(name);
        self.survey.get(&folded).filter(|column| column.constant.is_none())?;
        self.place(&folded)
    }

    fn place(&self, folded: &str) -> Option<(usize, &Reading)> {
        let position = *self.plan.positions.get(folded)?;
        Some((position, self.plan.readings[self.index][position].as_ref()?))
    }

    fn put<'c>(
        &self,
        draft: &mut Draft,
        (position, reading): (usize, &Reading),
        (array, misfits): (ArrayRef, Vec<usize>),
        cell: impl Fn(usize) -> Cell<'c>,
    ) -> Result<()> {
        if !misfits.is_empty() && !self.is_certain {
            return Err(InputError::SampleMisled);
        }
        let name = self.plan.schema.field(position).name();
        for row in misfits.into_iter().take(if self.keep_going { usize::MAX } else { 1 }) {
            draft
                .misfits
                .entry(row)
                .or_insert_with(|| (position, reading.explain(cell(row), self.table, name)));
        }
        draft.arrays[position] = Some(array);
        Ok(())
    }

    /// Adds the columns that folders give, and takes out the rows that do not fit.
    fn finish(
        &self,
        mut draft: Draft,
        locate: impl Fn(usize) -> (Position, String),
        bad_rows: &mut Vec<BadRow>,
    ) -> Result<RecordBatch> {
        let rows = draft.rows;
        for column in &self.survey.columns {
            let Some(cell) = column.constant.as_deref().map(Cell::bare) else { continue };
            let Some(place) = self.place(&fold(&column.name)) else { continue };
            let (value, misfit) = place.1.convert(std::iter::once(cell));
            let array = take(&value, &UInt32Array::from_value(0, rows), None)?;
            let misfits = if misfit.is_empty() { Vec::new() } else { (0..rows).collect() };
            self.put(&mut draft, place, (array, misfits), |_| cell)?;
        }
        let schema = &self.plan.schema;
        let kept = (!draft.misfits.is_empty()).then(|| {
            (0..rows).map(|row| Some(!draft.misfits.contains_key(&row))).collect::<BooleanArray>()
        });
        for (row, (position, problem)) in draft.misfits {
            let (file, column) =
                (self.file.name().into(), Some(schema.field(position).name().clone()));
            let (position, text) = locate(row);
            bad_rows.push(BadRow { file, position, column, problem, text });
        }
        bad_rows.sort_by_key(|bad| bad.position);
        if !self.keep_going && !bad_rows.is_empty() {
            return Err(InputError::BadRow(bad_rows.swap_remove(0).into()));
        }

        let arrays = draft.arrays.into_iter().zip(schema.fields());
        let arrays = arrays
            .map(|(array, field)| array.unwrap_or_else(|| new_null_array(field.data_type(), rows)))
            .collect_vec();
        // Text may be a dictionary.
        let fields = schema.fields().iter().zip(&arrays).map(|(field, array)| {
            match field.data_type() == array.data_type() {
                true => field.clone(),
                false => Arc::new(Field::new(field.name(), array.data_type().clone(), true)),
            }
        });
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields.collect_vec())), arrays)?;
        Ok(kept.map_or(Ok(batch.clone()), |kept| filter_record_batch(&batch, &kept))?)
    }
}
