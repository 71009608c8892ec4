//! What drivers ask about the server, its tables and its types.

use std::sync::Arc;

use arrow::{
    array::RecordBatch,
    datatypes::{DataType, Field, Schema},
};
use arrow_flight::sql::{
    Command, CommandGetTables, Nullable, Searchable, SqlInfo, SqlNullOrdering as NullOrdering,
    SqlSupportedCaseSensitivity, SqlSupportedTransaction, XdbcDataType,
    metadata::{
        SqlInfoData, SqlInfoDataBuilder, XdbcTypeInfo, XdbcTypeInfoData, XdbcTypeInfoDataBuilder,
    },
};
use headcount_client::Client;
use headcount_proto::ipc;
use tonic::Status;

use crate::internal;

/// There are no catalogs, and one schema.
const CATALOG: &str = "";
pub const SCHEMA: &str = "public";
const TABLE: &str = "TABLE";

pub async fn answer(client: &Client, command: Command) -> Result<RecordBatch, Status> {
    let batch = match command {
        Command::CommandGetCatalogs(command) => {
            let mut catalogs = command.into_builder();
            catalogs.append(CATALOG);
            catalogs.build()
        }
        Command::CommandGetDbSchemas(command) => {
            let mut schemas = command.into_builder();
            schemas.append(CATALOG, SCHEMA);
            schemas.build()
        }
        Command::CommandGetTableTypes(command) => {
            let mut types = command.into_builder();
            types.append(TABLE);
            types.build()
        }
        Command::CommandGetTables(command) => Ok(tables(client, command).await?),
        Command::CommandGetSqlInfo(command) => command.into_builder(&server()?).build(),
        Command::CommandGetXdbcTypeInfo(command) => command.into_builder(&types()?).build(),
        // A table's key is not unique, so it is no primary key.
        Command::CommandGetPrimaryKeys(_) => Ok(no_primary_keys()),
        Command::CommandGetExportedKeys(_)
        | Command::CommandGetImportedKeys(_)
        | Command::CommandGetCrossReference(_) => Ok(no_foreign_keys()),
        other => {
            return Err(Status::unimplemented(format!("{} is not supported", other.type_url())));
        }
    };
    Ok(batch?)
}

async fn tables(client: &Client, command: CommandGetTables) -> Result<RecordBatch, Status> {
    let mut listing = command.into_builder();
    for table in client.status().await?.tables {
        let mut schema = Arc::new(Schema::empty());
        if listing.include_schema() {
            let Some(described) = client.get_table(&table.name).await? else { continue };
            schema = ipc::decode(described.schema).map_err(internal)?.0;
        }
        listing.append(CATALOG, SCHEMA, &table.name, TABLE, &schema)?;
    }
    Ok(listing.build()?)
}

fn server() -> Result<SqlInfoData, Status> {
    use SqlInfo::*;
    let mut info = SqlInfoDataBuilder::new();
    let texts = [
        (FlightSqlServerName, "Headcount"),
        (FlightSqlServerVersion, env!("CARGO_PKG_VERSION")),
        (FlightSqlServerArrowVersion, arrow::ARROW_VERSION),
        (SqlIdentifierQuoteChar, "\""),
        (SqlSearchStringEscape, "\\"),
        (SqlExtraNameCharacters, ""),
        (SqlSchemaTerm, "schema"),
        (SqlProcedureTerm, "procedure"),
        (SqlCatalogTerm, "catalog"),
    ];
    let yes = [
        FlightSqlServerSql,
        FlightSqlServerCancel,
        FlightSqlServerBulkIngestion,
        SqlDdlTable,
        SqlAllTablesAreSelectable,
        SqlSupportsColumnAliasing,
        SqlNullPlusNullIsNull,
        SqlSupportsTableCorrelationNames,
        SqlSupportsExpressionsInOrderBy,
        SqlSupportsOrderByUnrelated,
        SqlCatalogAtStart,
        SqlBatchUpdatesSupported,
    ];
    let no = [
        FlightSqlServerReadOnly,
        FlightSqlServerSubstrait,
        FlightSqlServerIngestTransactionsSupported,
        SqlDdlCatalog,
        SqlDdlSchema,
        SqlSupportsNonNullableColumns,
        SqlSelectForUpdateSupported,
        SqlStoredProceduresSupported,
        SqlTransactionsSupported,
        SqlSavepointsSupported,
        SqlNamedParametersSupported,
    ];
    let any_case = SqlSupportedCaseSensitivity::SqlCaseSensitivityCaseInsensitive as i32;
    let choices = [
        (FlightSqlServerTransaction, SqlSupportedTransaction::None as i32),
        (SqlIdentifierCase, any_case),
        (SqlQuotedIdentifierCase, any_case),
        (SqlNullOrdering, NullOrdering::SqlNullsSortedHigh as i32),
        (SqlSchemasSupportedActions, 0),
        (SqlCatalogsSupportedActions, 0),
        (SqlDefaultTransactionIsolation, 0),
    ];
    let lists: [(_, &[&str]); 5] = [
        (SqlKeywords, &["ERASE"]),
        (SqlNumericFunctions, &["abs", "ceil", "exp", "floor", "ln", "power", "round", "sqrt"]),
        (SqlStringFunctions, &["concat", "length", "lower", "replace", "substr", "trim", "upper"]),
        (SqlSystemFunctions, &["coalesce", "nullif"]),
        (SqlDatetimeFunctions, &["current_date", "date_bin", "date_part", "date_trunc", "now"]),
    ];
    texts.into_iter().for_each(|(name, text)| info.append(name, text));
    yes.into_iter().for_each(|name| info.append(name, true));
    no.into_iter().for_each(|name| info.append(name, false));
    choices.into_iter().for_each(|(name, choice)| info.append(name, choice));
    lists.into_iter().for_each(|(name, list)| info.append(name, list));
    Ok(info.build()?)
}

