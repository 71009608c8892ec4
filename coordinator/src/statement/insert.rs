//! `INSERT INTO`.

use std::{sync::Arc, time::Duration};

use arrow::{
    array::{RecordBatch, new_null_array},
    datatypes::DataType,
};
use datafusion::sql::sqlparser::ast::{
    self, CastKind, Expr, Ident, Insert, SetExpr, Statement, TableObject, UnaryOperator, Value,
    Values,
};
use headcount_catalog::{Column, Table};
use headcount_proto::v1::{QueryRequest, Summary};
use itertools::Itertools;
use tonic::Status;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    counted, ident, names, parameters,
    rows::{Strictness, as_input},
    unsupported,
};
use crate::{
    coordinator::Coordinator,
    query,
    write::{Definition, Intent, Load, Token},
};

/// Clients send a token with every statement, so these are kept only as long as a retry takes.
const TOKEN_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub(super) async fn insert(
    coordinator: &Arc<Coordinator>,
    insert: Insert,
    request: &QueryRequest,
) -> Result<Summary, Status> {
    let Insert {
        table: TableObject::TableName(name),
        columns,
        source: Some(mut source),
        or: None,
        on: None,
        returning: None,
        partitioned: None,
        ignore: false,
        overwrite: false,
        replace_into: false,
        ..
    } = insert
    else {
        return Err(unsupported(
            "write INSERT INTO table [(columns)], then VALUES or SELECT; no other clause is supported",
        ));
    };
    let name = ident(&name)?;
    let _loading = coordinator.writes.name_lock(&name.value).read_owned().await;
    let (snapshot, _lease) = coordinator.current().await?;
    let table = query::find_table(&snapshot, name)?;
    let mut given: Vec<_> =
        columns.iter().map(|it| find_column(&table, ident(it)?)).try_collect()?;
    if given.is_empty() {
        given.extend(table.visible_columns().filter(|it| table.calculation(it).is_none()));
    }
    given.iter().try_for_each(|column| super::calculated::check_settable(&table, column))?;
    if let Some(twice) = given.iter().map(|column| &column.name).duplicates().next() {
        return Err(Status::invalid_argument(format!("column {twice} is named twice")));
    }
    if let SetExpr::Values(values) = source.body.as_mut() {
        keep_literals_as_typed(values, &given);
    }
    let sources_read = query::sources(&source, &snapshot)?;
    let batches = coordinator.engine.run(snapshot, Statement::Query(source)).await?;
    let (width, wanted) = (batches.schema().fields().len(), given.len());
    if width != wanted {
        let message = format!("the rows have {width} values each, for {wanted} columns");
        return Err(Status::invalid_argument(message));
    }

    let sources = table.visible_columns().map(|it| given.iter().position(|own| own.id == it.id));
    let sources = sources.collect_vec();
    let shape = move |batch: &RecordBatch| {
        let nulls = || new_null_array(&DataType::Null, batch.num_rows());
        sources.iter().map(|it| it.map_or_else(nulls, |it| batch.column(it).clone())).collect()
    };
    let schema = Arc::new(table.schema());
    let digest = format!("{:032x}", xxh3_128(&parameters::with_sql(request)));
    let input = as_input(batches, schema.clone(), Strictness::Integers, digest, shape);
    let token = request.token.clone().map(|text| Token { text, lifetime: TOKEN_LIFETIME });
    let definition = Definition { sources: sources_read, ..Definition::new(&table.name, schema) };
    let load = Load { definition, intent: Intent::Insert(table.id), token };
    let loaded = load.run(coordinator, input).await?;
    let message = format!("Inserted {} into {}", counted(loaded.rows), table.name);
    Ok(Summary { rows: loaded.rows, version: loaded.version, message })
}

pub(super) fn find_column<'a>(table: &'a Table, name: &Ident) -> Result<&'a Column, Status> {
    table.visible_columns().find(|column| names(name, &column.name)).ok_or_else(|| {
        let known = table.visible_columns().map(|column| &column.name).take(50).join(", ");
        Status::invalid_argument(format!("{} has no column {name}; it has {known}", table.name))
    })
}

/// `VALUES` gives each of its columns one type before the table's is known, which would make 7 of
/// `'007'` beside a number, and a float of a 20-digit ID. As text, each value reaches its column
/// as it was typed.
fn keep_literals_as_typed(values: &mut Values, columns: &[&Column]) {
    for (place, column) in columns.iter().enumerate() {
        let cells = values.rows.iter_mut().filter_map(|row| row.get_mut(place)).collect_vec();
        keep_as_typed(cells, column);
    }
}

pub(super) fn keep_as_typed(cells: Vec<&mut Expr>, column: &Column) {
    let is_text = column.data_type == DataType::Utf8;
    if !is_text && !column.data_type.is_numeric() {
        return;
    }
    let is_null = |cell: &Expr| matches!(cell, Expr::Value(it) if it.value == Value::Null);
    let all_literal = cells.iter().all(|cell| is_null(cell) || literal(cell).is_some());
    for cell in cells.into_iter().filter(|cell| (is_text || all_literal) && !is_null(cell)) {
        *cell = match literal(cell) {
            Some(text) if column.data_type.is_integer() => quoted(without_zero_fraction(&text)),
            Some(text) => quoted(&text),
            None => Expr::Cast {
                kind: CastKind::Cast,
                expr: Box::new(cell.clone()),
                data_type: ast::DataType::Text,
                format: None,
            },
        };
    }
}

fn literal(cell: &Expr) -> Option<String> {
    let digits = |cell: &Expr| match cell {
        Expr::Value(ast::ValueWithSpan { value: Value::Number(digits, _), .. }) => {
            Some(digits.clone())
        }
        _ => None,
    };
    match cell {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => Some(format!("-{}", digits(expr)?)),
        Expr::Value(ast::ValueWithSpan { value: Value::SingleQuotedString(text), .. }) => {
            Some(text.clone())
        }
        _ => digits(cell),
    }
}

fn without_zero_fraction(number: &str) -> &str {
    let whole =
        number.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|it| it == b'0'));
    whole.map_or(number, |(whole, _)| whole)
}

fn quoted(text: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}
