//! From the records of one block to rows.

use itertools::Itertools;

use super::{
    Layout,
    clutter::{adds_up, is_ruler, is_sign_off, is_total_word, is_unlike_data, totals_label},
    records::{Record, Records},
};
use crate::{
    error::{FlawAt, excerpt},
    text::{Aside, Block, Grid},
};

pub struct Rows<'a> {
    layout: &'a Layout,
    block: &'a Block,
    records: Records,
    record: Record,
    /// The number of fields in an ordinary row, if every field is a column.
    usual_width: Option<usize>,
}

enum Verdict {
    Data,
    Blank,
    Clutter(&'static str),
    Bad(String),
}

impl<'a> Rows<'a> {
    pub fn new(layout: &'a Layout, block: &'a Block) -> Self {
        let records = Records::new(layout.dialect, 0, block.line);
        let usual_width = Some(layout.width()).filter(|&width| width == layout.fields.len());
        Self { layout, block, records, record: Record::default(), usual_width }
    }

    /// Adds rows until `grid` is full, and says whether there may be more.
    pub fn fill(&mut self, grid: &mut Grid) -> Result<bool, FlawAt> {
        while !grid.is_full() {
            if !self.records.next(grid, &mut self.record)? {
                return Ok(false);
            }
            let (line, range) = (self.record.line, self.record.range.clone());
            match if self.is_plainly_data(grid) { Verdict::Data } else { self.judge(grid) } {
                Verdict::Data => {
                    for (column, &field) in grid.columns.iter_mut().zip(&self.layout.fields) {
                        column.push(self.record.fields[field]);
                    }
                    grid.add_row(line, range);
                }
                Verdict::Blank => {}
                Verdict::Clutter(what) => grid.asides.push(Aside::Skipped { line, what }),
                Verdict::Bad(problem) => {
                    grid.asides.push(Aside::Bad { line, problem, text: &grid.text[range] });
                }
            }
        }
        Ok(true)
    }

    /// A quick test that nearly every row passes.
    #[inline]
    fn is_plainly_data(&self, grid: &Grid) -> bool {
        let Record { fields, stray_quote, .. } = &self.record;
        if Some(fields.len()) != self.usual_width || *stray_quote {
            return false;
        }
        let first = grid.cell(fields[0]).text.trim_ascii();
        first.starts_with(|letter: char| letter.is_alphanumeric())
            && !self.layout.header.first().is_some_and(|name| name.eq_ignore_ascii_case(first))
            && !is_total_word(first)
            && (fields.len() > 1 || !is_sign_off(first))
    }

    fn judge(&self, grid: &Grid) -> Verdict {
        let (record, layout) = (&self.record, self.layout);
        let written = &grid.text[record.range.clone()];
        let texts = record.fields.iter().map(|&span| grid.cell(span).text.trim_ascii());
        let Some(last) = texts.clone().rposition(|text| !text.is_empty()) else {
            // With one column, quotes are the only way to write a row that is NULL.
            let is_null = layout.fields == [0] && written.starts_with('"');
            return if is_null { Verdict::Data } else { Verdict::Blank };
        };
        if is_ruler(texts.clone()) {
            return Verdict::Clutter("a ruler");
        }
        if layout.is_header(texts.clone()) {
            return Verdict::Clutter("a repeated header");
        }
        if last == 0 && texts.clone().take(1).all(is_sign_off) && self.ends_table(grid) {
            return Verdict::Clutter("a footer");
        }
        if totals_label(texts.clone())
            .is_some_and(|label| self.is_totals(grid, &texts.clone().collect_vec(), label))
        {
            return Verdict::Clutter("a totals row");
        }
        if record.stray_quote {
            return Verdict::Bad(
                "text follows a closing quote; a quote inside quotes is written twice".into(),
            );
        }
        let expected = layout.width();
        if record.fields.len() < expected || last >= expected {
            let found = if last >= expected { last + 1 } else { record.fields.len() };
            return Verdict::Bad(format!(
                "expected {expected} fields but found {found} in {}",
                excerpt(written)
            ));
        }
        let is_unnamed = |field: &usize| layout.fields.binary_search(field).is_err();
        let mut filled = texts.positions(|text| !text.is_empty());
        match self.usual_width.is_none().then(|| filled.find(is_unnamed)).flatten() {
            Some(field) => {
                Verdict::Bad(format!("field {} has a value, but no name in the header", field + 1))
            }
            None => Verdict::Data,
        }
    }

    fn is_totals(&self, grid: &Grid, texts: &[&str], label: usize) -> bool {
        let has_numbers = texts[label + 1..].iter().any(|text| !text.is_empty());
        let above = &grid.text[..self.record.range.start];
        is_unlike_data(texts, label, self.layout)
            || match self.next_row(grid) {
                Next::Header => has_numbers,
                Next::Nothing => has_numbers && adds_up(texts, above, self.layout, self.block),
                Next::Data => false,
            }
    }

    fn ends_table(&self, grid: &Grid) -> bool {
        !matches!(self.next_row(grid), Next::Data)
    }

    /// What comes after the current record, clutter aside.
    fn next_row(&self, grid: &Grid) -> Next {
        let following = String::from_utf8_lossy(&self.block.following);
        let rows = self
            .layout
            .rows_of(&grid.text[self.records.at..])
            .chain(self.layout.rows_of(&following));
        let mut rows = rows.take(MAX_FOOTER_LINES + 1).enumerate();
        match rows.find(|(index, row)| {
            *index == MAX_FOOTER_LINES || row.reach() > 1 || !is_sign_off(row.text(0))
        }) {
            None => Next::Nothing,
            Some((_, row)) if self.layout.is_header(row.texts()) => Next::Header,
            Some(_) => Next::Data,
        }
    }
}

const MAX_FOOTER_LINES: usize = 3;

enum Next {
    Nothing,
    Header,
    Data,
}
