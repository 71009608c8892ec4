//! A few thousand rows of fields, by column: few enough to stay in the cache while they are read.

use std::ops::Range;

use crate::{
    error::{BadRow, Position},
    value::{Cell, Form},
};

const MAX_ROWS: usize = 2048;
const MAX_CELLS: usize = 1 << 18;

/// Where a field's text is. Positions past the block's text are in [`Grid::unescaped`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    start: u32,
    end: u32,
    pub form: Form,
}

impl Span {
    #[inline]
    pub fn new(range: Range<usize>, form: Form) -> Self {
        Self { start: range.start as u32, end: range.end as u32, form }
    }
}

pub struct Row {
    pub line: u64,
    pub range: Range<usize>,
}

/// A line that gives no row.
#[derive(Debug, PartialEq)]
pub enum Aside<'a> {
    /// It is not data, such as a repeated header.
    Skipped {
        line: u64,
        what: &'static str,
    },
    Bad {
        line: u64,
        problem: String,
        text: &'a str,
    },
}

impl Aside<'_> {
    pub fn bad_row(&self, file: &str) -> Option<BadRow> {
        let Self::Bad { line, problem, text } = self else { return None };
        let (position, problem) = (Position::Line(*line), problem.clone());
        Some(BadRow { file: file.into(), position, column: None, problem, text: (*text).into() })
    }
}

pub struct Grid<'a> {
    pub text: &'a str,
    /// The text of fields that had escapes.
    pub unescaped: String,
    pub names: Vec<String>,
    /// One for each name. One that is shorter than `rows` ends in NULLs.
    pub columns: Vec<Vec<Span>>,
    pub rows: Vec<Row>,
    pub asides: Vec<Aside<'a>>,
    /// The number of columns that the rows will be given, if more than the file has.
    pub output_width: usize,
}

impl<'a> Grid<'a> {
    pub fn new(text: &'a str, names: Vec<String>) -> Self {
        let columns = vec![Vec::new(); names.len()];
        let (unescaped, rows, asides) = Default::default();
        Self { text, unescaped, names, columns, rows, asides, output_width: 0 }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        let rows = self.rows.len() + self.asides.len();
        rows >= MAX_ROWS || rows * self.columns.len().max(self.output_width) >= MAX_CELLS
    }

    /// Ends the row whose fields have been added to `columns`.
    #[inline]
    pub fn add_row(&mut self, line: u64, range: Range<usize>) {
        self.rows.push(Row { line, range });
    }

    pub fn clear(&mut self) {
        self.columns.iter_mut().for_each(Vec::clear);
        self.unescaped.clear();
        self.rows.clear();
        self.asides.clear();
    }

    /// The span of what has been added to `unescaped` since it was `start` bytes long.
    pub fn unescaped_since(&self, start: usize, form: Form) -> Span {
        let base = self.text.len() + 1;
        Span::new(base + start..base + self.unescaped.len(), form)
    }

    #[inline(always)]
    pub fn cell(&self, span: Span) -> Cell<'_> {
        let (start, end) = (span.start as usize, span.end as usize);
        let text = match start.checked_sub(self.text.len() + 1) {
            None => &self.text[start..end],
            Some(offset) => &self.unescaped[offset..offset + end - start],
        };
        Cell { text, form: span.form }
    }

    #[inline(always)]
    pub fn cell_at(&self, column: usize, row: usize) -> Cell<'_> {
        self.columns[column].get(row).map_or(Cell::NULL, |&span| self.cell(span))
    }

    pub fn cells(&self, column: usize) -> impl ExactSizeIterator<Item = Cell<'_>> {
        (0..self.rows.len()).map(move |row| self.cell_at(column, row))
    }
}
