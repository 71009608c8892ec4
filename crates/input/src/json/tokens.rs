//! A position in JSON text, and the tokens that can be read there.

use std::{borrow::Cow, ops::Range};

use crate::{
    error::{Flaw, excerpt},
    limits::MAX_NESTING,
    text::{after_line_end, find_any},
    value::number::non_finite,
};

pub struct Tokens<'a> {
    pub text: &'a str,
    pub at: usize,
    pub line: u64,
    /// Whether a value may go on after a line end.
    pub spans_lines: bool,
}

impl<'a> Tokens<'a> {
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        match self.text.as_bytes().get(self.at) {
            Some(&byte) if byte > b' ' => Some(byte),
            _ => self.peek_past_spaces(),
        }
    }

    fn peek_past_spaces(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' => self.at += 1,
                b'\n' | b'\r' if self.spans_lines => self.pass_line_end(),
                byte => return Some(byte),
            }
        }
    }

    pub fn pass_line_end(&mut self) {
        (self.at, self.line) = (after_line_end(self.text.as_bytes(), self.at), self.line + 1);
    }

    #[inline(always)]
    pub fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8, what: &str) -> Result<(), Flaw> {
        if self.take(byte) { Ok(()) } else { Err(self.unexpected(what)) }
    }

    #[cold]
    pub fn unexpected(&self, expected: &str) -> Flaw {
        let rest = &self.text[self.at..];
        let rest = &rest[..rest.floor_char_boundary(30)];
        Flaw::Json(match rest.split(['\n', '\r']).next().unwrap_or_default() {
            "" => format!("expected {expected}, but the line ends"),
            found => format!("expected {expected} at {}", excerpt(found)),
        })
    }

    /// The string that starts here, with its quotes, and whether it has escapes.
    #[inline(always)]
    pub fn string(&mut self) -> Result<(Range<usize>, bool), Flaw> {
        if self.peek() != Some(b'"') {
            return Err(self.unexpected("a name in quotes"));
        }
        let (start, mut has_escapes) = (self.at, false);
        loop {
            self.at = find_any(self.text.as_bytes(), self.at + 1, [b'"', b'\\', b'\n', b'\r']);
            match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\', ..] => (self.at, has_escapes) = (self.at + 1, true),
                [b'\\', ..] => has_escapes = true,
                _ => return Err(self.unexpected("a closing quote")),
            }
        }
        self.at += 1;
        Ok((start..self.at, has_escapes))
    }

    /// The text of what [`Self::string`] found.
    pub fn unescape(&self, string: Range<usize>, has_escapes: bool) -> Result<Cow<'a, str>, Flaw> {
        let written = &self.text[string];
        if !has_escapes {
            return Ok(written[1..written.len() - 1].into());
        }
        let invalid = |_| Flaw::Json(format!("there is an invalid escape in {}", excerpt(written)));
        serde_json::from_str::<String>(written).map(Cow::from).map_err(invalid)
    }

    /// The number, `true`, `false` or `null` that starts here.
    #[inline(always)]
    pub fn literal(&mut self) -> Result<Range<usize>, Flaw> {
        let rest = self.rest();
        let is_numeric =
            |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let mut length = rest.iter().take_while(is_numeric).count();
        if !matches!(rest[..length], [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]) {
            length =
                rest.iter().take_while(|&&byte| byte.is_ascii_alphabetic() || byte == b'-').count();
            let word = &self.text[self.at..self.at + length];
            if !matches!(word, "null" | "true" | "false") && non_finite(word).is_none() {
                return Err(self.unexpected("a value"));
            }
        }
        self.at += length;
        Ok(self.at - length..self.at)
    }

    /// Copies the value that starts here without its white space, so that how it was laid out does
    /// not make it a different value.
    pub fn copy_value(&mut self, depth: usize, out: &mut String) -> Result<(), Flaw> {
        let (open, close) = match self.peek() {
            Some(b'[') => ('[', b']'),
            Some(b'{') => ('{', b'}'),
            first => {
                let token = if first == Some(b'"') { self.string()?.0 } else { self.literal()? };
                out.push_str(&self.text[token]);
                return Ok(());
            }
        };
        if depth >= MAX_NESTING {
            return Err(Flaw::TooDeep);
        }
        self.at += 1;
        out.push(open);
        let mut more = self.peek() != Some(close);
        while more {
            if open == '{' {
                out.extend([&self.text[self.string()?.0], ":"]);
                self.expect(b':', "a colon")?;
            }
            self.copy_value(depth + 1, out)?;
            more = self.take(b',');
            out.extend(more.then_some(','));
        }
        out.push(close.into());
        self.expect(close, "a comma or a closing bracket")
    }
}
