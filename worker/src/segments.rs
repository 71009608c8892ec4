//! Sorts one shard's rows into segments, and writes them with dictionary chunks as one object.

use std::sync::Arc;

use arrow::array::{Int64Array, UInt32Array};
use headcount_catalog::{Extent, ObjectId, Segment, SegmentId, Store, Table, Version};
use headcount_segment::{
    ColumnId, ColumnRows, ObjectWriter, Physical, SegmentLayout, Span, order_by,
};
use itertools::{ProcessResults, process_results};
use tokio::runtime::Handle;

use crate::error::{Result, WorkerError};

const DIGIT_BITS: usize = 10;
/// Reading so few bytes costs less than asking for them.
pub(crate) const SMALL_BYTES: u64 = 64 << 10;

pub(crate) fn is_small(segment: &Segment) -> bool {
    segment.layout.stored_bytes() <= SMALL_BYTES
}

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
        let period = |time: Option<i64>| {
            time.map_or(0, |time| cuts.partition_point(|&cut| cut <= time) as u32)
        };
        let periods = match self.times(table).filter(|_| !cuts.is_empty()) {
            Some(times) => times.iter().map(period).collect(),
            None => vec![0; self.keys.len()],
        };
        let by_key = order_by_key(&self.keys);
        let (by_period, starts) = order_by(&gather(&periods, &by_key), 0, cuts.len() + 1);
        let mut encoded =
            Encoded { shard: self.shard, writer: ObjectWriter::default(), layouts: Vec::new() };
        for ends in starts.windows(2).filter(|ends| ends[0] < ends[1]) {
            let order =
                UInt32Array::from(gather(&by_key, &by_period[ends[0] as usize..ends[1] as usize]));
            let keys = gather(&self.keys, order.values());
            let others = self.others.iter();
            let others = others.map(|(column, rows)| Ok((*column, pick(rows, &order)?)));
            let segment = |others: ProcessResults<_, WorkerError>| {
                encoded.writer.segment((table.key, &keys), others)
            };
            let layout = process_results(others, segment)??;
            encoded.layouts.push(layout);
        }
        Ok(encoded)
    }
}

/// The places of `keys` in stable order, by a radix sort.
fn order_by_key(keys: &[u32]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..keys.len() as u32).collect();
    if keys.len() < 1 << DIGIT_BITS {
        order.sort_by_key(|&place| keys[place as usize]);
        return order;
    }
    let bits = 32 - keys.iter().fold(0, |any, key| any | key).leading_zeros();
    for shift in (0..bits).step_by(DIGIT_BITS) {
        let digits: Vec<u32> = order
            .iter()
            .map(|&place| (keys[place as usize] >> shift) % (1 << DIGIT_BITS))
            .collect();
        order = gather(&order, &order_by(&digits, 0, 1 << DIGIT_BITS).0);
    }
    order
}

pub(crate) fn gather(numbers: &[u32], places: &[u32]) -> Vec<u32> {
    places.iter().map(|&place| numbers[place as usize]).collect()
}

/// The rows at `places`.
pub(crate) fn pick(rows: &ColumnRows, places: &UInt32Array) -> Result<ColumnRows> {
    Ok(match rows {
        ColumnRows::Codes(codes) => ColumnRows::Codes(gather(codes, places.values())),
        ColumnRows::Plain(values) => ColumnRows::Plain(values.take(places)?),
    })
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
