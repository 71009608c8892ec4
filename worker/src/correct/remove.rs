//! Splits segments into the rows that a condition matches and the rest. No code changes.

use std::{cell::LazyCell, ops::Range, sync::Arc};

use arrow::array::UInt32Array;
use headcount_catalog::{Segment, Split, Table, Version};
use headcount_plan::{Fragment, SqlBinder};
use headcount_proto::internal::Removal;
use headcount_scan::{Host, Plan, locate};

use super::members::{IS_MEMBER, MemberBinder, Members};
use crate::{
    compact::read_rows,
    cores::{Core, Job},
    error::{Result, WorkerError},
    memory::Hold,
    scan::Reader,
    segments::{Encoded, Object, ShardRows, pick},
    service::Shared,
};

/// A segment, and the rows of it that match.
struct Found {
    segment: Arc<Segment>,
    runs: Vec<Range<u32>>,
}

impl Found {
    fn rows(&self) -> u32 {
        self.runs.iter().map(|run| run.end - run.start).sum()
    }
}

pub(super) fn remove(
    shared: &Shared,
    job: &Job,
    table: &Table,
    version: Version,
    removal: Removal,
) -> Result<Vec<Split>> {
    let wants_removed = removal.wants_removed;
    let (whole, partly): (Vec<_>, Vec<_>) = find(shared, job, table, removal)?
        .into_iter()
        .partition(|found| found.rows() == found.segment.layout.rows);
    let halves = job.map(&partly, |found| split(shared, table, found, wants_removed))?;

    // Apart, so that the object which stays holds no trace of the rows that go.
    let (mut kept, mut removed) = (Object::default(), Object::default());
    for (staying, going) in halves {
        kept.add_segments(staying);
        if let Some(going) = going {
            removed.add_segments(going);
        }
    }
    let written = |object: Object| {
        let written = object.write(shared.cache.store(), table, version);
        written.map(|written| written.into_segments().into_iter())
    };
    let (mut kept, mut removed) = (written(kept)?, written(removed)?);
    let split = |found: &Found, kept, removed| Split {
        old: found.segment.id,
        removed_rows: found.rows(),
        kept,
        removed,
    };
    let whole = whole.iter().map(|it| split(it, None, wants_removed.then(|| it.segment.clone())));
    Ok(whole.chain(partly.iter().map(|it| split(it, kept.next(), removed.next()))).collect())
}

fn find(shared: &Shared, job: &Job, table: &Table, removal: Removal) -> Result<Vec<Found>> {
    let Fragment { timezone, plan, .. } = Fragment::from_bytes(&removal.fragment)?;
    let Plan::Rows(mut projection) = plan else {
        return Err(WorkerError::Protocol("a removal takes rows"));
    };
    let host = Finder { core: job.core(), memory: shared.memory.hold(1), rows: table.rows() };
    let members = removal.members.map(Members::decode).transpose()?.map(Arc::new);
    projection.select.filter.extend(members.is_some().then_some(IS_MEMBER));

    let (reader, session) =
        (Reader { table, cache: &shared.cache }, shared.sessions.get(&timezone));
    let earliest = LazyCell::new(|| reader.earliest_time());
    let sql = SqlBinder { session: &session, earliest: &|| *earliest };
    let binder = MemberBinder { sql: &sql, members, columns: &projection.columns };
    let mut found = Vec::new();
    locate(&projection.select, &reader, &binder, &host, |shard, matches| {
        let segment = |place: usize| table.shards[shard as usize][place].clone();
        found.extend(matches.into_iter().map(|(at, runs)| Found { segment: segment(at), runs }));
    })?;
    Ok(found)
}

/// One segment of the rows that stay and, if it is wanted, one of those that go.
fn split(
    shared: &Shared,
    table: &Table,
    found: &Found,
    wants_removed: bool,
) -> Result<(Encoded, Option<Encoded>)> {
    let rows = read_rows(shared, table, &[&found.segment])?;
    let mut goes = vec![false; rows.keys.len()];
    found.runs.iter().for_each(|run| goes[run.start as usize..run.end as usize].fill(true));
    let half = |going: bool| {
        let places = (0..).zip(&goes).filter(|(_, goes)| **goes == going).map(|(place, _)| place);
        let places = UInt32Array::from_iter_values(places);
        let keys = places.values().iter().map(|&place| rows.keys[place as usize]).collect();
        let others = rows.others.iter().map(|(column, all)| Ok((*column, pick(all, &places)?)));
        let others = others.collect::<Result<_>>()?;
        ShardRows { shard: rows.shard, keys, others }.encode(table, &[])
    };
    Ok((half(false)?, wants_removed.then(|| half(true)).transpose()?))
}

struct Finder<'a> {
    core: Core<'a>,
    memory: Hold<'a>,
    rows: u64,
}

impl Host for Finder<'_> {
    fn pause(&self) -> headcount_scan::Result<()> {
        self.core.pause()
    }

    fn may_hold(&self, bytes: usize) -> bool {
        self.memory.set(bytes)
    }

    fn budget(&self) -> usize {
        self.memory.budget
    }

    fn expected_rows(&self) -> usize {
        self.rows as usize
    }
}
