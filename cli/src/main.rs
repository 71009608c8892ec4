//! The `headcount` command.

mod backup;
mod connection;
mod credentials;
mod demo;
mod folder;
mod human;
mod interrupt;
mod load;
mod printable;
mod privacy;
mod server;
mod sql;
mod status;
mod watch;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::{
    interrupt::{Interrupted, interruptible},
    printable::printable,
    server::{roles, serve},
};

const DEFAULT_DATA: &str = "./headcount-data";

/// Exact distinct counts, fast.
#[derive(Parser)]
#[command(name = "headcount", version)]
enum Command {
    /// Start a local cluster, load generated visits, run a few queries and exit
    Demo(demo::DemoArgs),
    /// Load files into a table, all or nothing
    Load(Box<load::LoadArgs>),
    /// Run SQL, or open a shell
    Sql(sql::SqlArgs),
    /// Show a query's answer, and keep it current
    Watch(watch::WatchArgs),
    /// Show nodes, tables and jobs; succeed only if queries can be answered
    Status(connection::Target),
    /// Copy one consistent version of the data, or what is new since the last copy
    Backup(backup::BackupArgs),
    /// Check every stored object; succeed only if all are intact
    Verify(connection::Target),
    /// Run a coordinator and its workers on this machine
    Serve(serve::ServeArgs),
    /// Run one coordinator of a cluster
    Coordinator(roles::CoordinatorArgs),
    /// Run one worker of a cluster
    Worker(roles::WorkerArgs),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    async fn run(self) -> Result<()> {
        match self {
            Self::Demo(args) => interruptible(demo::run(args)).await,
            Self::Load(args) => interruptible(load::run(*args)).await,
            Self::Sql(args) => sql::run(args).await,
            Self::Watch(args) => interruptible(watch::run(args)).await,
            Self::Status(target) => interruptible(status::run(target)).await,
            Self::Backup(args) => interruptible(backup::backup(args)).await,
            Self::Verify(target) => interruptible(backup::verify(target)).await,
            Self::Serve(args) => serve::run(args).await,
            Self::Coordinator(args) => roles::coordinator(args).await,
            Self::Worker(args) => roles::worker(args).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "headcount", &mut script);
                Ok(io::Write::write_all(&mut io::stdout(), &script)?)
            }
        }
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    privacy::keep_new_files_private();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A thread that is blocked on input must not keep the process alive.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Interrupted>() => interrupt::EXIT_CODE.into(),
        Err(error) if reader_has_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            report(&error);
            ExitCode::FAILURE
        }
    }
}

/// As in `headcount sql … | head`, which is no failure.
fn reader_has_left(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn report(error: &anyhow::Error) {
    eprintln!("error: {}", printable(&format!("{error:#}")));
}
