//! Lines that are not data: rulers, totals and what programs print below a table.

use super::Layout;
use crate::{
    text::Block,
    value::{Convention, DecimalMark, number::Number},
};

/// Words that head a row of totals, but could also be a name: a company may be called Total.
const TOTAL_WORDS: [&str; 6] = ["total", "totals", "sum", "summe", "gesamt", "totaal"];
const CERTAIN_TOTAL_WORDS: [&str; 3] = ["grand total", "subtotal", "sub-total"];

/// Such as `-----+-----` or `===,===`.
pub fn is_ruler<'a>(mut texts: impl Iterator<Item = &'a str> + Clone) -> bool {
    texts.clone().all(|text| text.bytes().all(|byte| b"-=_+:| ".contains(&byte)))
        && texts.any(|text| ["--", "==", "___"].iter().any(|stroke| text.contains(stroke)))
}

/// Such as `(5 rows)`, `5 rows selected.` or the end of a Markdown code block.
pub fn is_sign_off(text: &str) -> bool {
    let text = text.trim_matches(['(', ')', '.']);
    let endings =
        ["row", "rows", "row affected", "rows affected", "row(s) affected", "rows selected"];
    let counts_rows =
        |(count, rest): (&str, &str)| count.parse::<u64>().is_ok() && endings.contains(&rest);
    text == "```" || text.split_once(' ').is_some_and(counts_rows)
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    let text = text.trim_end_matches([':', ' ']);
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

#[inline]
pub fn is_total_word(text: &str) -> bool {
    matches!(text.as_bytes(), [b'T' | b't' | b'S' | b's' | b'G' | b'g', ..])
        && (is_one_of(text, &TOTAL_WORDS) || is_one_of(text, &CERTAIN_TOTAL_WORDS))
}

fn amount(text: &str, mark: DecimalMark) -> Option<f64> {
    Number::scan(text.trim_matches(['$', '€', '£', '%', ' ']), mark)?.real()
}

/// The field of the word, if a row holds a word for totals and then nothing but numbers.
pub fn totals_label<'a>(texts: impl Iterator<Item = &'a str>) -> Option<usize> {
    let mut filled = texts.enumerate().filter(|(_, text)| !text.is_empty());
    let (label, _) = filled.next().filter(|(_, word)| is_total_word(word))?;
    let is_amount = |text| DecimalMark::BOTH.into_iter().any(|mark| amount(text, mark).is_some());
    filled.all(|(_, text)| is_amount(text)).then_some(label)
}

/// Whether a row with a [`totals_label`] differs from data wherever it stands: its word is among
/// numbers or dates, or it leaves empty a field that other rows always fill.
pub fn is_unlike_data(texts: &[&str], label: usize, layout: &Layout) -> bool {
    let is_empty = |field: &usize| texts.get(*field).is_none_or(|text| text.is_empty());
    let has_numbers = texts[label + 1..].iter().any(|text| !text.is_empty());
    layout.typed_fields.contains(&label)
        || (has_numbers && is_one_of(texts[label], &CERTAIN_TOTAL_WORDS))
        || (has_numbers && layout.filled_fields.iter().any(is_empty))
}

/// Whether a number in `totals`, the last row of the file, adds up or counts the rows above it.
pub fn adds_up(totals: &[&str], above: &str, layout: &Layout, block: &Block) -> bool {
    let mut sums = vec![[0.0; 2]; totals.len()];
    let mut rows = 0f64;
    for row in layout.rows_of(above) {
        rows += 1.0;
        for (sums, text) in sums.iter_mut().zip(row.texts()) {
            for (sum, mark) in sums.iter_mut().zip(DecimalMark::BOTH) {
                *sum += amount(text, mark).unwrap_or(0.0);
            }
        }
    }
    // Only this block's rows are at hand, so in a longer file the total need only exceed theirs.
    let matches = |total: f64, sum: f64| match block.is_first {
        true => (total - sum).abs() <= (0.005 * rows).min(1e-3 * sum.abs()) + 1e-9 * sum.abs(),
        false => total.abs() >= sum.abs(),
    };
    let adds_up = |(text, sums): (&&str, [f64; 2])| {
        DecimalMark::BOTH.into_iter().zip(sums).any(|(mark, sum)| {
            amount(text, mark)
                .is_some_and(|total| matches(total, sum) || (block.is_first && total == rows))
        })
    };
    rows > 1.0 && totals.iter().zip(sums).any(adds_up)
}
