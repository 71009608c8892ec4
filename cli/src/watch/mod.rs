//! `headcount watch`.

mod board;

use std::{
    io::{self, IsTerminal, Write},
    pin::pin,
    time::Duration,
};

use anyhow::Result;
use arrow::{
    array::RecordBatch,
    json::{WriterBuilder, writer::JsonArray},
};
use console::Term;
use futures::{Stream, TryStreamExt};
use headcount_client::{ClientError, Event};
use tokio::time::{Instant, sleep_until};

use self::board::Board;
use crate::{
    connection::{Intent, Target},
    printable::printable,
};

const FRAME: Duration = Duration::from_millis(50);
const HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";
/// The lines of a frame that are not rows.
const MARGIN_LINES: usize = 6;

#[derive(clap::Args)]
pub struct WatchArgs {
    /// A SELECT
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Redrawn in place, with cells that rose in green and those that fell in red
    Table,
    /// One event a line: a snapshot, then the rows that changed
    Json,
}

pub async fn run(args: WatchArgs) -> Result<()> {
    let connection = args.target.connect(Intent::Read).await?;
    let events = connection.client().watch(&args.query);
    let outcome = match args.format {
        Format::Table if io::stdout().is_terminal() => animate(events).await,
        Format::Table => {
            let mut board = Board::default();
            let draw = move |event| {
                board.apply(&event)?;
                Ok(board.draw(usize::MAX, None))
            };
            print_each(events, draw).await
        }
        Format::Json => print_each(events, json).await,
    };
    connection.close().await;
    outcome
}

async fn print_each(
    events: impl Stream<Item = Result<Event, ClientError>>,
    mut text_of: impl FnMut(Event) -> Result<String>,
) -> Result<()> {
    let mut events = pin!(events);
    while let Some(event) = events.try_next().await? {
        print(&(text_of(event)? + "\n"))?;
    }
    Ok(())
}

fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

fn json(event: Event) -> Result<String> {
    let rows = |batch: &RecordBatch| {
        let builder = WriterBuilder::new().with_explicit_nulls(true);
        let mut writer = builder.build::<_, JsonArray>(Vec::new());
        writer.write(batch)?;
        writer.finish()?;
        anyhow::Ok(String::from_utf8(writer.into_inner())?)
    };
    let (version, upserts, deletes) = (event.version, rows(&event.upserts)?, rows(&event.deletes)?);
    let kind = if event.is_snapshot { "snapshot" } else { "change" };
    let line = format!(
        r#"{{"version":{version},"kind":"{kind}","upserts":{upserts},"deletes":{deletes}}}"#
    );
    Ok(if io::stdout().is_terminal() { printable(&line).into_owned() } else { line })
}

/// Draws at most one frame in each `FRAME`, and another when a flash is over.
async fn animate(events: impl Stream<Item = Result<Event, ClientError>>) -> Result<()> {
    let (mut events, mut board) = (pin!(events), Board::default());
    let (mut due, mut free_at) = (None, Instant::now());
    loop {
        tokio::select! {
            biased;
            () = sleep_until(due.unwrap_or(free_at)), if due.is_some() => {
                let (height, width) = Term::stdout().size();
                let frame = board.draw(usize::from(height).saturating_sub(MARGIN_LINES), Some(width));
                let frame = frame.replace('\n', &format!("{CLEAR_LINE}\n"));
                print(&format!("{HOME}{frame}{CLEAR_LINE}\n{CLEAR_BELOW}"))?;
                free_at = Instant::now() + FRAME;
                due = board.next_fade().map(|fade| free_at.max(fade.into()));
            }
            event = events.try_next() => {
                let Some(event) = event? else { return Ok(()) };
                board.apply(&event)?;
                due = Some(free_at);
            }
        }
    }
}
