//! `SHOW TABLES` and `DESCRIBE`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use datafusion::{
    execution::SendableRecordBatchStream, physical_plan::stream::RecordBatchStreamAdapter,
};
use futures::stream;
use headcount_catalog::{Column, Snapshot, Table};
use headcount_segment::sql_name;
use itertools::Itertools;
use tonic::Status;

pub(super) fn tables(snapshot: &Snapshot) -> Result<SendableRecordBatchStream, Status> {
    let tables = snapshot.tables().sorted_by_key(|table| &table.name).collect_vec();
    let name_of = |table: &Table, id| Some(table.column(id)?.name.clone());
    let numbers = |number: fn(&Table) -> u64| -> ArrayRef {
        Arc::new(UInt64Array::from_iter_values(tables.iter().map(|table| number(table))))
    };
    rows([
        ("name", texts(tables.iter().map(|table| Some(table.name.clone())))),
        ("rows", numbers(Table::rows)),
        ("key", texts(tables.iter().map(|table| name_of(table, table.key)))),
        ("time", texts(tables.iter().map(|table| name_of(table, table.time?)))),
        ("shards", numbers(|table| table.shard_count().into())),
        ("timezone", texts(tables.iter().map(|table| Some(table.timezone.clone())))),
    ])
}

pub(super) fn columns(table: &Table) -> Result<SendableRecordBatchStream, Status> {
    let each = |text: &dyn Fn(&Column) -> Option<String>| texts(table.visible_columns().map(text));
    let role = |column: &Column| {
        let roles = [("key", Some(table.key)), ("time", table.time)];
        let roles = roles.iter().filter(|(_, id)| *id == Some(column.id)).map(|it| it.0).join(", ");
        Some(roles).filter(|roles| !roles.is_empty())
    };
    rows([
        ("column", each(&|column| Some(column.name.clone()))),
        ("type", each(&|column| Some(sql_name(&column.data_type)))),
        ("role", each(&role)),
        ("timezone", each(&|it| it.data_type.is_temporal().then(|| table.timezone.clone()))),
    ])
}

pub(super) fn texts(values: impl Iterator<Item = Option<String>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values.collect_vec()))
}

pub(super) fn rows<const N: usize>(
    columns: [(&str, ArrayRef); N],
) -> Result<SendableRecordBatchStream, Status> {
    let batch = RecordBatch::try_from_iter(columns);
    let batch = batch.map_err(|error| Status::internal(error.to_string()))?;
    Ok(Box::pin(RecordBatchStreamAdapter::new(batch.schema(), stream::iter([Ok(batch)]))))
}
