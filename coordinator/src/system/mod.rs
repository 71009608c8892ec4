//! The tables of the `system` schema, whose rows are made when they are read.

mod columns;
mod listings;
mod queries;

use std::{
    fmt,
    sync::{Arc, Weak},
};

use arrow::{
    array::{RecordBatch, new_empty_array},
    datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit},
};
use datafusion::{
    catalog::{MemTable, SchemaProvider, Session, TableProvider},
    common::{ScalarValue, exec_datafusion_err, plan_err},
    error::{DataFusionError, Result},
    logical_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType},
    physical_plan::ExecutionPlan,
};
use headcount_catalog::{Snapshot, Table};
use itertools::Itertools;

pub(crate) use self::queries::Queries;
use crate::coordinator::Coordinator;

pub(crate) const SCHEMA: &str = "system";
const TABLE_NAME: &str = "table_name";

type Row = Vec<ScalarValue>;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Tables,
    Columns,
    Shards,
    Jobs,
    Queries,
}

const KINDS: [(&str, Kind); 5] = [
    ("tables", Kind::Tables),
    ("columns", Kind::Columns),
    ("shards", Kind::Shards),
    ("jobs", Kind::Jobs),
    ("queries", Kind::Queries),
];

impl Kind {
    fn schema(self) -> Schema {
        use DataType::{Float64 as Real, Int64 as Integer, Utf8 as Text};
        let time = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        let of = |data_type: DataType, names: &str| {
            names.split(' ').map(|name| Field::new(name, data_type.clone(), true)).collect_vec()
        };
        let fields = match self {
            Self::Tables => {
                vec![of(Text, "table_name retention"), of(Integer, "rows segments stored_bytes")]
            }
            Self::Columns => vec![
                of(Text, "table_name column_name type expression encoding"),
                of(Integer, "nulls distinct_values raw_bytes stored_bytes"),
            ],
            Self::Shards => vec![
                of(Text, TABLE_NAME),
                of(Integer, "shard rows segments stored_bytes"),
                of(Text, "owner"),
                of(Real, "skew"),
            ],
            Self::Jobs => vec![of(Integer, "id"), of(Text, "kind table_name state progress error")],
            Self::Queries => vec![
                of(Text, "id state"),
                of(time, "started"),
                of(Real, "seconds"),
                of(Integer, "rows"),
                of(Text, "sql error"),
            ],
        };
        Schema::new(fields.concat())
    }
}

/// The `system` schema, for a query of `snapshot`.
pub(crate) fn provider(
    coordinator: Weak<Coordinator>,
    snapshot: Arc<Snapshot>,
) -> Arc<dyn SchemaProvider> {
    Arc::new(System { coordinator, snapshot })
}

#[derive(Clone)]
struct System {
    coordinator: Weak<Coordinator>,
    snapshot: Arc<Snapshot>,
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(SCHEMA)
    }
}

#[tonic::async_trait]
impl SchemaProvider for System {
    fn table_names(&self) -> Vec<String> {
        KINDS.iter().map(|(name, _)| name.to_string()).collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        KINDS.iter().any(|(known, _)| *known == name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let Some(&(_, kind)) = KINDS.iter().find(|(known, _)| *known == name) else {
            return plan_err!("the system tables are {}", self.table_names().join(", "));
        };
        Ok(Some(Arc::new(SystemTable {
            kind,
            schema: Arc::new(kind.schema()),
            system: self.clone(),
        })))
    }
}

#[derive(Debug)]
struct SystemTable {
    kind: Kind,
    schema: SchemaRef,
    system: System,
}

#[tonic::async_trait]
impl TableProvider for SystemTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(&self, all: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; all.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let coordinator = self.system.coordinator.upgrade();
        let coordinator =
            coordinator.ok_or_else(|| exec_datafusion_err!("the server is stopping"))?;
        let tables = self.system.snapshot.tables().filter(|table| may_pass(table, filters));
        let tables = tables.sorted_by_key(|table| &table.name).cloned().collect_vec();
        let is_read = |name: &str| {
            projection
                .is_none_or(|read| read.iter().any(|at| self.schema.field(*at).name() == name))
        };
        let rows = match self.kind {
            Kind::Tables => Ok(listings::tables(&tables)),
            Kind::Columns => {
                let counts = is_read("distinct_values") || is_read("raw_bytes");
                columns::rows(&coordinator, &self.system.snapshot, &tables, counts).await
            }
            Kind::Shards => listings::shards(&coordinator, &tables).await,
            Kind::Jobs => listings::jobs(&coordinator).await,
            Kind::Queries => Ok(listings::queries(&coordinator)),
        };
        let rows = rows.map_err(|status| DataFusionError::External(Box::new(status)))?;
        let columns = self.schema.fields().iter().enumerate().map(|(at, field)| match &rows[..] {
            [] => Ok(new_empty_array(field.data_type())),
            rows => ScalarValue::iter_to_array(rows.iter().map(|row| row[at].clone())),
        });
        let batch = RecordBatch::try_new(self.schema(), columns.collect::<Result<_>>()?)?;
        let table = MemTable::try_new(self.schema(), vec![vec![batch]])?;
        table.scan(session, projection, &[], None).await
    }
}

/// False only if a filter asks for another table by name.
fn may_pass(table: &Table, filters: &[Expr]) -> bool {
    filters.iter().all(|filter| match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right })
            if left.try_as_col().is_some_and(|column| column.name == TABLE_NAME) =>
        {
            let name = right.as_literal().and_then(|literal| literal.try_as_str()?);
            name.is_none_or(|name| name == table.name)
        }
        _ => true,
    })
}

fn text(text: impl Into<Option<String>>) -> ScalarValue {
    ScalarValue::Utf8(text.into())
}

fn number(number: impl Into<Option<u64>>) -> ScalarValue {
    ScalarValue::Int64(number.into().map(|number| number as i64))
}
