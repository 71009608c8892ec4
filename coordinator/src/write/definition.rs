//! Fitting a write to its table, and making the table or the columns that it lacks.
//!
//! They are made pending, and writes that want the same ones share them. So two first loads of
//! one table both succeed, and what a failed load leaves behind binds nobody.

use std::{collections::HashSet, sync::Arc};

use arrow::{
    array::timezone::Tz,
    datatypes::{DataType, Field, SchemaRef, TimeUnit},
};
use headcount_catalog::{Column, Conflict, Edit, Snapshot, Table, TableEdit, TableId, same_name};
use headcount_segment::{ColumnId, column_type, sql_name};
use tonic::Status;

use crate::upkeep::Retention;

const DEFAULT_SHARDS: u32 = 64;
const MAX_SHARDS: u32 = 4096;
pub(crate) const MAX_COLUMNS: usize = 4096;
const MAX_NAME_BYTES: usize = 1024;

/// A table as a write describes it. What is unset is the table's own, or else the default.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub name: String,
    pub schema: SchemaRef,
    pub key: Option<String>,
    pub time: Option<String>,
    pub shards: Option<u32>,
    pub timezone: Option<String>,
    pub retention: Option<Retention>,
    /// The tables that the rows were made from.
    pub sources: Vec<TableId>,
}

#[derive(Clone, Debug)]
pub(crate) enum Intent {
    /// Append to the table of this name, or create it.
    Load,
    /// Append to this very table.
    Insert(TableId),
    /// Create the table.
    Create,
    /// Take the place of this table, provided that it has not been written to since.
    Replace { old: Arc<Table>, reading: Vec<(String, String)> },
}

/// Where a write's rows go.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub table: TableId,
    /// One for each field of the definition.
    pub columns: Vec<ColumnId>,
}

fn invalid(message: String) -> Status {
    Status::invalid_argument(message)
}

pub(crate) fn conflict(conflict: Conflict) -> Status {
    headcount_catalog::CatalogError::from(conflict).into()
}

pub(crate) fn check_name(name: &str) -> Result<(), Status> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(invalid(format!("a name must be 1 to {MAX_NAME_BYTES} bytes long")));
    }
    Ok(())
}

impl Definition {
    pub fn new(name: &str, schema: SchemaRef) -> Self {
        Self {
            name: name.into(),
            schema,
            key: None,
            time: None,
            shards: None,
            timezone: None,
            retention: None,
            sources: Vec::new(),
        }
    }

    /// The target, and the edits that must be committed before it exists.
    pub(super) fn prepare(
        &self,
        intent: &Intent,
        snapshot: &Snapshot,
    ) -> Result<(Vec<Edit>, Target), Status> {
        self.check_names()?;
        let existing = match (intent, snapshot.table_named(&self.name)) {
            (Intent::Insert(id), _) => {
                Some(snapshot.table(*id).ok_or_else(|| conflict(Conflict::TableGone))?)
            }
            (Intent::Create, Some(table)) => {
                return Err(conflict(Conflict::TableExists(table.name.clone())));
            }
            (Intent::Load, table) => table,
            (Intent::Create | Intent::Replace { .. }, _) => None,
        };
        if let Some(table) = existing {
            self.check_agrees_with(table)?;
            return self.fit(table);
        }
        let new = self.new_table(snapshot.next_table_id())?;
        match snapshot.all_tables().find(|table| table.pending && same_layout(table, &new)) {
            Some(shared) => self.fit(shared),
            None => {
                let columns = new.columns.iter().map(|column| column.id).collect();
                let target = Target { table: new.id, columns };
                Ok((vec![Edit::CreateTable(Arc::new(new))], target))
            }
        }
    }

    fn check_names(&self) -> Result<(), Status> {
        let fields = self.schema.fields();
        if !(1..=MAX_COLUMNS).contains(&fields.len()) {
            let count = fields.len();
            return Err(invalid(format!("a table has 1 to {MAX_COLUMNS} columns, not {count}")));
        }
        let mut names = fields.iter().map(|field| field.name());
        names.clone().chain([&self.name]).try_for_each(|name| check_name(name))?;
        let mut seen = HashSet::new();
        match names.find(|name| !seen.insert(name.to_lowercase())) {
            Some(name) => Err(invalid(format!("two columns are named {name}, letter case aside"))),
            None => Ok(()),
        }
    }

    fn check_agrees_with(&self, table: &Table) -> Result<(), Status> {
        let name_of = |id| table.column(id).map(|column| column.name.clone());
        let settings = [
            ("key", self.key.clone(), name_of(table.key)),
            ("time column", self.time.clone(), table.time.and_then(name_of)),
            (
                "shard count",
                self.shards.map(|it| it.to_string()),
                Some(table.shards.len().to_string()),
            ),
            ("timezone", self.timezone.clone(), Some(table.timezone.clone())),
        ];
        for (setting, given, actual) in settings {
            let actual = actual.as_deref();
            if let Some(given) = given.filter(|it| !actual.is_some_and(|own| same_name(own, it))) {
                let (name, actual) = (&table.name, actual.unwrap_or("none"));
                return Err(invalid(format!("the {setting} of {name} is {actual}, not {given}")));
            }
        }
        Ok(())
    }

