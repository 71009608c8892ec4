//! The words that stand for NULL.

use super::{Cell, Form};

/// These are NULL once a column of numbers or times uses them.
pub const USUAL_NULLS: [&str; 3] = ["NA", "NULL", "\\N"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Nulls {
    pub words: Vec<String>,
    /// The user named the words, so no others are looked for.
    pub given: bool,
}

impl Nulls {
    /// Whether `cell` is NULL. Quotes mark a word as real text, unless the user named the word and
    /// `quotes_mean_nothing`.
    #[inline(always)]
    pub fn contain(&self, cell: Cell, quotes_mean_nothing: bool) -> bool {
        let is_word = || self.words.iter().any(|word| word == cell.text);
        match cell.form {
            Form::Null => true,
            Form::Bare => is_word(),
            Form::Literal => self.given && is_word(),
            Form::Quoted | Form::String => self.given && quotes_mean_nothing && is_word(),
        }
    }
}
