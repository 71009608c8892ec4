//! Deciding which of the waiting messages go into a commit.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::SystemTime,
};

use arrow::{
    array::{ArrayRef, RecordBatch, new_null_array},
    compute::concat_batches,
    datatypes::{Field, Schema},
};
use bytes::Bytes;
use headcount_catalog::{Column, Edit, LiveEdit, Producer, Table, TableEdit};
use headcount_proto::ipc;
use headcount_segment::ColumnId;
use itertools::Itertools;
use tonic::Status;

use super::Message;
use crate::statement::rows::{Strictness, convert};

/// One message's values, in the types of the table.
type Fitted = BTreeMap<ColumnId, ArrayRef>;

pub(super) struct Group {
    /// For each message, whether it is a repeat.
    pub verdicts: Vec<Result<bool, Status>>,
    /// All the new rows as one Arrow IPC stream, if there are any.
    pub rows: Option<Bytes>,
    pub row_count: u64,
    pub columns: Vec<ColumnId>,
    pub producers: Vec<Edit>,
}

impl Group {
    pub fn of(table: &Table, messages: &[Message]) -> Result<Self, Status> {
        let committed = |producer: &str| table.live.producers.get(producer).map(|it| it.sequence);
        let mut reached = BTreeMap::<&String, u64>::new();
        let (mut accepted, mut verdicts) = (Vec::new(), Vec::new());
        for Message { stream, number, sequence, rows } in messages {
            let producer = stream.producer.as_ref();
            let last = producer.and_then(|it| reached.get(it).copied().or_else(|| committed(it)));
            let verdict = match last {
                _ if *number > stream.failed_at.load(Relaxed) => {
                    Err(Status::aborted("an earlier message failed"))
                }
                Some(last) if *sequence <= last => Ok(true),
                Some(last) if *sequence > last + 1 => Err(Status::failed_precondition(format!(
                    "message {number} has sequence number {sequence}, but the next is {}",
                    last + 1
                ))),
                _ => match fit(table, rows) {
                    Ok(fitted) => {
                        reached.extend(producer.map(|producer| (producer, *sequence)));
                        accepted.push((fitted, rows.num_rows()));
                        Ok(false)
                    }
                    Err(why) => Err(Status::invalid_argument(format!("message {number}{why}"))),
                },
            };
            if verdict.is_err() {
                stream.failed_at.fetch_min(*number, Relaxed);
            }
            verdicts.push(verdict);
        }

        let seen = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let producers = reached.into_iter().map(|(name, sequence)| {
            let (from, to) = (committed(name), Producer { sequence, seen });
            let advance = LiveEdit::AdvanceProducer { name: name.clone(), from, to };
            Edit::Table(table.id, TableEdit::Live(advance))
        });
        let is_given = |it: &&Column| accepted.iter().any(|(given, _)| given.contains_key(&it.id));
        let columns = table.visible_columns().filter(is_given).collect_vec();
        let row_count = accepted.iter().map(|(_, rows)| *rows as u64).sum();
        let rows = (row_count > 0).then(|| together(&columns, &accepted)).transpose();
        Ok(Self {
            verdicts,
            rows: rows.map_err(|error| Status::internal(error.to_string()))?,
            row_count,
            columns: columns.iter().map(|column| column.id).collect(),
            producers: producers.collect(),
        })
    }
}

fn field(column: &Column) -> Field {
    Field::new(&column.name, column.data_type.clone(), true)
}

/// An error is worded to follow the message's number.
fn fit(table: &Table, rows: &RecordBatch) -> Result<Fitted, String> {
    let mut fitted = Fitted::new();
    for (given, values) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        let unknown = || format!(": {} has no column {}", table.name, given.name());
        let column = table.column_named(given.name()).ok_or_else(unknown)?;
        if fitted.insert(column.id, converted(values, &field(column))?).is_some() {
            return Err(format!(": column {} is named twice", column.name));
        }
    }
    let mut required = [table.key].into_iter().chain(table.time).filter_map(|id| table.column(id));
    match required.find(|column| !fitted.contains_key(&column.id)) {
        Some(column) => Err(format!(": its rows lack {}, which {} needs", column.name, table.name)),
        None => Ok(fitted),
    }
}

fn converted(values: &ArrayRef, field: &Field) -> Result<ArrayRef, String> {
    let first = |rows| convert(&values.slice(0, rows), field, Strictness::Integers);
    first(values.len()).map_err(|refusal| {
        let row = (1..=values.len()).collect_vec().partition_point(|&rows| first(rows).is_ok()) + 1;
        format!(", row {row}: {}", refusal.message())
    })
}

fn together(
    columns: &[&Column],
    messages: &[(Fitted, usize)],
) -> Result<Bytes, arrow::error::ArrowError> {
    let schema = Arc::new(Schema::new(columns.iter().map(|column| field(column)).collect_vec()));
    let batches = messages.iter().map(|(fitted, rows)| {
        let arrays = columns.iter().map(|column| match fitted.get(&column.id) {
            Some(values) => values.clone(),
            None => new_null_array(&column.data_type, *rows),
        });
        RecordBatch::try_new(schema.clone(), arrays.collect())
    });
    let batches: Vec<_> = batches.try_collect()?;
    ipc::encode(&schema, &[concat_batches(&schema, &batches)?])
}
