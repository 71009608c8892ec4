//! A file that was dropped on the console, read just as `headcount load` reads one.

use std::{io::Read, sync::mpsc, time::Instant};

use anyhow::{Result, anyhow};
use clap::{Args, FromArgMatches};
use headcount_client::{Client, ClientError};
use headcount_console::Upload;
use headcount_input::Source;
use tokio::runtime::Handle;
use tonic::Status;

use super::{Load, LoadArgs};

pub fn load(
    client: Client,
    upload: Upload,
    file: Box<dyn Read + Send>,
) -> Result<Vec<String>, Status> {
    let (notes, said) = mpsc::channel();
    let run = || {
        let (args, sources) = (args(&upload)?, vec![Source::from_reader(&upload.file_name, file)?]);
        let (client, notes) = (Some(client), Some(notes));
        Load { args, sources, client, runtime: Handle::current(), started: Instant::now(), notes }
            .run()
    };
    run().map_err(|error| match error.downcast::<ClientError>() {
        Ok(refusal) => refusal.into(),
        Err(error) => Status::invalid_argument(format!("{error:#}")),
    })?;
    Ok(said.try_iter().collect())
}

fn args(upload: &Upload) -> Result<LoadArgs> {
    let flags = [
        ("key", &upload.key),
        ("time", &upload.time),
        ("timezone", &upload.timezone),
        ("date-format", &upload.date_format),
        ("decimal", &upload.decimal),
        ("encoding", &upload.encoding),
        ("delimiter", &upload.delimiter),
    ];
    let flags =
        flags.iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?)));
    let words = flags.chain(["--", &upload.table, "-"].map(String::from));
    let command = LoadArgs::augment_args(clap::Command::new("load").no_binary_name(true));
    let matches = command.mut_args(|flag| flag.env(None)).try_get_matches_from(words);
    let first_line = |error: clap::Error| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or("").trim_start_matches("error: "))
    };
    LoadArgs::from_arg_matches(&matches.map_err(first_line)?).map_err(first_line)
}
