//! `headcount demo`: a cluster, some data and a few queries, with nothing left behind.

mod traffic;
mod visits;

use std::{
    io::{self, Write},
    time::Instant,
};

use anyhow::Result;
use futures::stream;
use headcount_client::{Client, Transport};
use headcount_proto::{
    ipc,
    v1::{LoadFinish, LoadRequest, LoadRows, LoadStart, load_request::Part},
};
use tokio_util::sync::CancellationToken;

use self::visits::Visits;
use crate::{
    human,
    interrupt::drain_on_signal,
    server::serve::{LocalCluster, ServeArgs},
    sql::{self, Format},
};

const BATCH_ROWS: u64 = 65_536;

const TOUR: [(&str, &str); 6] = [
    (
        "How many people came? The IDs are text, and the count is exact.",
        "SELECT count(*) AS views, count(DISTINCT visitor) AS visitors FROM visits",
    ),
    (
        "Daily visitors and buyers, in one pass.",
        "SELECT CAST(ts AS DATE) AS day, count(DISTINCT visitor) AS visitors,
       count(DISTINCT visitor) FILTER (WHERE cents > 0) AS buyers
FROM visits WHERE ts < TIMESTAMP '2026-03-08' GROUP BY 1 ORDER BY 1",
    ),
    (
        "People use several channels, so the total is less than the sum of its parts.",
        "SELECT channel, count(DISTINCT visitor) AS visitors
FROM visits GROUP BY ROLLUP (channel) ORDER BY 2",
    ),
    (
        "An estimate beside the exact count.",
        "SELECT country, count(DISTINCT visitor) AS exact, approx_count_distinct(visitor) AS estimate
FROM visits GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
    ),
    (
        "The table is sharded by visitor, so for that count each worker sends only numbers.",
        "EXPLAIN ANALYZE SELECT country, count(DISTINCT visitor) FROM visits GROUP BY 1",
    ),
    (
        "For any other ID the workers send bitmaps, never the IDs.",
        "EXPLAIN ANALYZE SELECT count(DISTINCT device_id) FROM visits",
    ),
];

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Page views to generate, by a tenth as many visitors
    #[arg(long, default_value_t = 5_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    rows: u64,
    /// Keep running with visits coming in, and print the address of the console
    #[arg(long)]
    live: bool,
}

pub async fn run(args: DemoArgs) -> Result<()> {
    let folder = tempfile::TempDir::with_prefix("headcount-demo-")?;
    let token = uuid::Uuid::new_v4().to_string();
    let settings = ServeArgs::private(folder.path(), 2, &token)?;
    let cluster = LocalCluster::start(settings, &CancellationToken::new()).await?;
    eprintln!("Started a coordinator and 2 worker processes at {}", cluster.url);

    let console = format!("{}/#/explore?by=country&live=1&token={token}", cluster.url);
    let token = Some(headcount_client::Token::fixed(&token)?.into());
    let client = Client::connect(&cluster.url, &Transport { token, ..Transport::default() })?;
    if args.live {
        let (stop, _signals) = drain_on_signal()?;
        let live = stop.run_until_cancelled(go_live(&client, args.rows, &console));
        live.await.transpose()?;
        drop(client);
        return cluster.run_until(async {}).await;
    }
    load(&client, Visits::in_march(args.rows)).await?;
    for (remark, query) in TOUR {
        writeln!(io::stdout(), "\n-- {remark}\n{query};")?;
        sql::execute(&client, query, Format::Table, None).await?;
    }
    eprintln!(
        "\nNow with your own files:\n  headcount load visits *.csv\n  headcount sql \"SELECT \
         count(DISTINCT user_id) FROM visits\""
    );
    drop(client);
    cluster.run_until(async {}).await
}

async fn go_live(client: &Client, rows: u64, console: &str) -> Result<()> {
    let history = Visits::until_now(rows);
    load(client, history).await?;
    let rate = traffic::ROWS_A_SECOND;
    eprintln!("Adding {rate} rows a second. Ctrl-C stops, and deletes it all. The console is at");
    writeln!(io::stdout(), "{console}")?;
    traffic::send(client, history).await
}

async fn load(client: &Client, history: Visits) -> Result<()> {
    let total = history.total;
    eprintln!("Generating and loading {} over {} days", human::rows(total), visits::DAYS);
    let started = Instant::now();
    let start = LoadStart {
        table: "visits".into(),
        schema: ipc::encode(&history.batch(0..0).schema(), &[])?,
        key: Some("visitor".into()),
        time: Some("ts".into()),
        ..LoadStart::default()
    };
    let rows = (0..total).step_by(BATCH_ROWS as usize).map(move |first| {
        let rows = first..total.min(first + BATCH_ROWS);
        let batch = history.batch(rows);
        let row_count = batch.num_rows() as u32;
        let arrow = ipc::encode(&batch.schema(), &[batch]).expect("plain columns encode");
        Part::Rows(LoadRows { arrow, row_count, boundary: false })
    });
    let parts = [Part::Start(start)].into_iter().chain(rows);
    let parts = parts.chain([Part::Finish(LoadFinish::default())]);
    let loaded =
        client.load(stream::iter(parts.map(|part| LoadRequest { part: Some(part) }))).await?;
    eprintln!("Loaded {} in {}", human::rows(loaded.rows), human::duration(started.elapsed()));
    Ok(())
}
