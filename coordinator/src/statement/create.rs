//! `CREATE TABLE` and `DROP TABLE`.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use datafusion::sql::sqlparser::ast::{
    self, ColumnOption, CreateTable, CreateTableOptions, Expr, ObjectName, SqlOption, Statement,
    Value, helpers::stmt_create_table::CreateTableBuilder,
};
use futures::{StreamExt, stream};
use headcount_catalog::{Edit, Snapshot};
use headcount_proto::v1::Summary;
use headcount_segment::column_type;
use itertools::Itertools;
use tonic::{Code, Status};

use super::{
    counted, done,
    dropping::drop_all,
    ident,
    rows::{Strictness, as_input},
    unsupported,
};
use crate::{
    coordinator::Coordinator,
    query,
    write::{Definition, Input, Intent, Load},
};

pub(super) async fn create_table(
    coordinator: &Arc<Coordinator>,
    create: CreateTable,
) -> Result<Summary, Status> {
    check_clauses(&create)?;
    let name = &ident(&create.name)?.value;
    let mut definition = Definition::new(name, Arc::new(Schema::empty()));
    if let CreateTableOptions::With(options) = &create.table_options {
        options.iter().try_for_each(|option| set_option(&mut definition, option))?;
    }
    let _loading = coordinator.writes.name_lock(name).read_owned().await;
    let (snapshot, _lease) = coordinator.current().await?;
    let version = snapshot.version;
    let input = match &create.query {
        Some(query) => {
            definition.sources = query::sources(query, &snapshot)?;
            let batches = coordinator.engine.run(snapshot, Statement::Query(query.clone())).await?;
            let timezone = definition.timezone.as_deref().unwrap_or("UTC");
            // Types that a table cannot hold stay as they are, to be refused by name.
            let field = |field: &Arc<Field>| {
                let stored = column_type(field.data_type(), timezone);
                Field::new(field.name(), stored.unwrap_or_else(|| field.data_type().clone()), true)
            };
            let fields = batches.schema().fields().iter().map(field).collect_vec();
            definition.schema = Arc::new(Schema::new(fields));
            let schema = definition.schema.clone();
            as_input(batches, schema, Strictness::Integers, String::new(), |it| {
                it.columns().to_vec()
            })
        }
        None => {
            let declared = create.columns.iter().map(|column| &column.data_type).collect_vec();
            let types = arrow_types(coordinator, snapshot, &declared).await?;
            let fields = create.columns.iter().zip(types);
            let fields = fields.map(|(column, it)| Field::new(&column.name.value, it, true));
            definition.schema = Arc::new(Schema::new(fields.collect_vec()));
            stream::iter([Ok(Input::Finish(Default::default()))]).boxed()
        }
    };
    let chose_key = definition.key.is_none();
    let load = Load { definition, intent: Intent::Create, token: None };
    let loaded = match load.run(coordinator, input).await {
        Err(status) if status.code() == Code::AlreadyExists && create.if_not_exists => {
            return Ok(done(version, format!("Table {name} already exists")));
        }
        result => result?,
    };
    let mut message = format!("Created table {name}");
    if create.query.is_some() {
        message += &format!(" with {}", counted(loaded.rows));
    }
    let head = coordinator.log.head();
    if let Some(key) = head.table_named(name).and_then(|it| it.column(it.key)).filter(|_| chose_key)
    {
        message += &format!(", keyed by {}", key.name);
    }
    Ok(Summary { rows: loaded.rows, version: loaded.version, message })
}

/// A clause that were ignored, such as a constraint, would be a promise not kept.
fn check_clauses(create: &CreateTable) -> Result<(), Status> {
    let options = create.columns.iter().flat_map(|column| &column.options);
    if let Some(option) = options.into_iter().find(|it| it.option != ColumnOption::Null) {
        return Err(unsupported(format!("columns cannot be declared {option}")));
    }
    let mut known = CreateTableBuilder::new(create.name.clone())
        .if_not_exists(create.if_not_exists)
        .columns(create.columns.clone())
        .query(create.query.clone());
    if let CreateTableOptions::With(_) = create.table_options {
        known = known.table_options(create.table_options.clone());
    }
    if known.build().to_string() != create.to_string()
        || create.columns.is_empty() == create.query.is_none()
    {
        return Err(unsupported(
            "write CREATE TABLE [IF NOT EXISTS] name, then either (columns) [WITH (options)] or \
             [WITH (options)] AS SELECT; no other clause is supported",
        ));
    }
    Ok(())
}

fn set_option(definition: &mut Definition, option: &SqlOption) -> Result<(), Status> {
    let unknown = || {
        unsupported(format!(
            "cannot set {option}: the options are key = 'column', time = 'column', shards = 64, \
             timezone = 'Europe/Berlin' and retention = '90 days'"
        ))
    };
    let SqlOption::KeyValue { key, value } = option else { return Err(unknown()) };
    let value = match value {
        Expr::Identifier(name) => name.value.clone(),
        Expr::Value(value) => match &value.value {
            Value::Number(digits, _) => digits.clone(),
            other => other.clone().into_string().ok_or_else(unknown)?,
        },
        _ => return Err(unknown()),
    };
    match key.value.to_lowercase().as_str() {
        "key" => definition.key = Some(value),
        "time" => definition.time = Some(value),
        "timezone" => definition.timezone = Some(value),
        "retention" => definition.retention = Some(value.parse()?),
        "shards" => definition.shards = Some(value.parse().map_err(|_| unknown())?),
        _ => return Err(unknown()),
    }
    Ok(())
}

/// What each SQL type means in a `CAST`, except that a plain `TIMESTAMP` counts microseconds,
/// which reach beyond the year 2262.
pub(super) async fn arrow_types(
    coordinator: &Coordinator,
    snapshot: Arc<Snapshot>,
    declared: &[&ast::DataType],
) -> Result<Vec<DataType>, Status> {
    let mut types = Vec::<DataType>::new();
    for (place, sql_type) in declared.iter().enumerate() {
        let earlier = declared[..place].iter().position(|earlier| earlier == sql_type);
        types.push(match (sql_type, earlier) {
            (_, Some(earlier)) => types[earlier].clone(),
            (ast::DataType::Timestamp(digits, _) | ast::DataType::Datetime(digits), _) => {
                let nanoseconds = digits.is_some_and(|digits| digits > 6);
                let unit = if nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
                DataType::Timestamp(unit, None)
            }
            _ => {
                let cast = query::parse(&format!("SELECT CAST(NULL AS {sql_type})"))?;
                let schema = coordinator.engine.run(snapshot.clone(), cast).await?.schema();
                schema.field(0).data_type().clone()
            }
        });
    }
    Ok(types)
}

pub(super) async fn drop_tables(
    coordinator: &Coordinator,
    names: &[ObjectName],
    if_exists: bool,
) -> Result<Summary, Status> {
    let find = |snapshot: &Snapshot, name: &ast::Ident| {
        let table = query::find_table(snapshot, name)?;
        Ok((Edit::DropTable(table.id), table.name.clone()))
    };
    drop_all(coordinator, "table", names, if_exists, find).await
}
