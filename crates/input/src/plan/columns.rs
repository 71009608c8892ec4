//! Matches the files' columns with each other and with the table's.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::DataType;

use super::{Column, Facts, memory};
use crate::{
    error::{InputError, Result},
    limits::MAX_COLUMNS,
    names::{fold, is_id},
    value::{Basis, Role},
};

/// The columns in order of first appearance. Those that the table has are given its types.
pub(super) fn gather<'a>(facts: Facts<'a>) -> Result<Vec<Column<'a>>> {
    let table = facts.destination.table.as_ref();
    let fields = table.iter().flat_map(|table| table.schema.fields());
    let known: HashMap<String, _> = fields.map(|field| (fold(field.name()), field)).collect();

    let mut columns: Vec<Column> = Vec::new();
    let mut positions = HashMap::new();
    for (file, survey) in facts.surveys.iter().enumerate() {
        for part in &survey.columns {
            let folded = fold(&part.name);
            let field = known.get(&folded);
            let position = *positions.entry(folded).or_insert(columns.len());
            if position == columns.len() {
                let name = field.map_or(&part.name, |field| field.name()).clone();
                let data_type = field.map_or(DataType::Utf8, |field| field.data_type().clone());
                let former = table.filter(|_| field.is_some() && data_type == DataType::Utf8);
                let former = former.and_then(|table| memory::former_type(table, &name));
                let basis = former.map_or(Basis::Declared, Basis::Widened);
                let role = if is_id(&name) { Role::Id } else { Role::Other };
                columns.push(Column {
                    name,
                    parts: Vec::new(),
                    exists: field.is_some(),
                    data_type,
                    basis,
                    role,
                });
            }
            columns[position].parts.push((file, part));
        }
        if columns.len() > MAX_COLUMNS {
            return Err(InputError::TooManyColumns);
        }
    }

    // `"actor": null` is a missing `actor.id`, and no column of its own.
    let names = positions.keys().chain(known.keys());
    let parents: HashSet<&str> =
        names.flat_map(|name| name.match_indices('.').map(|(at, _)| &name[..at])).collect();
    columns.retain(|column| {
        let is_json = |file: usize| facts.files[file].is_json();
        let is_empty =
            column.parts().all(|(file, part)| is_json(file) && part.evidence.values == 0);
        column.exists || !is_empty || !parents.contains(fold(&column.name).as_str())
    });
    if columns.is_empty() { Err(InputError::NoColumns) } else { Ok(columns) }
}
