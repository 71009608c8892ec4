//! From the records of one block to rows.

use itertools::Itertools;

use super::{
    Layout,
    clutter::{footer, is_ruler},
    records::{Record, Records},
};
use crate::{
    error::FlawAt,
    names::fold,
    text::{Aside, Block, Grid},
};

pub struct Rows<'a> {
    layout: &'a Layout,
    records: Records,
    record: Record,
    /// The lines of the footer, and what each is.
    footer: Vec<(u64, &'static str)>,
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
    pub fn new(layout: &'a Layout, text: &str, block: &Block) -> Self {
        let footer =
            if block.file_hash.is_some() { footer(text, layout, block) } else { Vec::new() };
        let width = layout.fields.len();
        Self {
            layout,
            records: Records::new(layout.dialect, 0, block.line),
            record: Record::default(),
            footer: footer.into_iter().map(|(line, what)| (line.number, what)).collect(),
            usual_width: (layout.fields.last().map(|last| last + 1) == Some(width))
                .then_some(width),
        }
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
        if Some(fields.len()) != self.usual_width || *stray_quote || !self.footer.is_empty() {
            return false;
        }
        let first = grid.cell(fields[0]).text.as_bytes();
        let like_header = self.layout.header.first().is_some_and(|name| {
            !name.is_ascii()
                || first
                    .get(..name.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes()))
        });
        first.first().is_some_and(u8::is_ascii_alphanumeric) && !like_header
    }

    fn judge(&self, grid: &Grid) -> Verdict {
        let (record, layout) = (&self.record, self.layout);
        let texts = record.fields.iter().map(|&span| grid.cell(span).text.trim());
        let Some(last) = texts.clone().rposition(|text| !text.is_empty()) else {
            // With one column, quotes are the only way to write a row that is NULL.
            let is_quoted =
                layout.fields == [0] && grid.text[record.range.clone()].starts_with('"');
            return if is_quoted { Verdict::Data } else { Verdict::Blank };
        };
        if let Some((_, what)) = self.footer.iter().find(|(line, _)| *line == record.line) {
            return Verdict::Clutter(what);
        }
        if is_ruler(texts.clone()) {
            return Verdict::Clutter("a ruler");
        }
        // Files that were joined keep their byte-order marks.
        let is_name = |(text, name): (&str, &String)| match text.strip_prefix('\u{feff}') {
            Some(text) => fold(text.trim_matches('"')) == *name,
            None => text.len() <= name.len() * 3 && fold(text) == *name,
        };
        if last + 1 == layout.header.len() && texts.clone().zip(&layout.header).all(is_name) {
            return Verdict::Clutter("a repeated header");
        }
        if record.stray_quote {
            return Verdict::Bad(
                "text follows a closing quote; a quote inside quotes is written twice".into(),
            );
        }
        let expected = layout.fields.last().map_or(0, |last| last + 1);
        if record.fields.len() < expected || last >= expected {
            let found = if last >= expected { last + 1 } else { record.fields.len() };
            let text = crate::error::excerpt(&grid.text[record.range.clone()]);
            return Verdict::Bad(format!("expected {expected} fields but found {found} in {text}"));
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
}
