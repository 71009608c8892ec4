//! Shows how far `CREATE MATERIALIZED VIEW` has come.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use headcount_client::{Answer, Client, ClientError, keyword};
use indicatif::{ProgressBar, ProgressFinish};

use crate::printable::printable;

const ASK_EVERY: Duration = Duration::from_millis(250);

/// Runs a statement. On a terminal, it shows the backfills that a `CREATE` is waiting for.
pub async fn with_progress(client: &Client, sql: &str) -> Result<Answer, ClientError> {
    let show = async {
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        loop {
            tokio::time::sleep(ASK_EVERY).await;
            let jobs = client.status().await.unwrap_or_default().jobs;
            if let Some(job) =
                jobs.iter().rfind(|it| it.kind == "backfill" && it.state == "running")
            {
                bar.set_message(format!("Filling {}", printable(&job.progress)));
                bar.tick();
            }
        }
    };
    tokio::select! {
        answer = client.query(sql) => answer,
        never = show, if keyword(sql) == "CREATE" && io::stderr().is_terminal() => never,
    }
}