fn types() -> Result<XdbcTypeInfoData, Status> {
    use XdbcDataType::*;
    let all = [
        ("BOOLEAN", XdbcBit, None, None),
        ("BIGINT", XdbcBigint, Some(19), None),
        ("BIGINT UNSIGNED", XdbcBigint, Some(20), None),
        ("REAL", XdbcReal, Some(7), None),
        ("DOUBLE", XdbcDouble, Some(15), None),
        ("DECIMAL", XdbcDecimal, Some(38), None),
        ("TEXT", XdbcVarchar, None, Some("'")),
        ("BYTEA", XdbcVarbinary, None, Some("X'")),
        ("DATE", XdbcDate, None, Some("DATE '")),
        ("TIME", XdbcTime, None, Some("TIME '")),
        ("TIMESTAMP", XdbcTimestamp, None, Some("TIMESTAMP '")),
    ];
    let mut types = XdbcTypeInfoDataBuilder::new();
    for (name, data_type, column_size, prefix) in all {
        let is_text = data_type == XdbcVarchar;
        types.append(XdbcTypeInfo {
            type_name: name.into(),
            data_type,
            sql_data_type: data_type,
            column_size,
            literal_prefix: prefix.map(Into::into),
            literal_suffix: prefix.map(|_| "'".into()),
            create_params: (data_type == XdbcDecimal)
                .then(|| vec!["precision".into(), "scale".into()]),
            nullable: Nullable::NullabilityNullable,
            case_sensitive: is_text,
            searchable: if is_text { Searchable::Full } else { Searchable::Basic },
            unsigned_attribute: column_size.map(|_| name.ends_with("UNSIGNED")),
            num_prec_radix: column_size.map(|_| 10),
            ..Default::default()
        });
    }
    Ok(types.build()?)
}

fn column_of(side: &str) -> [Field; 4] {
    [("catalog", true), ("db_schema", true), ("table", false), ("column", false)]
        .map(|(part, nullable)| Field::new(format!("{side}{part}_name"), DataType::Utf8, nullable))
}

fn no_rows(fields: impl IntoIterator<Item = Field>) -> RecordBatch {
    RecordBatch::new_empty(Arc::new(Schema::new(fields.into_iter().collect::<Vec<_>>())))
}

fn no_primary_keys() -> RecordBatch {
    no_rows(column_of("").into_iter().chain([
        Field::new("key_name", DataType::Utf8, true),
        Field::new("key_sequence", DataType::Int32, false),
    ]))
}

fn no_foreign_keys() -> RecordBatch {
    no_rows(column_of("pk_").into_iter().chain(column_of("fk_")).chain([
        Field::new("key_sequence", DataType::Int32, false),
        Field::new("fk_key_name", DataType::Utf8, true),
        Field::new("pk_key_name", DataType::Utf8, true),
        Field::new("update_rule", DataType::UInt8, false),
        Field::new("delete_rule", DataType::UInt8, false),
    ]))
}
