//! `headcount demo`: a cluster, some data and a few queries, with nothing left behind.

mod visits;

use std::time::Instant;

use anyhow::Result;
use futures::stream;
use headcount_client::{Client, Transport};
use headcount_proto::{
    ipc,
    v1::{LoadFinish, LoadRequest, LoadRows, LoadStart, load_request::Part},
};
use tokio_util::sync::CancellationToken;

use crate::{
    human,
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
}

pub async fn run(args: DemoArgs) -> Result<()> {
    let folder = tempfile::TempDir::with_prefix("headcount-demo-")?;
    let token = uuid::Uuid::new_v4().to_string();
    let settings = ServeArgs::private(folder.path(), 2, &token)?;
    let cluster = LocalCluster::start(settings, &CancellationToken::new()).await?;
    eprintln!("Started a coordinator and 2 worker processes at {}", cluster.url);

    let token = Some(headcount_client::Token::fixed(&token)?.into());
    let client = Client::connect(&cluster.url, &Transport { token, ..Transport::default() })?;
    load(&client, args.rows).await?;
    for (remark, query) in TOUR {
        println!("\n-- {remark}\n{query};");
        sql::execute(&client, query, Format::Table, None).await?;
    }
    eprintln!(
        "\nNow with your own files:\n  headcount load visits *.csv\n  headcount sql \"SELECT \
         count(DISTINCT user_id) FROM visits\""
    );
    drop(client);
    cluster.run_until(async {}).await
}

async fn load(client: &Client, total: u64) -> Result<()> {
    eprintln!("Generating and loading {} over {} days", human::rows(total), visits::DAYS);
    let started = Instant::now();
    let start = LoadStart {
        table: "visits".into(),
        schema: ipc::encode(&visits::batch(0..0, total)?.schema(), &[])?,
        key: Some("visitor".into()),
        time: Some("ts".into()),
        ..LoadStart::default()
    };
    let rows = (0..total).step_by(BATCH_ROWS as usize).map(move |first| {
        let rows = first..total.min(first + BATCH_ROWS);
        let batch = visits::batch(rows, total).expect("the columns have one length");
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
