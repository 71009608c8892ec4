//! `headcount sql`.

mod backfill;
mod output;
mod script;
mod shell;

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use headcount_client::{Answer, Client};
use tempfile::NamedTempFile;

pub use self::output::Format;
use self::output::Output;
use crate::{
    connection::{Connection, Intent, Target},
    human,
    interrupt::{cancellable, interruptible},
    printable::printable,
    privacy::ordinary_permissions,
};

#[derive(clap::Args)]
pub struct SqlArgs {
    /// SQL to run. Without it, statements are read from stdin, or in a shell at a terminal
    #[arg(allow_hyphen_values = true)]
    query: Option<String>,
    /// How to write the rows [default: table, or by the name of --output]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the rows to a file, which appears only when it is complete
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: SqlArgs) -> Result<()> {
    let format = match (args.format, &args.output) {
        (Some(format), _) => format,
        (None, Some(path)) => Format::of_file(path)?,
        (None, None) => Format::Table,
    };
    ensure!(format != Format::Parquet || args.output.is_some(), "--format parquet needs --output");
    let mut session = Session { target: args.target, connection: None, format, file: args.output };
    let outcome = match args.query {
        Some(script) => interruptible(session.run_script(&script)).await,
        None if io::stdin().is_terminal() => shell::run(&mut session).await,
        None => {
            let script = io::read_to_string(io::stdin()).context("cannot read SQL from stdin")?;
            interruptible(session.run_script(&script)).await
        }
    };
    if let Some(connection) = session.connection {
        let close = async {
            connection.close().await;
            Ok(())
        };
        cancellable(close).await?;
    }
    outcome
}

/// Connects at its first statement, since only that tells whether to create a missing store.
struct Session {
    target: Target,
    connection: Option<Connection>,
    format: Format,
    file: Option<PathBuf>,
}

impl Session {
    /// Stops at the first statement that fails.
    async fn run_script(&mut self, script: &str) -> Result<()> {
        let statements = script::statements(script);
        ensure!(!statements.is_empty(), "there is no SQL to run");
        ensure!(self.file.is_none() || statements.len() == 1, "--output takes one statement");
        for sql in statements {
            let connection = match self.connection.take() {
                Some(connection) => connection,
                None if headcount_client::keyword(sql) == "CREATE" => {
                    self.target.connect(Intent::Write).await?
                }
                None => self.target.connect(Intent::Read).await?,
            };
            let client = self.connection.insert(connection).client();
            execute(client, sql, self.format, self.file.as_deref()).await?;
        }
        Ok(())
    }
}

/// Runs one statement. Rows go to `file` or stdout, and what happened goes to stderr.
pub async fn execute(
    client: &Client,
    sql: &str,
    format: Format,
    file: Option<&Path>,
) -> Result<()> {
    let started = Instant::now();
    let mut answer = backfill::with_progress(client, sql).await?;
    if !answer.schema().fields().is_empty() {
        match file {
            Some(path) => save(&mut answer, format, path).await?,
            None => write(&mut answer, format, io::stdout(), io::stdout().is_terminal()).await?,
        }
    }
    let time = human::duration(started.elapsed());
    let summary = answer.summary().cloned().unwrap_or_default();
    let done = if summary.message.is_empty() { human::rows(summary.rows) } else { summary.message };
    // Unlike `eprintln!`, this does not panic under `2>&1 | head`.
    let _ = writeln!(io::stderr(), "{} in {time}", printable(&done));
    Ok(())
}

async fn save(answer: &mut Answer, format: Format, path: &Path) -> Result<()> {
    let failed = || format!("cannot write {}", path.display());
    if path.exists() && !path.is_file() {
        // A device or a pipe must be written to, not replaced.
        let device = std::fs::File::create(path).with_context(failed)?;
        return write(answer, format, device, false).await;
    }
    let folder = path.parent().with_context(failed)?;
    let mut file = NamedTempFile::with_prefix_in(".headcount-", folder).with_context(failed)?;
    write(answer, format, &mut file, false).await?;
    let replaced = path.metadata().map(|replaced| replaced.permissions());
    file.as_file().set_permissions(replaced.unwrap_or_else(|_| ordinary_permissions()))?;
    file.persist(path).map(drop).with_context(failed)
}

async fn write(
    answer: &mut Answer,
    format: Format,
    out: impl Write + Send,
    is_terminal: bool,
) -> Result<()> {
    let mut output = Output::start(format, answer.schema(), out, is_terminal)?;
    while let Some(batch) = answer.try_next().await? {
        output.write(&batch)?;
        // Batches that have already arrived would otherwise keep Ctrl-C waiting.
        tokio::task::yield_now().await;
    }
    output.finish()
}
