//! Sorts one shard's rows into segments, and writes them with dictionary chunks as one object.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array},
    compute::{concat, take},
};
use headcount_catalog::{Extent, ObjectId, Segment, SegmentId, Store, Table, Version};
use headcount_segment::{ColumnId, ColumnRows, ObjectWriter, Physical, SegmentLayout, Span};
use tokio::runtime::Handle;

use crate::error::Result;

/// One shard's rows, in no order.
pub(crate) struct ShardRows {
    pub shard: u32,
    pub keys: Vec<u32>,
    pub others: Vec<(ColumnId, ColumnRows)>,
}

/// Segments that are encoded, and have no place in an object yet.
pub(crate) struct Encoded {
    shard: u32,
    writer: ObjectWriter,
    layouts: Vec<SegmentLayout>,
}

impl ShardRows {
    pub fn times(&self, table: &Table) -> Option<&Int64Array> {
        self.others.iter().find_map(|(column, rows)| match rows {
            ColumnRows::Plain(Physical::Ints(times)) if Some(*column) == table.time => Some(times),
            _ => None,
        })
    }

    /// Makes a segment of the rows between each two of `cuts`.
    pub fn encode(&self, table: &Table, cuts: &[i64]) -> Result<Encoded> {
        let mut periods = vec![Vec::new(); cuts.len() + 1];
        let times = self.times(table).filter(|_| !cuts.is_empty());
        for (row, &key) in self.keys.iter().enumerate() {
            let time = times.filter(|times| times.is_valid(row)).map(|times| times.value(row));
            let period = time.map_or(0, |time| cuts.partition_point(|&cut| cut <= time));
            periods[period].push(u64::from(key) << 32 | row as u64);
        }
        let mut encoded =
            Encoded { shard: self.shard, writer: ObjectWriter::default(), layouts: Vec::new() };
        for mut period in periods.into_iter().filter(|period| !period.is_empty()) {
            period.sort_unstable();
            let keys: Vec<u32> = period.iter().map(|entry| (entry >> 32) as u32).collect();
            let order = UInt32Array::from_iter_values(period.iter().map(|&entry| entry as u32));
            let others =
                self.others.iter().map(|(column, rows)| Ok((*column, pick(rows, &order)?)));
            let others = others.collect::<Result<Vec<_>>>()?;
            encoded.layouts.push(encoded.writer.segment((table.key, &keys), others)?);
        }
        Ok(encoded)
    }
}

/// The rows at `places`.
pub(crate) fn pick(rows: &ColumnRows, places: &UInt32Array) -> Result<ColumnRows> {
    Ok(match rows {
        ColumnRows::Codes(codes) => {
            ColumnRows::Codes(places.values().iter().map(|&place| codes[place as usize]).collect())
        }
        ColumnRows::Plain(values) => {
            ColumnRows::Plain(physical(take(values.as_array(), places, None)?))
        }
    })
}

/// Joins one or more arrays that [`Physical::as_array`] gave.
pub(crate) fn join(arrays: &[ArrayRef]) -> Result<Physical> {
    Ok(physical(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?))
}

fn physical(array: ArrayRef) -> Physical {
    match array.as_binary_opt() {
        Some(bytes) => Physical::Bytes(bytes.clone()),
        None => Physical::Ints(array.as_primitive().clone()),
    }
}

/// An object in the making.
#[derive(Default)]
pub(crate) struct Object {
    writer: ObjectWriter,
    segments: Vec<(u32, SegmentLayout)>,
}

/// An object that has been written, unless it was empty.
pub(crate) struct Written {
    id: ObjectId,
    segments: Vec<(u32, SegmentLayout)>,
}

impl Object {
    pub fn add_chunk(&mut self, values: &Physical) -> Result<Span> {
        Ok(self.writer.chunk(values)?)
    }

    /// Returns the segments' places among the object's.
    pub fn add_segments(
        &mut self,
        Encoded { shard, writer, mut layouts }: Encoded,
    ) -> std::ops::Range<usize> {
        let first = self.segments.len();
        self.writer.append(writer, &mut layouts);
        self.segments.extend(layouts.into_iter().map(|layout| (shard, layout)));
        first..self.segments.len()
    }

    /// Blocks until the object is durable.
    pub fn write(self, store: &Store, table: &Table, job_version: Version) -> Result<Written> {
        let id = if self.writer.is_empty() {
            ObjectId { table: table.id, job_version, random: 0 }
        } else {
            Handle::current().block_on(store.put(table.id, job_version, self.writer.finish()))?
        };
        Ok(Written { id, segments: self.segments })
    }
}

impl Written {
    pub fn extent(&self, span: Span) -> Extent {
        Extent { object: self.id, span }
    }

    pub fn into_segments(self) -> Vec<Arc<Segment>> {
        let segment = |((shard, layout), index)| Segment {
            id: SegmentId { object: self.id, index },
            shard,
            layout,
        };
        self.segments.into_iter().zip(0..).map(segment).map(Arc::new).collect()
    }
}
