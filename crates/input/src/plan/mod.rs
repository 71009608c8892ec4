//! Decides, from the evidence, which columns a load has and how each file's fields are read.

mod columns;
mod conventions;
mod memory;
mod remarks;
mod roles;
mod types;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use chrono_tz::Tz;

pub(crate) use memory::spelling;

use crate::{
    error::Result,
    evidence::Evidence,
    file::File,
    names::fold,
    options::{Destination, Options},
    survey::{Survey, Surveyed},
    value::{Basis, Reading, Role, Spelling, USUAL_NULLS},
};
use conventions::Conventions;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The columns that the input has, by the table's names and types where it has them too.
    pub schema: SchemaRef,
    pub key: String,
    pub time: Option<String>,
    /// The table's zone.
    pub timezone: Tz,
    /// What the user should know about how the input is read.
    pub notes: Vec<String>,
    /// What the table should keep, so that later files are read the same way.
    pub remember: BTreeMap<String, String>,
    /// The position in `schema` of each folded name.
    pub(crate) positions: HashMap<String, usize>,
    /// For each file, how each column of `schema` is read, if the file has it.
    pub(crate) readings: Vec<Vec<Option<Reading>>>,
}

/// Everything that a plan is made from.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub files: &'a [File],
    pub surveys: &'a [Survey],
    pub options: &'a Options,
    pub destination: &'a Destination,
    pub spelling: &'a Spelling,
    /// The key to take if no name suggests one.
    pub likely_key: Option<&'a str>,
}

impl Facts<'_> {
    fn timezone(&self) -> Tz {
        self.destination.table.as_ref().map_or(self.spelling.zone, |table| table.timezone)
    }
}

/// A plan, and whether its key was a last resort.
pub(crate) fn decide(facts: Facts) -> Result<(Plan, bool)> {
    let mut columns = columns::gather(facts)?;
    let conventions = Conventions::shown(facts, &columns);
    columns.iter_mut().for_each(|column| types::settle(column, facts, &conventions));
    let roles = roles::choose(facts, &mut columns, &conventions)?;

    let mut spelling = facts.spelling.clone();
    for (word, index) in USUAL_NULLS.into_iter().zip(0..) {
        let mut typed = columns.iter().filter(|column| column.holds_no_words());
        let is_used =
            typed.any(|column| column.parts().any(|(_, part)| part.evidence.usual_nulls[index]));
        if is_used && !spelling.nulls.words.iter().any(|known| known == word) {
            spelling.nulls.words.push(word.into());
        }
    }
    let spelling = Arc::new(spelling);

    let mut notes = remarks::about(facts, &columns, &spelling, roles.time);
    let is_provisional = facts.surveys.iter().any(|survey| !survey.is_complete);
    let mut readings = vec![vec![None; columns.len()]; facts.files.len()];
    for (position, column) in columns.iter().enumerate() {
        for (file, _) in column.parts() {
            let (mark, order) = conventions.settle(facts, file, column, &mut notes)?;
            readings[file][position] = Some(Reading {
                data_type: column.data_type.clone(),
                basis: column.basis.clone(),
                role: column.role,
                mark,
                order,
                always_quoted: facts.files[file].csv().is_none_or(|layout| layout.always_quoted),
                is_provisional,
                spelling: spelling.clone(),
            });
        }
    }

    let fields =
        columns.iter().map(|column| Field::new(&column.name, column.data_type.clone(), true));
    let plan = Plan {
        schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
        key: columns[roles.key].name.clone(),
        time: roles.time.map(|time| columns[time].name.clone()),
        timezone: facts.timezone(),
        notes: notes.finish(),
        remember: memory::keep(&spelling, &conventions, &columns),
        positions: columns.iter().map(|column| fold(&column.name)).zip(0..).collect(),
        readings,
    };
    Ok((plan, roles.key_is_last_resort))
}

/// One column of the load, across its files.
struct Column<'a> {
    name: String,
    /// What each file that has it shows, with the file's index.
    parts: Vec<(usize, &'a Surveyed)>,
    /// The table has it already.
    exists: bool,
    data_type: DataType,
    basis: Basis,
    role: Role,
}

impl<'a> Column<'a> {
    fn parts(&self) -> impl Iterator<Item = (usize, &'a Surveyed)> + Clone {
        self.parts.iter().copied()
    }

    fn count(&self, of: impl Fn(&Evidence) -> u64) -> u64 {
        self.parts().map(|(_, part)| of(&part.evidence)).sum()
    }

    /// The type by whose rules its fields are read.
    fn read_as(&self) -> &DataType {
        match &self.basis {
            Basis::Widened(former) => former,
            _ => &self.data_type,
        }
    }

    fn holds_no_words(&self) -> bool {
        !matches!(self.data_type, DataType::Utf8 | DataType::Binary)
    }
}
