//! The store's tables as DataFusion sees them: with every name in lower case.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::{
    catalog::{
        CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
        MemorySchemaProvider, SchemaProvider, Session, TableProvider,
    },
    common::internal_err,
    error::Result,
    execution::SessionState,
    logical_expr::{Expr, TableType},
    physical_plan::ExecutionPlan,
    sql::sqlparser::ast::{self, Ident, TableFactor},
};
use headcount_catalog::{Snapshot, Table, TableId, same_name};
use headcount_walk::{Node, Walk};

use super::{QueryError, error::nearest};

/// Names match whatever their case.
pub fn find_table(snapshot: &Snapshot, name: &Ident) -> Result<Arc<Table>, QueryError> {
    snapshot.table_named(&name.value).cloned().ok_or_else(|| QueryError::NoTable {
        name: name.value.clone(),
        near: nearest(&name.value, snapshot.tables().map(|table| table.name.as_str())),
    })
}

/// The tables that `query` reads, in the order in which it names them.
pub(super) fn named_in(
    query: &ast::Query,
    snapshot: &Snapshot,
) -> Result<Vec<Arc<Table>>, QueryError> {
    let (mut relations, mut ctes) = (Vec::new(), Vec::new());
    query.clone().walk(&mut |node| match node {
        Node::Query(query) => {
            let defined = query.with.iter().flat_map(|with| &with.cte_tables);
            ctes.extend(defined.map(|cte| cte.alias.name.value.clone()));
        }
        Node::TableFactor(TableFactor::Table { name, args: None, .. }) if !is_system(name) => {
            relations.extend(name.0.last().and_then(|part| part.as_ident()).cloned());
        }
        _ => {}
    });
    let mut tables: Vec<Arc<Table>> = Vec::new();
    for name in &relations {
        match find_table(snapshot, name) {
            Ok(table) if tables.iter().all(|other| other.id != table.id) => tables.push(table),
            Err(error) if !ctes.iter().any(|cte| same_name(cte, &name.value)) => {
                return Err(error);
            }
            _ => {}
        }
    }
    Ok(tables)
}

fn is_system(name: &ast::ObjectName) -> bool {
    let schema = name.0.iter().rev().nth(1).and_then(|part| part.as_ident());
    schema.is_some_and(|schema| same_name(&schema.value, crate::system::SCHEMA))
}

/// The IDs of the tables that `query` reads.
pub fn sources(query: &ast::Query, snapshot: &Snapshot) -> Result<Vec<TableId>, QueryError> {
    let mut query = query.clone();
    super::expand_views(&mut query, snapshot)?;
    Ok(named_in(&query, snapshot)?.iter().map(|table| table.id).collect())
}

/// Makes `tables` and the `system` schema the only ones that `state` knows.
pub(super) fn register(
    state: &mut SessionState,
    tables: &[Arc<Table>],
    system: Arc<dyn SchemaProvider>,
) -> Result<()> {
    let schema = MemorySchemaProvider::new();
    for table in tables {
        schema.register_table(table.name.to_lowercase(), Arc::new(StoredTable::new(table)))?;
    }
    let (catalog, catalogs) = (MemoryCatalogProvider::new(), MemoryCatalogProviderList::new());
    let defaults = &state.config_options().catalog;
    catalog.register_schema(&defaults.default_schema, Arc::new(schema))?;
    catalog.register_schema(crate::system::SCHEMA, system)?;
    catalogs.register_catalog(defaults.default_catalog.clone(), Arc::new(catalog));
    state.register_catalog_list(Arc::new(catalogs));
    Ok(())
}

/// Stands for a table until the planner puts a scan by the workers in its place.
#[derive(Debug)]
pub(super) struct StoredTable {
    pub table: Arc<Table>,
    /// Whether it has all the segments that workers find in the table by themselves.
    pub whole: bool,
    schema: SchemaRef,
}

impl StoredTable {
    pub fn part(segments: &Arc<Table>) -> Self {
        Self { whole: false, ..Self::new(segments) }
    }
    pub fn new(table: &Arc<Table>) -> Self {
        let fields = table
            .visible_columns()
            .map(|c| Field::new(c.name.to_lowercase(), c.data_type.clone(), true));
        Self {
            table: table.clone(),
            whole: true,
            schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
        }
    }
}

#[tonic::async_trait]
impl TableProvider for StoredTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        internal_err!("the scan of {} was not given to the workers", self.table.name)
    }
}
