//! The policy, run to its end against a model of a worker.

use std::collections::{BTreeMap, HashMap};

use headcount_catalog::{Extent, SegmentId, TableId, Version};
use headcount_segment::{SegmentLayout, Span};

use super::*;

const LOADS: i64 = 2000;

type RowsByDay = BTreeMap<i64, u64>;

fn object(random: u64) -> ObjectId {
    ObjectId { table: TableId(1), job_version: Version(0), random }
}

#[derive(Default)]
struct Shard {
    segments: HashMap<SegmentId, (Arc<Segment>, RowsByDay)>,
    jobs: u64,
    rows_written: u64,
}

impl Shard {
    /// One job's output: a segment for each large day, and for each run of small ones.
    fn write(&mut self, days: RowsByDay) {
        let mut runs = vec![RowsByDay::new()];
        for (day, rows) in days {
            if rows >= RUN_ROWS || runs.last().unwrap().values().sum::<u64>() >= RUN_ROWS {
                runs.push(RowsByDay::new());
            }
            runs.last_mut().unwrap().insert(day, rows);
        }
        self.jobs += 1;
        for (run, index) in runs.into_iter().filter(|run| !run.is_empty()).zip(0..) {
            let rows = run.values().sum::<u64>();
            self.rows_written += rows;
            let id = SegmentId { object: object(self.jobs), index };
            let layout = SegmentLayout { rows: rows as u32, columns: Vec::new(), key_set: None };
            self.segments.insert(id, (Arc::new(Segment { id, shard: 0, layout }), run));
        }
    }

    fn compact(&mut self, pace: Pace) {
        for _ in 0..20 {
            let in_order = self.segments.values().sorted_by_key(|(segment, _)| segment.id);
            let pieces = in_order.map(|(segment, days)| Piece {
                days: (*days.keys().next().unwrap(), *days.keys().last().unwrap()),
                segment,
            });
            let merges = plan_shard(pieces.collect(), pace, u64::MAX);
            if merges.is_empty() {
                return;
            }
            for merge in merges {
                let days = merge.iter().flat_map(|it| self.segments.remove(&it.id).unwrap().1);
                let days = days.into_grouping_map().sum();
                assert!(days.values().sum::<u64>() <= MAX_MERGE_ROWS);
                self.write(days.into_iter().collect());
            }
        }
        panic!("compaction does not come to an end");
    }
}

/// Loads one by one, and compares with all the rows loaded at once.
fn check(load: impl Fn(i64) -> RowsByDay) {
    let (mut shard, mut bulk) = (Shard::default(), Shard::default());
    let all = (0..LOADS).flat_map(&load).into_grouping_map().sum();
    bulk.write(all.into_iter().collect());
    let mut most = 0;
    for number in 0..LOADS {
        shard.write(load(number));
        shard.compact(Pace::Busy);
        most = most.max(shard.segments.len());
    }
    shard.compact(Pace::Quiet);
    let (settled, ideal) = (shard.segments.len(), bulk.segments.len());
    let rewrites = shard.rows_written / bulk.rows_written;
    let report = format!("{most} segments at most, {settled} for {ideal}, {rewrites} writes a row");
    assert!(settled <= 2 * ideal + 1 && most <= 16 * ideal + 16 && rewrites <= 10, "{report}");
}

#[test]
fn loads_in_order_of_time_end_like_a_bulk_load() {
    check(|load| [(load * 30 / LOADS, 780)].into());
}

#[test]
fn loads_that_each_hold_every_day_end_like_a_bulk_load() {
    check(|_| (0..30).map(|day| (day, 26)).collect());
}

#[test]
fn years_of_small_days_end_like_a_bulk_load() {
    check(|load| [(load / 2, 20)].into());
}

#[test]
fn loads_with_late_rows_end_like_a_bulk_load() {
    check(|load| [(load / 70 - 1 - load % 9, 3), (load / 70, 200)].into());
}

#[test]
fn a_table_without_time_ends_like_a_bulk_load() {
    check(|_| [(0, 100)].into());
}

#[test]
fn a_late_row_does_not_rewrite_the_table() {
    let mut shard = Shard::default();
    shard.write((0..30).map(|day| (day, 50_000)).collect());
    let loaded = shard.rows_written;
    shard.write([(0, 1), (29, 1)].into());
    shard.compact(Pace::Quiet);
    assert!(shard.rows_written - loaded < 200_000);
}

#[test]
fn a_dictionary_that_grows_a_value_at_a_time_stays_in_few_chunks() {
    let chunk = |first_code, len: u32| {
        let span = Span { offset: 0, len: len * 20, checksum: 0 };
        Chunk { extent: Extent { object: object(0), span }, part: None, first_code, len }
    };
    let mut chunks = Vec::new();
    for code in 1..=5000 {
        chunks.push(chunk(code, 1));
        let pace = if code == 5000 { Pace::Quiet } else { Pace::Busy };
        for merged in plan_dictionary(&chunks.clone(), false, pace, u64::MAX) {
            let start = chunks.iter().position(|chunk| *chunk == merged[0]).unwrap();
            let new = chunk(merged[0].first_code, merged.iter().map(|it| it.len).sum());
            chunks.splice(start..start + merged.len(), [new]);
        }
        assert!(chunks.len() <= 24, "{} chunks", chunks.len());
    }
    assert_eq!(chunks, [chunk(1, 5000)]);
}