    fn new_table(&self, id: TableId) -> Result<Table, Status> {
        let timezone = self.timezone.as_deref().unwrap_or("UTC");
        if timezone.parse::<Tz>().is_err() {
            return Err(invalid(format!(
                "unknown timezone {timezone}; try one like Europe/Berlin"
            )));
        }
        let shards = self.shards.unwrap_or(DEFAULT_SHARDS);
        if !(1..=MAX_SHARDS).contains(&shards) {
            return Err(invalid(format!("a table has 1 to {MAX_SHARDS} shards, not {shards}")));
        }
        let fields = self.schema.fields().iter().zip(0..);
        let columns = fields.map(|(field, id)| new_column(ColumnId(id), field, timezone));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let named = |role: &str, name: &str| {
            let found = columns.iter().find(|column| same_name(&column.name, name));
            found.ok_or_else(|| invalid(format!("there is no column {name} to be the {role}")))
        };
        let time = self.time.as_deref().map(|name| named("time column", name)).transpose()?;
        if let Some(Column { name, data_type, .. }) = time
            && !matches!(data_type, DataType::Timestamp(..) | DataType::Date32)
        {
            let actual = sql_name(data_type);
            return Err(invalid(format!("time column {name} is {actual}, not TIMESTAMP or DATE")));
        }
        let could_be_an_id = |it: &&Column| {
            it.data_type.is_integer() || matches!(it.data_type, DataType::Utf8 | DataType::Binary)
        };
        let key = match &self.key {
            Some(name) => named("key", name)?,
            None => columns.iter().find(could_be_an_id).unwrap_or(&columns[0]),
        };
        let (key, time) = (key.id, time.map(|column| column.id));
        let table = Table::new(id, &self.name, columns, key, shards);
        Ok(Table { time, timezone: timezone.into(), pending: true, ..table })
    }

    fn fit(&self, table: &Table) -> Result<(Vec<Edit>, Target), Status> {
        let (mut edits, mut columns) = (Vec::new(), Vec::new());
        for field in self.schema.fields() {
            let id = ColumnId(table.next_column.0 + edits.len() as u32);
            let new = new_column(id, field, &table.timezone)?;
            let is_same = |it: &&Column| it.name == new.name && it.data_type == new.data_type;
            let known =
                table.column_named(&new.name).or_else(|| table.columns.iter().find(is_same));
            match known {
                Some(known)
                    if field.data_type().is_null() || holds(&known.data_type, &new.data_type) =>
                {
                    columns.push(known.id);
                }
                Some(known) => {
                    let (table, column) = (&table.name, &known.name);
                    let (own, given) = (sql_name(&known.data_type), sql_name(&new.data_type));
                    return Err(invalid(format!(
                        "column {column} of {table} is {own}, but the rows have {given}: convert \
                         them, or change the column with ALTER TABLE .. ALTER COLUMN .. TYPE"
                    )));
                }
                None => {
                    columns.push(id);
                    edits.push(Edit::Table(table.id, TableEdit::AddColumn(new)));
                }
            }
        }
        if table.columns.len() + edits.len() > MAX_COLUMNS {
            return Err(invalid(format!("a table has at most {MAX_COLUMNS} columns")));
        }
        let required = [("key", Some(table.key)), ("time column", table.time)];
        for (role, column) in required.map(|(role, id)| (role, id.and_then(|id| table.column(id))))
        {
            if let Some(Column { name, .. }) = column.filter(|it| !columns.contains(&it.id)) {
                return Err(invalid(format!("the rows lack {name}, the {role} of {}", table.name)));
            }
        }
        Ok((edits, Target { table: table.id, columns }))
    }
}

pub(crate) fn new_column(id: ColumnId, field: &Field, timezone: &str) -> Result<Column, Status> {
    let name = field.name().clone();
    let Some(data_type) = column_type(field.data_type(), timezone) else {
        let given = sql_name(field.data_type());
        return Err(invalid(format!("column {name} is {given}, which a table cannot hold")));
    };
    Ok(Column { id, name, data_type, storage: None, pending: true })
}

/// Whether a column of one type takes values of another without changing any.
fn holds(column: &DataType, values: &DataType) -> bool {
    use DataType::*;
    match (column, values) {
        (Float64, Float32) | (Timestamp(TimeUnit::Nanosecond, _), Timestamp(..)) => true,
        (Decimal128(_, scale), Decimal128(_, given)) => scale >= given,
        _ => column == values,
    }
}

fn same_layout(left: &Table, right: &Table) -> bool {
    let [left, right] = [left, right].map(|table| {
        let column = |id| table.column(id).map(|it| (&it.name, &it.data_type));
        let roles = (column(table.key), table.time.and_then(column));
        (&table.name, table.shards.len(), &table.timezone, roles)
    });
    left == right
}
