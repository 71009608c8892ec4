//! Which column is the key, and which the time.

use std::cmp::Reverse;

use arrow::datatypes::{DataType, TimeUnit};

use super::{Column, Conventions, Facts, types};
use crate::{
    error::{InputError, Result},
    evidence::FIRST_VALUES,
    names::{fold, is_time, key_rank, time_rank},
    notes::listed,
    options::TimeChoice,
    value::{Basis, Role},
};

pub(super) struct Roles {
    pub key: usize,
    pub time: Option<usize>,
    pub key_is_last_resort: bool,
}

/// Chooses the two columns, and gives them the types that their roles need.
pub(super) fn choose(
    facts: Facts,
    columns: &mut [Column],
    conventions: &Conventions,
) -> Result<Roles> {
    let (table, options) = (facts.destination.table.as_ref(), facts.options);
    let named_key = table.map(|table| &table.key).or(options.key.as_ref());
    let named_key = named_key.map(|name| in_every_file(facts, columns, name, "key")).transpose()?;

    let time = match (table.map(|table| &table.time), &options.time) {
        (Some(Some(name)), _) | (None, TimeChoice::Column(name)) => Some(name.clone()),
        (Some(None), _) | (None, TimeChoice::None) => None,
        (None, TimeChoice::Guess) => guess_time(facts, columns)?,
    };
    let time = time.map(|name| in_every_file(facts, columns, &name, "time column")).transpose()?;

    let others = || columns.iter().enumerate().filter(|(index, _)| Some(*index) != time);
    let can_be_key =
        |column: &Column| !column.data_type.is_temporal() && column.data_type != DataType::Boolean;
    let ranked = others().filter(|(_, column)| can_be_key(column));
    let by_name =
        ranked.filter_map(|(index, column)| Some((key_rank(&column.name)?, Reverse(index)))).max();
    let chosen = named_key.or(by_name.map(|(_, Reverse(index))| index));
    let key = chosen
        .or_else(|| {
            others()
                .find(|(_, column)| Some(&*column.name) == facts.likely_key)
                .map(|found| found.0)
        })
        .or_else(|| {
            others().min_by_key(|(_, column)| column.data_type.is_floating()).map(|found| found.0)
        })
        .unwrap_or(0);
    in_every_file(facts, columns, &columns[key].name, "key")?;

    columns[key].role = Role::Key;
    types::settle(&mut columns[key], facts, conventions);
    if let Some(column) = time.map(|time| &mut columns[time]) {
        column.role = Role::Time;
        if !is_time_type(&column.data_type) {
            column.data_type =
                DataType::Timestamp(TimeUnit::Microsecond, Some(facts.timezone().name().into()));
            column.basis = Basis::Declared;
        }
    }
    Ok(Roles { key, time, key_is_last_resort: chosen.is_none() })
}

fn is_time_type(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Timestamp(..))
}

fn guess_time(facts: Facts, columns: &[Column]) -> Result<Option<String>> {
    let is_candidate = |column: &Column| is_time(&column.name) && column.role != Role::Id;
    let has_too_few_values = |column: &Column| {
        let mut unfinished = column.parts().filter(|(file, _)| !facts.surveys[*file].is_complete);
        let is_judged = column.basis == Basis::Unseen || is_time_type(&column.data_type);
        !is_judged
            && unfinished.any(|(_, part)| {
                part.constant.is_none() && part.evidence.first_are_times.len() < FIRST_VALUES
            })
    };
    if columns.iter().any(|column| is_candidate(column) && has_too_few_values(column)) {
        return Err(InputError::SampleMisled);
    }
    let rank = |column: &Column| {
        let is_typed = is_time_type(&column.data_type);
        // A few bad values are then errors, and do not leave the table without its time.
        let first = column.parts().flat_map(|(_, part)| &part.evidence.first_are_times);
        let lead: i64 = first.map(|&is_time| if is_time { 1 } else { -1 }).sum();
        let is_mostly_times = is_candidate(column) && (lead > 0 || has_no_rows(columns));
        let rank = time_rank(&column.name).filter(|_| is_typed || is_mostly_times)?;
        Some((rank > 0, is_typed && column.data_type != DataType::Date32, rank, is_typed))
    };
    let ranked = columns
        .iter()
        .enumerate()
        .filter_map(|(index, column)| Some((rank(column)?, Reverse(index))));
    Ok(ranked.max().map(|(_, Reverse(index))| columns[index].name.clone()))
}

fn has_no_rows(columns: &[Column]) -> bool {
    columns.iter().all(|column| column.basis == Basis::Unseen)
}

/// The position of the column `name`, which no file with columns may lack.
fn in_every_file(
    facts: Facts,
    columns: &[Column],
    name: &str,
    role: &'static str,
) -> Result<usize> {
    let folded = fold(name);
    let missing = |file: usize| {
        let found: Vec<&str> =
            facts.surveys[file].columns.iter().map(|column| &*column.name).collect();
        let file = facts.files[file].name().into();
        InputError::MissingColumn { file, column: name.into(), role, found: listed(&found) }
    };
    let mut surveys = facts.surveys.iter();
    match surveys.position(|survey| !survey.columns.is_empty() && survey.get(&folded).is_none()) {
        Some(file) => Err(missing(file)),
        None => {
            columns.iter().position(|column| fold(&column.name) == folded).ok_or_else(|| missing(0))
        }
    }
}
