//! Lines that are not data: rulers, totals and what programs print below a table.

use super::{Layout, records::Line};
use crate::{
    text::Block,
    value::{Convention, DecimalMark, number::Number},
};

const TOTAL_WORDS: [&str; 8] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totaal"];

/// Such as `-----+-----` or `===,===`.
pub fn is_ruler<'a>(mut texts: impl Iterator<Item = &'a str> + Clone) -> bool {
    texts.clone().all(|text| text.bytes().all(|byte| b"-=_+:| ".contains(&byte)))
        && texts.any(|text| ["--", "==", "___"].iter().any(|stroke| text.contains(stroke)))
}

/// Such as `(5 rows)`, `5 rows selected.` or the end of a Markdown code block.
fn is_sign_off(line: &Line) -> bool {
    let text = line.text(0).trim_matches(['(', ')', '.']);
    let counts_rows = text.split_once(' ').is_some_and(|(count, rest)| {
        count.parse::<u64>().is_ok()
            && matches!(
                rest,
                "row" | "rows" | "rows affected" | "rows selected" | "row(s) affected"
            )
    });
    line.reach() == 1 && (counts_rows || text == "```")
}

/// The lines that end the last block of a file and are not data, from the last one up.
pub fn footer(text: &str, layout: &Layout, block: &Block) -> Vec<(Line, &'static str)> {
    // Most files have no footer, and are not parsed twice.
    let filled = text.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '`');
    let mut last_lines = filled.rsplit(['\n', '\r']).filter(|line| !line.is_empty()).take(4);
    let hints = ["total", "totaal", "sum", "gesamt", " row", "```"];
    if !last_lines.any(|line| hints.iter().any(|hint| line.to_lowercase().contains(hint))) {
        return Vec::new();
    }
    let lines = || {
        let lines = Line::all(text, layout.dialect, (0, block.line)).map_while(Result::ok);
        lines.filter(|line| line.filled() > 0 && !is_ruler(line.texts()))
    };
    let mut last = std::collections::VecDeque::new();
    for line in lines() {
        last.truncate(3);
        last.push_front(line);
    }
    let mut footer = Vec::new();
    for line in last {
        if is_sign_off(&line) {
            footer.push((line, "a footer"));
        } else if is_totals(&line, lines().take_while(|above| above.number < line.number), block) {
            footer.push((line, "a totals row"));
        } else {
            break;
        }
    }
    footer
}

/// A company may be called Total. So the row must have nothing but numbers beside the word, and
/// either add up the rows `above` or leave empty a column that they always fill.
fn is_totals(line: &Line, above: impl Iterator<Item = Line>, block: &Block) -> bool {
    let Some(label) = line.texts().position(|text| !text.is_empty()) else { return false };
    let word = line.text(label).trim_end_matches(':').to_lowercase();
    let number =
        |text: &str, mark| Number::scan(text.trim_matches(['$', '€', '£', '%', ' ']), mark)?.real();
    let is_number = |text| DecimalMark::BOTH.into_iter().any(|mark| number(text, mark).is_some());
    if !TOTAL_WORDS.contains(&word.as_str())
        || !line.texts().skip(label + 1).all(|text| text.is_empty() || is_number(text))
    {
        return false;
    }

    let mut sums = vec![[0.0; 2]; line.fields.len()];
    let mut always_filled: Vec<bool> = Vec::new();
    let (mut rows, mut labels_are_numbers) = (0.0, true);
    for row in above {
        rows += 1.0;
        always_filled.resize(always_filled.len().max(row.fields.len()), true);
        for (column, filled) in always_filled.iter_mut().enumerate() {
            *filled &= !row.text(column).is_empty();
        }
        for (sum, text) in sums.iter_mut().zip(row.texts()) {
            for (sum, mark) in sum.iter_mut().zip(DecimalMark::BOTH) {
                *sum += number(text, mark).unwrap_or(0.0);
            }
        }
        labels_are_numbers &=
            row.text(label).is_empty() || crate::value::is_number_or_time(row.text(label));
    }
    // Only this block's rows are at hand, so in a longer file the total need only exceed theirs.
    let matches = |total: f64, sum: f64| match block.is_first {
        true => (total - sum).abs() <= 0.005 * rows + 1e-9 * sum.abs(),
        false => total.abs() >= sum.abs(),
    };
    let adds_up = line.texts().zip(&sums).any(|(text, sums)| {
        DecimalMark::BOTH.into_iter().zip(sums).any(|(mark, &sum)| {
            number(text, mark).is_some_and(|total| matches(total, sum) || matches(total, rows))
        })
    });
    let has_gap =
        always_filled.iter().enumerate().any(|(i, &full)| full && line.text(i).is_empty());
    rows > 0.0 && (adds_up || has_gap || labels_are_numbers)
}
