//! Watchers and producers while nodes die.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::*;

const BATCHES: usize = 40;

type Oracle = fn(&[Visit]) -> String;

fn by_country(visits: &[Visit]) -> String {
    let mut groups = BTreeMap::<_, (BTreeSet<_>, i64)>::new();
    for (id, country, cents) in visits {
        let (ids, sum) = groups.entry(country).or_default();
        ids.insert(id);
        *sum += cents;
    }
    let row =
        |(country, (ids, sum)): (_, (BTreeSet<_>, _))| format!("{country},{},{sum}", ids.len());
    groups.into_iter().map(row).collect::<Vec<_>>().join("; ")
}

fn returning(visits: &[Visit]) -> String {
    let mut counts = BTreeMap::<_, u64>::new();
    visits.iter().for_each(|visit| *counts.entry(&visit.0).or_default() += 1);
    let repeats: Vec<_> = counts.into_values().filter(|count| *count > 1).collect();
    format!("{},{}", repeats.len(), repeats.iter().sum::<u64>())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn replayed_events_give_each_versions_answer_through_kills_and_a_change_of_leader() {
    let settings = &[("HEADCOUNT_UPKEEP_INTERVAL", "0.1")];
    let layout = Layout { coordinators: 2, workers: 3, etcd_members: 1, on_s3: false, settings };
    let mut fleet = Fleet::start(layout);
    let leader = fleet.leader();
    fleet.coordinators[leader].sql(CREATE);
    let mut random = StdRng::seed_from_u64(6);
    let mut visit = |_| {
        let (id, country) = (random.random_range(0..400), random.random_range(0..6));
        (format!("u{id}"), format!("c{country}"), random.random_range(1..100))
    };
    let visits: Vec<Visit> = (0..BATCHES * 20).map(&mut visit).collect();

    let queries: [(&str, Oracle); 2] = [
        ("SELECT country, count(DISTINCT id), sum(cents) FROM t GROUP BY 1 ORDER BY 1", by_country),
        (
            "SELECT count(*), coalesce(sum(n), 0) FROM (SELECT count(*) AS n FROM t GROUP BY id) WHERE n > 1",
            returning,
        ),
    ];
    let mut watchers = Vec::new();
    for client in [fleet.client(), fleet.coordinators[1 - leader].client()] {
        for (sql, oracle) in queries {
            let (mut watcher, last) = (Watcher::start(&client, sql).await, oracle(&visits));
            let replay = tokio::spawn(async move {
                let mut seen = vec![(watcher.version, text(&watcher.rows))];
                while text(&watcher.rows) != last {
                    let answer = watcher.answer().await;
                    seen.push((watcher.version, answer));
                }
                seen
            });
            watchers.push((replay, oracle));
        }
    }

    let (batches, queue) = mpsc::unbounded_channel();
    let (replies, mut acknowledged) = mpsc::unbounded_channel();
    let mut appended = Box::pin(fleet.client().append("t", UnboundedReceiverStream::new(queue)));
    tokio::spawn(async move {
        while let Some(reply) = appended.next().await {
            replies.send(reply.unwrap()).unwrap();
        }
    });
    // For each batch, the first and the last version that can have committed it.
    let mut commits: Vec<(u64, u64)> = Vec::new();
    for (index, visits) in visits.chunks(20).enumerate() {
        batches.send(batch(visits)).unwrap();
        match index {
            8 => fleet.workers[0].kill(),
            16 => fleet.coordinators[leader].kill(),
            30 => fleet.workers[1].kill(),
            _ => {}
        }
        let reply = acknowledged.recv().await.unwrap();
        let earlier = commits.last().map_or(0, |commit| commit.1);
        commits.push((if reply.repeated { earlier + 1 } else { reply.version }, reply.version));
    }

    for (replay, oracle) in watchers {
        let seen = replay.await.unwrap();
        assert!(seen.len() > 2);
        for (version, answer) in seen {
            let surely = commits.iter().filter(|commit| commit.1 <= version).count();
            let perhaps = commits.iter().filter(|commit| commit.0 <= version).count();
            let possible = (surely..=perhaps).map(|batches| oracle(&visits[..batches * 20]));
            let possible: Vec<_> = possible.collect();
            assert!(possible.contains(&answer), "at {version}, {answer} is not in {possible:?}");
        }
    }
    let count = fleet.coordinators[1 - leader].sql("SELECT count(*) FROM t");
    assert_eq!(count, visits.len().to_string());
}
