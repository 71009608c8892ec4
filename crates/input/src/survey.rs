//! Gathers the evidence of each column of each file, from its first rows or from all of them.

use std::collections::HashMap;

use arrow::datatypes::DataType;

use crate::{
    error::{InputError, Result},
    evidence::Evidence,
    file::{File, Format, Job},
    limits::MAX_COLUMNS,
    names::{fold, is_time},
    parquet::{ParquetFile, Spelled},
    text::{Block, TextFile},
    value::{Cell, Spelling},
};

/// Enough of a Parquet column to see how its text or numbers spell times.
const PARQUET_SAMPLE_ROWS: usize = 8192;

#[derive(Clone)]
pub struct Surveyed {
    pub name: String,
    /// The type that the file gives it, if it has types.
    pub stored: Option<DataType>,
    /// The value that a folder's name gives it.
    pub constant: Option<String>,
    pub evidence: Evidence,
}

#[derive(Clone, Default)]
pub struct Survey {
    pub columns: Vec<Surveyed>,
    by_name: HashMap<String, usize>,
    /// Every row that could change the evidence has been seen.
    pub is_complete: bool,
}

impl Survey {
    /// The column whose folded name is `folded`.
    pub fn get(&self, folded: &str) -> Option<&Surveyed> {
        self.by_name.get(folded).map(|&index| &self.columns[index])
    }

    fn column(&mut self, name: &str) -> &mut Surveyed {
        let index = *self.by_name.entry(fold(name)).or_insert(self.columns.len());
        if index == self.columns.len() {
            let evidence = Evidence::default();
            self.columns.push(Surveyed {
                name: name.into(),
                stored: None,
                constant: None,
                evidence,
            });
        }
        &mut self.columns[index]
    }

    /// Takes in the survey of the block that follows.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        for column in later.columns {
            self.column(&column.name).evidence.merge(column.evidence);
        }
        self.is_complete = later.is_complete;
        if self.columns.len() > MAX_COLUMNS { Err(InputError::TooManyColumns) } else { Ok(()) }
    }
}

pub struct Surveyor<'a> {
    pub spelling: &'a Spelling,
    /// The folded name of the time column, if it is known.
    pub time: Option<String>,
    pub keep_going: bool,
}

impl Surveyor<'_> {
    fn could_be_time(&self, name: &str) -> bool {
        is_time(name) || self.time == Some(fold(name))
    }

    /// Surveys about `bytes` from the start of `file`.
    pub fn sample(&self, file: &File, bytes: usize) -> Result<Survey> {
        let mut survey = match (&file.format, file.jobs(bytes).next().transpose()?) {
            (Format::Parquet(parquet), _) => self.parquet(file, parquet)?,
            (_, Some(Job::Block(text, block))) => self.block(file, text, &block)?,
            _ => Survey::default(),
        };
        self.add_folders(file, &mut survey);
        Ok(survey)
    }

    pub fn block(&self, file: &File, text: &TextFile, block: &Block) -> Result<Survey> {
        let mut survey = Survey { is_complete: block.file_hash.is_some(), ..Survey::default() };
        let mut could_be_times = Vec::new();
        text.parse(file.name(), block, 0, |grid| {
            if !self.keep_going
                && let Some(bad) = grid.asides.iter().find_map(|aside| aside.bad_row(file.name()))
            {
                return Err(InputError::BadRow(bad.into()));
            }
            // A grid's names only grow, and differ from each other, so they keep their positions.
            for name in &grid.names[could_be_times.len()..] {
                could_be_times.push(self.could_be_time(&survey.column(name).name));
            }
            for (index, column) in survey.columns.iter_mut().enumerate() {
                let cells = grid.cells(index).zip(grid.rows.iter().map(|row| row.line));
                column.evidence.observe(cells, self.spelling, could_be_times[index]);
            }
            Ok(())
        })?;
        Ok(survey)
    }

    fn parquet(&self, file: &File, parquet: &ParquetFile) -> Result<Survey> {
        let mut survey = Survey { is_complete: true, ..Survey::default() };
        for column in &parquet.columns {
            survey.column(&column.name).stored = Some(column.data_type.clone());
        }
        let mut untyped_times = parquet.columns.clone();
        untyped_times.retain(|column| {
            let data_type = &column.data_type;
            self.could_be_time(&column.name)
                && (data_type.is_numeric() || *data_type == DataType::Utf8)
        });
        if untyped_times.is_empty() || parquet.row_groups() == 0 {
            return Ok(survey);
        }
        let chunks = parquet.fetch(&file.source, 0, &untyped_times)?;
        let first = parquet.decode(&file.source, (0, chunks), &untyped_times, 1)?.next();
        for (column, array) in untyped_times.iter().zip(first.transpose()?.unwrap_or_default()) {
            let spelled = Spelled::new(&array.slice(0, array.len().min(PARQUET_SAMPLE_ROWS)))?;
            survey.column(&column.name).evidence.observe(
                spelled.cells().zip(1..),
                self.spelling,
                true,
            );
        }
        Ok(survey)
    }

    /// A column in the file itself wins over a folder's, and an inner folder over an outer one.
    pub fn add_folders(&self, file: &File, survey: &mut Survey) {
        let own = survey.columns.len();
        for (name, value) in file.source.folder_values.iter().filter(|_| own > 0) {
            if survey.by_name.get(&fold(name)).is_none_or(|&index| index >= own) {
                let column = survey.column(name.trim());
                (column.constant, column.evidence) = (Some(value.clone()), Evidence::default());
                let cells = std::iter::once((Cell::bare(value), 1));
                column.evidence.observe(cells, self.spelling, self.could_be_time(name));
            }
        }
    }
}
