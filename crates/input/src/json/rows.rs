//! From the objects of one block to rows.

use super::{
    Layout,
    keys::{Key, Keys},
    tokens::Tokens,
};
use crate::{
    error::{Flaw, FlawAt},
    limits::{MAX_NESTING, MAX_ROW_BYTES},
    text::{Aside, Block, Grid, Span, find_any},
    value::Form,
};

pub struct Rows<'a> {
    layout: Layout,
    tokens: Tokens<'a>,
    keys: Keys,
    is_last_block: bool,
    /// A column that the current object has given two different values.
    repeated: Option<usize>,
}

impl<'a> Rows<'a> {
    pub fn new(layout: Layout, text: &'a str, block: &Block) -> Self {
        let tokens = Tokens { text, at: 0, line: block.line, spans_lines: layout != Layout::Lines };
        let is_last_block = block.file_hash.is_some();
        Self { layout, tokens, keys: Keys::new(), is_last_block, repeated: None }
    }

    /// Adds rows until `grid` is full, and says whether there may be more.
    pub fn fill(&mut self, grid: &mut Grid) -> Result<bool, FlawAt> {
        while !grid.is_full() {
            match self.tokens.peek() {
                None => return self.check_end().map(|()| false),
                Some(b'\n' | b'\r') => self.tokens.pass_line_end(),
                Some(b',') => self.tokens.at += 1,
                Some(b'[' | b']') if self.layout == Layout::Array => self.tokens.at += 1,
                Some(_) => self.row(grid)?,
            }
        }
        Ok(true)
    }

    fn check_end(&self) -> Result<(), FlawAt> {
        let is_closed = self.tokens.text.trim_ascii_end().ends_with(']');
        if self.layout == Layout::Array && self.is_last_block && !is_closed {
            return Err(FlawAt(self.tokens.line, Flaw::UnclosedArray));
        }
        Ok(())
    }

    fn row(&mut self, grid: &mut Grid) -> Result<(), FlawAt> {
        let (start, line) = (self.tokens.at, self.tokens.line);
        let parsed = self.object(Keys::ROOT, 1, grid);
        if self.tokens.at - start > MAX_ROW_BYTES {
            return Err(FlawAt(line, Flaw::RowTooLong));
        }
        let problem = match (parsed, self.repeated.take()) {
            (Ok(()), None) => {
                grid.add_row(line, start..self.tokens.at);
                return Ok(());
            }
            (Ok(()), Some(column)) => {
                format!("the object has two values for {}, letter case aside", grid.names[column])
            }
            // The next line starts afresh.
            (Err(flaw @ (Flaw::Json(_) | Flaw::TooDeep)), _) if self.layout == Layout::Lines => {
                self.tokens.at = find_any(grid.text.as_bytes(), self.tokens.at, [b'\n', b'\r']);
                flaw.to_string()
            }
            (Err(flaw), _) => return Err(FlawAt(self.tokens.line, flaw)),
        };
        grid.columns.iter_mut().for_each(|column| column.truncate(grid.rows.len()));
        grid.asides.push(Aside::Bad { line, problem, text: &grid.text[start..self.tokens.at] });
        Ok(())
    }

    fn object(&mut self, parent: Key, depth: usize, grid: &mut Grid) -> Result<(), Flaw> {
        if depth > MAX_NESTING {
            return Err(Flaw::TooDeep);
        }
        self.tokens.expect(b'{', "an object")?;
        let mut previous = None;
        while !self.tokens.take(b'}') {
            let key = self.key(parent, previous)?;
            previous = Some(key);
            self.tokens.expect(b':', "a colon")?;
            if self.tokens.peek() == Some(b'{') {
                self.object(key, depth + 1, grid)?;
            } else {
                let span = self.value(depth, grid)?;
                let column = self.keys.column(key, grid)?;
                self.put(grid, column, span);
            }
            if !self.tokens.take(b',') {
                return self.tokens.expect(b'}', "a comma or a closing brace");
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn key(&mut self, parent: Key, previous: Option<Key>) -> Result<Key, Flaw> {
        if let Some((key, length)) = self.keys.expected(parent, previous, self.tokens.rest()) {
            self.tokens.at += length;
            return Ok(key);
        }
        let (string, has_escapes) = self.tokens.string()?;
        let name = self.tokens.unescape(string.clone(), has_escapes)?;
        self.keys.find(parent, previous, &self.tokens.text[string], &name)
    }

    #[inline(always)]
    fn value(&mut self, depth: usize, grid: &mut Grid) -> Result<Span, Flaw> {
        let start = grid.unescaped.len();
        match self.tokens.peek() {
            Some(b'"') => match self.tokens.string()? {
                (string, false) => {
                    return Ok(Span::new(string.start + 1..string.end - 1, Form::String));
                }
                (string, true) => grid.unescaped.push_str(&self.tokens.unescape(string, true)?),
            },
            Some(b'[') => self.tokens.copy_value(depth, &mut grid.unescaped)?,
            _ => {
                let literal = self.tokens.literal()?;
                let is_null = &self.tokens.text.as_bytes()[literal.clone()] == b"null";
                return Ok(if is_null {
                    Span::default()
                } else {
                    Span::new(literal, Form::Literal)
                });
            }
        }
        Ok(grid.unescaped_since(start, Form::String))
    }

    #[inline(always)]
    fn put(&mut self, grid: &mut Grid, column: usize, span: Span) {
        let row = grid.rows.len();
        match grid.columns[column].get(row).copied() {
            None => {
                let spans = &mut grid.columns[column];
                if spans.len() < row {
                    spans.resize(row, Span::default());
                }
                spans.push(span);
            }
            Some(earlier) if earlier.form == Form::Null => grid.columns[column][row] = span,
            Some(earlier) if span.form == Form::Null || grid.cell(earlier) == grid.cell(span) => {}
            Some(_) => self.repeated = Some(column),
        }
    }
}
