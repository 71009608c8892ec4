//! The rows of the system tables that need no scan.

use std::{sync::Arc, time::SystemTime};

use datafusion::common::ScalarValue;
use headcount_catalog::Table;
use headcount_proto::v1::{Job, StatusRequest};
use itertools::Itertools;
use tonic::Status;

use super::{Row, number, queries::Record, text};
use crate::{
    coordinator::Coordinator,
    write::{Leader, Origin, Route},
};

pub(super) fn tables(tables: &[Arc<Table>]) -> Vec<Row> {
    let row = |table: &Arc<Table>| {
        vec![
            text(table.name.clone()),
            text(table.custody.retention.clone()),
            number(table.rows()),
            number(table.segments().count() as u64),
            number(table.extents().map(|extent| u64::from(extent.span.len)).sum::<u64>()),
        ]
    };
    tables.iter().map(row).collect()
}

pub(super) async fn shards(
    coordinator: &Coordinator,
    tables: &[Arc<Table>],
) -> Result<Vec<Row>, Status> {
    let mut rows = Vec::new();
    for table in tables {
        let all = (0..table.shard_count()).collect_vec();
        let mut owners = vec![None; all.len()];
        if coordinator.workers.count() > 0 {
            for (worker, shards) in coordinator.workers.share_out(table, &all).await? {
                shards
                    .iter()
                    .for_each(|shard| owners[*shard as usize] = Some(worker.id.to_string()));
            }
        }
        let mean = table.rows() as f64 / all.len() as f64;
        for ((shard, segments), owner) in all.into_iter().zip(&table.shards).zip(owners) {
            let count: u64 = segments.iter().map(|segment| u64::from(segment.layout.rows)).sum();
            rows.push(vec![
                text(table.name.clone()),
                number(u64::from(shard)),
                number(count),
                number(segments.len() as u64),
                number(segments.iter().map(|it| it.layout.stored_bytes()).sum::<u64>()),
                text(owner),
                ScalarValue::Float64((mean > 0.0).then(|| count as f64 / mean)),
            ]);
        }
    }
    Ok(rows)
}

/// The leader runs the jobs.
pub(super) async fn jobs(coordinator: &Coordinator) -> Result<Vec<Row>, Status> {
    let jobs = match coordinator.route(Origin::Client).await? {
        Route::Here => coordinator.jobs.list(),
        Route::Leader(mut leader) => {
            leader.client.status(Leader::request(StatusRequest {})).await?.into_inner().jobs
        }
    };
    let row = |Job { id, kind, table, state, progress, error }| {
        let texts =
            [kind, table, state, progress, error].map(|it| Some(it).filter(|it| !it.is_empty()));
        [number(id)].into_iter().chain(texts.map(text)).collect()
    };
    Ok(jobs.into_iter().map(row).collect())
}

pub(super) fn queries(coordinator: &Coordinator) -> Vec<Row> {
    let row = |Record { id, sql, state, started, duration, rows, error, .. }| {
        let since_1970 = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let taken = duration.unwrap_or_else(|| started.elapsed().unwrap_or_default());
        vec![
            text(id),
            state.into(),
            ScalarValue::TimestampMicrosecond(
                Some(since_1970.as_micros() as i64),
                Some("UTC".into()),
            ),
            taken.as_secs_f64().into(),
            number(duration.map(|_| rows)),
            text(sql),
            text(error),
        ]
    };
    coordinator.queries.list().into_iter().map(row).collect()
}
