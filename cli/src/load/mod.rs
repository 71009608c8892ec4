//! `headcount load`: reads the user's files here, and sends their rows as one atomic load.

mod args;
pub mod browser;
mod follow;
mod narrow;
mod preview;
mod progress;
mod rejects;
mod upload;
mod wire;

use std::time::Instant;

use anyhow::Result;
use headcount_client::{Client, ClientError};
use headcount_input::{Chunk, Destination, Input, InputError, Plan, Report, Source, locate};
use tokio::{runtime::Handle, task::spawn_blocking};
use tonic::Code;

pub use self::args::LoadArgs;
use self::{progress::Progress, rejects::Rejects, upload::Upload};
use crate::{connection::Intent, human, printable::printable, server::MissingStore};

pub async fn run(args: LoadArgs) -> Result<()> {
    if args.follow {
        return follow::run(args).await;
    }
    let started = Instant::now();
    // Before connecting, so that a mistyped name does not create a store.
    let sources = find(args.files.clone()).await?;
    if let Some(path) = &args.rejects {
        rejects::check_path(path, &sources)?;
    }
    let intent = if args.dry_run { Intent::Read } else { Intent::Write };
    let connection = match args.target.connect(intent).await {
        Err(error) if args.dry_run && error.is::<MissingStore>() => None,
        connection => Some(connection?),
    };
    let client = connection.as_ref().map(|connection| connection.client().clone());
    let load = Load { args, sources, client, runtime: Handle::current(), started, notes: None };
    let outcome = spawn_blocking(move || load.run()).await;
    if let Some(connection) = connection {
        connection.close().await;
    }
    outcome?
}

async fn find(names: Vec<String>) -> Result<Vec<Source>> {
    let runtime = Handle::current();
    let open_bucket = move |url: &str| match headcount_catalog::open_s3(url) {
        Ok((bucket, _)) => Ok((bucket, runtime.clone())),
        Err(error) => Err(error.to_string()),
    };
    let located = spawn_blocking(move || locate(&names, &open_bucket)).await??;
    say(located.note());
    Ok(located.sources)
}

fn say(notes: impl IntoIterator<Item = impl AsRef<str>>) {
    notes.into_iter().for_each(|note| eprintln!("{}", printable(note.as_ref())));
}

/// Runs on a thread that may block.
struct Load {
    args: LoadArgs,
    sources: Vec<Source>,
    /// `None` for a dry run where there is no store yet.
    client: Option<Client>,
    runtime: Handle,
    started: Instant,
    /// Takes what would be said on the terminal.
    notes: Option<std::sync::mpsc::Sender<String>>,
}

impl Load {
    fn tell(&self, notes: impl IntoIterator<Item = impl AsRef<str>>) {
        let Some(listener) = &self.notes else { return say(notes) };
        notes.into_iter().for_each(|note| drop(listener.send(note.as_ref().into())));
    }

    fn run(&self) -> Result<()> {
        match self.against_current_table() {
            // Another run of the same job committed some of the files first.
            Err(error)
                if error.downcast_ref().and_then(ClientError::code)
                    == Some(Code::AlreadyExists) =>
            {
                self.against_current_table()
            }
            outcome => outcome,
        }
    }

    fn against_current_table(&self) -> Result<()> {
        let name = &self.args.table;
        let described =
            self.client.as_ref().map(|client| self.runtime.block_on(client.get_table(name)));
        let table = described.transpose()?.flatten().map(wire::table).transpose()?;
        let is_new = table.is_none();
        if let Some(table) = &table {
            wire::check_flags(&self.args, table)?;
        }
        let destination = Destination { name: name.clone(), table };
        let mut input = Input::open(self.sources.clone(), self.args.options(), destination)?;
        self.tell(input.skip_notes());
        if input.file_count() == 0 {
            self.tell([format!("Nothing new to load into {name}")]);
            return Ok(());
        }
        let outcome = match self.attempt(&input, is_new) {
            Err(error) if matches!(error.downcast_ref(), Some(InputError::SampleMisled)) => {
                let progress = Progress::start("Finding the types", input.bytes());
                input.survey(|bytes| {
                    progress.advance(bytes);
                    Ok(())
                })?;
                drop(progress);
                self.attempt(&input, is_new)
            }
            outcome => outcome,
        };
        match outcome {
            Err(error)
                if !is_new && matches!(error.downcast_ref(), Some(InputError::NoColumns)) =>
            {
                let replaces = self.args.replace.is_some();
                anyhow::ensure!(!replaces, "the input has no rows, so nothing was replaced");
                self.tell([format!("Nothing to load into {name}: the input is empty")]);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn attempt(&self, input: &Input, is_new: bool) -> Result<()> {
        let plan = input.plan()?;
        let mut rejects = self.args.rejects.as_deref().map(Rejects::create).transpose()?;
        let progress =
            Progress::start(if self.args.dry_run { "Checking" } else { "Loading" }, input.bytes());
        let mut read = |take: &mut dyn FnMut(&Chunk) -> Result<()>| {
            read_all(input, &plan, |chunk| {
                rejects.iter_mut().try_for_each(|rejects| rejects.write(&chunk.bad_rows))?;
                take(&chunk)?;
                progress.advance(chunk.bytes);
                Ok(())
            })
        };

        let Some(client) = self.client.as_ref().filter(|_| !self.args.dry_run) else {
            let mut preview = preview::Preview::default();
            let report = read(&mut |chunk| preview.add(chunk))?;
            drop(progress);
            self.tell(plan.notes.iter().chain(&report.notes));
            return preview.print(&self.args.table, &plan, is_new);
        };
        let mut upload =
            Upload::start(client, &self.runtime, wire::start(&self.args, &plan, is_new)?);
        let report = match read(&mut |chunk| upload.send(chunk)) {
            Ok(report) => report,
            Err(error) => return Err(upload.abandon(error)),
        };
        // Before the commit, so that no row is left out without a record of it.
        let rejected = rejects.map(Rejects::keep).transpose()?.flatten();
        progress.committing();
        let response = upload.finish(wire::finish(&plan, &report))?;
        drop(progress);

        let (table, rows) = (&self.args.table, human::rows(response.rows));
        if response.repeated {
            self.tell([format!("Skipped: this --load-id has already loaded {rows} into {table}")]);
            return Ok(());
        }
        self.tell(plan.notes.iter().chain(&report.notes).chain(&rejected));
        self.tell(is_new.then(|| format!("Created table {table} with {}", preview::roles(&plan))));
        let replaced = match self.args.replace {
            Some(_) => format!(" in place of {}", human::rows(response.removed)),
            None => String::new(),
        };
        let files = match input.file_count() {
            1 => String::new(),
            count => format!(" from {count} files"),
        };
        self.tell([format!(
            "Loaded {rows}{files} into {table}{replaced} in {}",
            human::duration(self.started.elapsed())
        )]);
        Ok(())
    }
}

/// [`Input::read`], for a `take` that has errors of its own.
fn read_all(
    input: &Input,
    plan: &Plan,
    mut take: impl FnMut(Chunk) -> Result<()>,
) -> Result<Report> {
    let mut failure = None;
    let report = input.read(plan, |chunk| {
        take(chunk).map_err(|error| {
            failure = Some(error);
            InputError::Stopped
        })
    });
    report.map_err(|error| failure.unwrap_or_else(|| error.into()))
}
