//! What the user should be told about how the input is read.

use std::collections::HashSet;

use arrow::datatypes::DataType;
use headcount_segment::sql_name;
use itertools::Itertools;

use super::{Column, Facts};
use crate::{
    error::excerpt,
    evidence::{Evidence, Example},
    file::Format,
    names::{fold, is_time},
    notes::{first_of, listed},
    options::TimeChoice,
    value::{Basis, Role, Spelling, USUAL_NULLS},
};

#[derive(Default)]
pub(super) struct Notes {
    subjects: HashSet<String>,
    notes: Vec<String>,
}

impl Notes {
    fn add(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Adds `note` unless there is one on the same `subject`.
    pub fn once(&mut self, subject: String, note: String) {
        if self.subjects.insert(subject) {
            self.add(note);
        }
    }

    pub fn finish(self) -> Vec<String> {
        self.notes
    }
}

pub(super) fn about(
    facts: Facts,
    columns: &[Column],
    spelling: &Spelling,
    time: Option<usize>,
) -> Notes {
    let mut notes = Notes::default();
    about_files(facts, &mut notes);
    about_changes(facts, columns, &mut notes);
    about_nulls(columns, spelling, &mut notes);
    for column in
        columns.iter().filter(|column| !column.exists && column.data_type == DataType::Utf8)
    {
        about_text(facts, column, &mut notes);
    }
    if time.is_none()
        && facts.destination.table.is_none()
        && facts.options.time == TimeChoice::Guess
        && let Some(column) = columns
            .iter()
            .find(|column| is_time(&column.name) && column.count(|seen| seen.values) > 0)
    {
        let name = &column.name;
        notes.add(format!(
            "Did not take {name} for the time, as its values do not look like dates; --time and --date-format decide"
        ));
    }
    notes
}

fn about_files(facts: Facts, notes: &mut Notes) {
    let mut titled = Vec::new();
    let mut left_out = Vec::new();
    for (file, survey) in facts.files.iter().zip(facts.surveys) {
        if survey.columns.is_empty() {
            notes.add(format!("{} is empty", file.name()));
        }
        titled.extend(
            file.csv().and_then(|layout| layout.below_titles).map(|line| (file.name(), line)),
        );
        if let Format::Parquet(parquet) = &file.format {
            left_out.extend(&parquet.left_out);
        }
    }
    if let Some((_, line)) = titled.first() {
        let files = first_of(&titled.iter().map(|(name, _)| name).collect_vec());
        notes.add(format!("Skipped the titles above line {line} of {files}; --skip-lines decides"));
    }
    for column in left_out.into_iter().unique() {
        notes.add(format!("Left out the column {column}, as a table cannot hold its type"));
    }
}

fn about_changes(facts: Facts, columns: &[Column], notes: &mut Notes) {
    let with_columns =
        || facts.surveys.iter().zip(facts.files).filter(|(survey, _)| !survey.columns.is_empty());
    let table = facts.destination.table.as_ref();
    let known = table.iter().flat_map(|table| table.schema.fields()).map(|field| field.name());
    let new = || columns.iter().filter(|column| !column.exists);
    let absences = known.chain(new().map(|column| &column.name)).map(|name| {
        let folded = fold(name);
        let lacking = with_columns().filter(|(survey, _)| survey.get(&folded).is_none());
        (lacking.map(|(_, file)| file.name()).collect_vec(), name)
    });
    let absences = absences.filter(|(files, _)| !files.is_empty()).into_group_map();
    for (files, names) in absences.into_iter().sorted() {
        notes.add(format!("Missing from {}, and so NULL: {}", first_of(&files), listed(&names)));
    }
    let added = new()
        .map(|column| format!("{} ({})", column.name, sql_name(&column.data_type)))
        .collect_vec();
    if table.is_some() && !added.is_empty() {
        notes.add(format!("New columns, NULL in earlier rows: {}", listed(&added)));
    }
    let unseen = new()
        .filter(|column| column.basis == Basis::Unseen)
        .map(|column| &column.name)
        .collect_vec();
    if !unseen.is_empty() {
        notes.add(format!("Without values, and so TEXT: {}", listed(&unseen)));
    }
}

fn about_nulls(columns: &[Column], spelling: &Spelling, notes: &mut Notes) {
    for (index, word) in USUAL_NULLS.into_iter().enumerate() {
        let uses =
            |column: &&Column| column.parts().any(|(_, part)| part.evidence.usual_nulls[index]);
        let names = columns.iter().filter(uses).map(|column| &column.name).collect_vec();
        if names.is_empty() {
            continue;
        }
        notes.add(match spelling.nulls.words.iter().any(|null| null == word) {
            true => format!("Read unquoted {word} as NULL, since number or time columns use it so; --null decides"),
            false => format!("Kept {word} as text in {}; pass --null '{word}' if it means NULL", listed(&names)),
        });
    }
}

/// Says why a column that is mostly numbers or times is text.
fn about_text(facts: Facts, column: &Column, notes: &mut Notes) {
    let first = |example: fn(&Evidence) -> &Option<Example>| {
        column.parts().find_map(|(file, part)| {
            let Example { line, value } =
                example(&part.evidence).as_ref().filter(|_| part.stored.is_none())?;
            Some(format!("{} on line {line} of {}", excerpt(value), facts.files[file].name()))
        })
    };
    let name = &column.name;
    let typed = column.count(|seen| seen.numbers + seen.times);
    if let Some(example) = first(|seen| &seen.rounded).filter(|_| column.role == Role::Id) {
        notes.add(format!("{name} has {example}, which a spreadsheet may have rounded; its distinct count may be too low"));
    } else if let Some(example) = first(|seen| &seen.made_text)
        && typed * 2 >= column.count(|seen| seen.values)
    {
        notes.add(format!("{name} is TEXT, with its values as written, because of {example}"));
    }
}
