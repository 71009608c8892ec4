//! The rows of `system.columns`.

use std::{collections::BTreeSet, sync::Arc};

use arrow::{array::AsArray, datatypes::Int64Type};
use futures::TryStreamExt;
use headcount_catalog::{Column, Snapshot, Table};
use headcount_segment::{Encoding, Storage, sql_name};
use itertools::Itertools;
use tonic::Status;

use super::{Row, number, text};
use crate::{
    coordinator::Coordinator,
    query::{self, QueryError, quoted},
};

/// Counting a column with no dictionary moves its values, which is too much for a listing.
const MOST_PLAIN_VALUES_COUNTED: u64 = 10_000_000;

/// Only with `counts` does it scan the tables, for their distinct values and raw bytes.
pub(super) async fn rows(
    coordinator: &Coordinator,
    snapshot: &Arc<Snapshot>,
    tables: &[Arc<Table>],
    counts: bool,
) -> Result<Vec<Row>, Status> {
    let mut rows = Vec::new();
    for table in tables {
        for column in table.visible_columns().collect_vec() {
            let Stored { values, bytes, encoding } = Stored::of(table, column);
            let (mut distinct, mut raw_bytes) = (None, None);
            let ask = |measure: &str| {
                let measure = measure.replace("{}", &quoted(&column.name));
                let sql = format!("SELECT CAST({measure} AS BIGINT) FROM {}", quoted(&table.name));
                only_number(coordinator, snapshot, sql)
            };
            if counts {
                if column.storage != Some(Storage::Plain) || values <= MOST_PLAIN_VALUES_COUNTED {
                    distinct = Some(ask("count(DISTINCT {})").await?);
                }
                raw_bytes = Some(match column.data_type.primitive_width() {
                    Some(width) => values * width as u64,
                    None if column.data_type.is_string() => ask("sum(octet_length({}))").await?,
                    None if column.data_type.is_binary() => {
                        ask("sum(length(encode({}, 'hex')) / 2)").await?
                    }
                    None => values,
                });
            }
            rows.push(vec![
                text(table.name.clone()),
                text(column.name.clone()),
                text(sql_name(&column.data_type)),
                text(table.calculation(column).map(|calculation| calculation.sql.clone())),
                text(encoding),
                number(table.rows() - values),
                number(distinct),
                number(raw_bytes),
                number(bytes),
            ]);
        }
    }
    Ok(rows)
}

async fn only_number(
    coordinator: &Coordinator,
    snapshot: &Arc<Snapshot>,
    sql: String,
) -> Result<u64, Status> {
    let batches = coordinator.engine.run(snapshot.clone(), query::parse(&sql)?).await?;
    let batches: Vec<_> = batches.try_collect().await.map_err(QueryError::from)?;
    let numbers = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>());
    Ok(numbers.flatten().sum::<i64>() as u64)
}

/// What the layouts say of a column.
struct Stored {
    /// The rows in which it is not NULL.
    values: u64,
    bytes: u64,
    encoding: Option<String>,
}

impl Stored {
    fn of(table: &Table, column: &Column) -> Self {
        let (mut values, mut bytes, mut codecs) = (0, 0, BTreeSet::new());
        for segment in table.segments() {
            let Some(layout) = segment.layout.column(column.id) else { continue };
            let key_set = segment.layout.key_set.filter(|_| column.id == table.key);
            values += u64::from(segment.layout.rows - layout.nulls);
            bytes += u64::from(layout.span.len) + key_set.map_or(0, |span| u64::from(span.len));
            codecs.insert(layout.encoding);
        }
        let dictionaries = table.dictionaries.iter().filter(|(id, _)| id.column == column.id);
        let chunks = dictionaries.flat_map(|(_, dictionary)| &dictionary.chunks);
        bytes += chunks.map(|chunk| u64::from(chunk.extent.span.len)).sum::<u64>();

        let dictionary = (column.storage == Some(Storage::Dictionary)).then_some("dictionary");
        let encoding = dictionary.into_iter().chain(codecs.into_iter().map(codec_name)).join(", ");
        Self { values, bytes, encoding: (values > 0).then_some(encoding) }
    }
}

fn codec_name(encoding: Encoding) -> &'static str {
    match encoding {
        Encoding::BitPacked => "bit-packed",
        Encoding::ShortList => "short list",
        Encoding::RunLength => "run length",
        Encoding::Sparse => "sparse",
        Encoding::Bytes => "zstd",
    }
}
