//! From the text of one field to a value.

mod clock;
mod convert;
mod date;
mod date_format;
mod nulls;
pub(crate) mod number;
mod reading;

pub(crate) use clock::{Moment, instant_of_local};
pub use date::DateOrder;
pub(crate) use date::moment;
pub use date_format::DateFormat;
pub(crate) use date_format::is_likely_count;
pub(crate) use nulls::{Nulls, USUAL_NULLS};
pub use number::DecimalMark;
pub(crate) use reading::{Basis, Reading, Role, Spelling};

/// One field of one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cell<'a> {
    pub text: &'a str,
    pub form: Form,
}

/// How a field was written, which says what it may mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Form {
    #[default]
    Null,
    /// A CSV field without quotes.
    Bare,
    /// A CSV field in quotes.
    Quoted,
    /// Text in a format that has types. It is not taken for a number unless the table says so.
    String,
    /// A number or a boolean in a format that has types. Its decimal mark is a point.
    Literal,
}

impl<'a> Cell<'a> {
    pub const NULL: Self = Self { text: "", form: Form::Null };

    pub fn bare(text: &'a str) -> Self {
        Self { text, form: if text.is_empty() { Form::Null } else { Form::Bare } }
    }
}

/// One of two ways to write something, which a single value does not always tell apart.
pub(crate) trait Convention: Copy + PartialEq {
    const BOTH: [Self; 2];

    /// Reads by the `known` convention. With none, only what both conventions agree on is read.
    fn read<T: PartialEq>(known: Option<Self>, read: impl Fn(Self) -> Option<T>) -> Option<T> {
        match known {
            Some(convention) => read(convention),
            None => read(Self::BOTH[0]).filter(|first| read(Self::BOTH[1]).as_ref() == Some(first)),
        }
    }
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find_map(|(word, value)| text.eq_ignore_ascii_case(word).then_some(value))
}

/// Whether `text` is a number or a time under any convention.
pub(crate) fn is_number_or_time(text: &str) -> bool {
    DecimalMark::BOTH.into_iter().any(|mark| number::Number::scan(text, mark).is_some())
        || DateOrder::BOTH.into_iter().any(|order| moment(text, Some(order)).is_some())
}
