//! Appends to a running server's `visits` table on a schedule, and times each batch from when it
//! was due to when each watcher has been pushed a change that holds it. `bench/live.py` runs it.

mod rows;

use std::{path::PathBuf, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream};
use headcount_client::{Client, Transport};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use self::rows::Rows;

const BATCH_EVERY: Duration = Duration::from_millis(10);
const SINGLE_ROW_EVERY: Duration = Duration::from_millis(100);
/// After a bulk load, the first row makes a worker index the dictionaries.
const WARM_UP: Duration = Duration::from_secs(5);
/// For the last changes to arrive.
const SETTLE: Duration = Duration::from_secs(2);

const GROUPS: [&str; 5] = ["", "CAST(ts AS DATE)", "country", "device", "channel"];
const FILTERS: [&str; 5] =
    ["true", "ts >= '2026-03-25'", "country = 'AA'", "device = 'phone'", "channel = 'direct'"];

#[derive(Parser)]
struct Args {
    #[arg(long)]
    server: String,
    /// A file that generate.py wrote
    #[arg(long)]
    sample: PathBuf,
    #[arg(long, default_value_t = 100)]
    watchers: usize,
    /// Rows a second
    #[arg(long, default_value_t = 200_000)]
    rate: usize,
    #[arg(long, default_value_t = 60)]
    seconds: usize,
    /// How many single rows to send first, ten a second
    #[arg(long, default_value_t = 100)]
    single_rows: usize,
}

/// A version, and when it was due or was heard of.
type Moment = (u64, Instant);

/// Twenty counts: each grouping with each filter on another column.
fn queries() -> Vec<String> {
    let pairs = (0..GROUPS.len()).flat_map(|group| (0..FILTERS.len()).map(move |it| (group, it)));
    let query = |(group, filter): (usize, usize)| {
        let count = format!("count(DISTINCT visitor) FROM visits WHERE {}", FILTERS[filter]);
        match GROUPS[group] {
            "" => format!("SELECT {count}"),
            group => format!("SELECT {group}, {count} GROUP BY 1"),
        }
    };
    let mut queries: Vec<_> = pairs.filter(|(a, b)| a != b || *a == 0).map(query).collect();
    queries.truncate(20);
    queries
}

/// Has a connection of its own. Returns once it has its snapshot.
async fn start_watcher(server: &str, sql: &str) -> Result<watch::Receiver<Vec<Moment>>> {
    let mut events = Client::connect(server, &Transport::default())?.watch(sql).boxed();
    events.try_next().await?;
    let (heard, receiver) = watch::channel(Vec::new());
    tokio::spawn(async move {
        while let Some(event) = events.next().await {
            let version = event.expect("the watch goes on").version;
            heard.send_modify(|heard| heard.push((version, Instant::now())));
        }
    });
    Ok(receiver)
}

/// Each batch's version, and when it was due. A batch that is late does not move the next.
async fn send(
    client: &Client,
    rows: Arc<Rows>,
    numbers: std::ops::Range<usize>,
    (batch_rows, every): (usize, Duration),
) -> Result<Vec<Moment>> {
    let (began, first) = (Instant::now(), numbers.start);
    let due = move |index: usize| began + every * index as u32;
    let batches = stream::iter(numbers).then(move |number| {
        let batch = rows.batch(number, batch_rows, (every * number as u32).as_millis() as i64);
        async move {
            sleep_until(due(number - first)).await;
            batch
        }
    });
    let (mut replies, mut sent) = (pin!(client.append("visits", batches)), Vec::new());
    while let Some(reply) = replies.try_next().await? {
        sent.push((reply.version, due(sent.len())));
    }
    sleep(SETTLE).await;
    Ok(sent)
}

/// With `all_change`, a batch waits for the next event however late. Otherwise one that has no event
/// before the next batch's version is taken to have left that watcher's answer as it was.
fn report(
    what: &str,
    sent: &[Moment],
    watchers: &[watch::Receiver<Vec<Moment>>],
    all_change: bool,
) -> Result<()> {
    let mut waits = Vec::new();
    for heard in watchers.iter().map(|watcher| watcher.borrow()) {
        for (index, (version, due)) in sent.iter().enumerate() {
            let event = heard.get(heard.partition_point(|event| event.0 < *version));
            if all_change {
                waits.push(event.context("a watcher never heard of the last rows")?.1 - *due);
            } else if let Some((told, at)) = event
                && sent.get(index + 1).is_none_or(|next| *told < next.0)
            {
                waits.push(*at - *due);
            }
        }
    }
    ensure!(!waits.is_empty(), "no watcher was told of a change");
    waits.sort();
    let at = |share: f64| waits[((waits.len() - 1) as f64 * share) as usize].as_secs_f64() * 1e3;
    let commits = sent.chunk_by(|a, b| a.0 == b.0).count();
    println!(
        "{what}: median {:.1} ms, 99th percentile {:.1} ms, worst {:.1} ms ({} pushes timed, {commits} commits)",
        at(0.5),
        at(0.99),
        at(1.0),
        waits.len()
    );
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let batches_a_second = (Duration::from_secs(1).as_millis() / BATCH_EVERY.as_millis()) as usize;
    let batch_rows = (args.rate / batches_a_second).max(1);
    let rows = Arc::new(Rows::read(&args.sample, batch_rows)?);
    let (began, mut watchers) = (Instant::now(), Vec::new());
    for sql in queries().iter().cycle().take(args.watchers) {
        watchers.push(start_watcher(&args.server, sql).await?);
    }
    println!("{} watchers had their snapshots in {:.1?}", watchers.len(), began.elapsed());

    let client = Client::connect(&args.server, &Transport::default())?;
    let first = send(&client, rows.clone(), 0..1, (1, SINGLE_ROW_EVERY)).await?;
    report("The first row", &first, &watchers, false)?;
    sleep(WARM_UP).await;
    let singles = 1..1 + args.single_rows;
    if !singles.is_empty() {
        let sent = send(&client, rows.clone(), singles.clone(), (1, SINGLE_ROW_EVERY)).await?;
        report("Single rows", &sent, &watchers, false)?;
    }
    let batches = singles.end..singles.end + args.seconds * batches_a_second;
    if !batches.is_empty() {
        let sent = send(&client, rows, batches, (batch_rows, BATCH_EVERY)).await?;
        report(&format!("{} rows a second", args.rate), &sent, &watchers, true)?;
    }
    Ok(())
}
