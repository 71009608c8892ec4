//! `demo --live`: visits that keep coming.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use futures::{TryStreamExt, stream};
use headcount_client::Client;
use tokio::time::{MissedTickBehavior, interval};

use super::visits::{self, Visits};

const EVERY: Duration = Duration::from_millis(200);
const ROWS_AT_A_TIME: u64 = 20;
pub const ROWS_A_SECOND: u128 = ROWS_AT_A_TIME as u128 * 1000 / EVERY.as_millis();

/// Goes on from the end of `history`, and returns only if it fails.
pub async fn send(client: &Client, history: Visits) -> Result<()> {
    let mut ticks = interval(EVERY);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let batches = stream::unfold((ticks, history.total), move |(mut ticks, first)| async move {
        ticks.tick().await;
        let (next, now) = (first + ROWS_AT_A_TIME, visits::now());
        Some((visits::batch(first..next, next, |_| now), (ticks, next)))
    });
    let mut acknowledgements = pin!(client.append("visits", batches));
    while acknowledgements.try_next().await?.is_some() {}
    Ok(())
}
