//! `ALTER TABLE`.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::sql::sqlparser::ast::{AlterColumnOperation, AlterTable, AlterTableOperation};
use headcount_proto::v1::Summary;
use headcount_segment::{column_type, sql_name};
use itertools::Itertools;
use tonic::Status;

use super::{
    calculated,
    create::arrow_types,
    done, ident,
    insert::find_column,
    rows::{Strictness, as_input},
    unsupported,
};
use crate::{
    coordinator::Coordinator,
    query,
    write::{Definition, Intent, Load},
};

/// Codes, shards and encodings all follow from a column's type, so the rows are copied to a new
/// table, which takes the old one's place in one commit.
pub(super) async fn alter_table(
    coordinator: &Arc<Coordinator>,
    alter: AlterTable,
) -> Result<Summary, Status> {
    if let Some(column) = calculated::NewColumn::of(&alter) {
        return calculated::add_column(coordinator, &alter, column).await;
    }
    let [
        AlterTableOperation::AlterColumn {
            column_name,
            op: AlterColumnOperation::SetDataType { data_type, using: None, .. },
        },
    ] = alter.operations.as_slice()
    else {
        return super::schema::change_schema(coordinator, alter).await;
    };
    let name = ident(&alter.name)?;
    let _alone = coordinator.writes.name_lock(&name.value).write_owned().await;
    let (snapshot, _lease) = coordinator.current().await?;
    let table = match query::find_table(&snapshot, name) {
        Err(_) if alter.if_exists => {
            return Ok(done(snapshot.version, "There is no such table"));
        }
        found => found?,
    };
    let column = find_column(&table, column_name)?;
    calculated::check_settable(&table, column)?;
    calculated::check_no_input(&table, column)?;
    let declared = arrow_types(coordinator, snapshot.clone(), &[data_type]).await?;
    let new_type = column_type(&declared[0], &table.timezone)
        .ok_or_else(|| unsupported(format!("a table cannot hold {data_type}")))?;
    let message = format!("Column {} of {} is {}", column.name, table.name, sql_name(&new_type));
    if new_type == column.data_type {
        return Ok(done(snapshot.version, message));
    }

    let fields = table.visible_columns().map(|it| {
        Field::new(
            &it.name,
            if it.id == column.id { &new_type } else { &it.data_type }.clone(),
            true,
        )
    });
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let name_of = |id| table.column(id).map(|column| column.name.clone());
    let definition = Definition {
        key: name_of(table.key),
        time: table.time.and_then(name_of),
        shards: Some(table.shard_count()),
        timezone: Some(table.timezone.clone()),
        ..Definition::new(&table.name, schema.clone())
    };
    let everything = query::parse(&format!("SELECT * FROM {}", query::quoted(&table.name)))?;
    let batches = coordinator.engine.run(snapshot, everything).await?;
    let input =
        as_input(batches, schema, Strictness::All, String::new(), |it| it.columns().to_vec());
    // Clients go on reading `17850.0` as 17850 in a column that held integers.
    let reading =
        vec![(headcount_catalog::widened_from(&column.name), sql_name(&column.data_type))];
    let load =
        Load { definition, intent: Intent::Replace { old: table.clone(), reading }, token: None };
    Ok(done(headcount_catalog::Version(load.run(coordinator, input).await?.version), message))
}
