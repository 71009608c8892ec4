//! Keeps `serve`'s worker processes running.

use std::{
    env,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use tokio::{process::Command, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::{CacheArgs, NodeArgs, Resources};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// The pause before a restart doubles up to this, and a worker that lives this long resets it.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Workers {
    supervisors: JoinSet<anyhow::Error>,
    started: CancellationToken,
    stop: CancellationToken,
}

impl Workers {
    pub fn spawn(
        count: usize,
        coordinator: &str,
        data: &str,
        share: Resources,
        node: &NodeArgs,
        cache: &CacheArgs,
    ) -> Result<Self> {
        let program = env::current_exe().context("cannot find this program's own path")?;
        let (started, stop) = (CancellationToken::new(), CancellationToken::new());
        let mut supervisors = JoinSet::new();
        for id in (1..=count).map(|number| format!("worker-{number}")) {
            let mut command = Command::new(&program);
            command.args(["worker", "--supervised", "--id", &id, "--join", coordinator]);
            command.args(["--data", data, "--threads", &share.threads.to_string()]);
            command.args(["--memory-limit", &share.memory_bytes.to_string()]);
            if let Some(folder) = &cache.cache_dir {
                command.arg("--cache-dir").arg(folder.join(&id));
            }
            command.args(["--cache-size", &(cache.cache_size / count as u64).to_string()]);
            pass_on(node, &mut command);
            // In a group of its own, a worker does not get the Ctrl-C meant for `serve`.
            command.stdin(Stdio::piped()).process_group(0).kill_on_drop(true);
            supervisors.spawn(supervise(id, command, started.clone(), stop.clone()));
        }
        Ok(Self { supervisors, started, stop })
    }

    /// Until [`Self::keep_running`], a worker that fails is not restarted: its settings are wrong.
    pub async fn failure_to_start(&mut self) -> anyhow::Error {
        let ended = self.supervisors.join_next().await.expect("there is at least one worker");
        ended.unwrap_or_else(Into::into)
    }

    pub fn keep_running(&self) {
        self.started.cancel();
    }

    /// Workers hold nothing but caches, so they are simply killed.
    pub async fn stop(self) {
        self.stop.cancel();
        self.supervisors.join_all().await;
    }
}

/// A worker takes only the settings that are meant for it, and secrets only by its environment.
fn pass_on(node: &NodeArgs, command: &mut Command) {
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"HEADCOUNT_") {
            command.env_remove(name);
        }
    }
    let credentials = &node.access.credentials;
    command.envs(credentials.token.iter().map(|token| ("HEADCOUNT_TOKEN", token)));
    command.envs(credentials.token_file.iter().map(|file| ("HEADCOUNT_TOKEN_FILE", file)));
    command.env("HEADCOUNT_LOG", &node.logging.log);
    let format = node.logging.log_format.to_possible_value();
    command.envs(format.iter().map(|format| ("HEADCOUNT_LOG_FORMAT", format.get_name())));
}

/// Returns why it stopped supervising.
async fn supervise(
    id: String,
    mut command: Command,
    started: CancellationToken,
    stop: CancellationToken,
) -> anyhow::Error {
    let mut pause = FIRST_PAUSE;
    loop {
        let began = Instant::now();
        let ended = match run(&mut command, &stop).await {
            Ok(status) => anyhow!("{id} ended with {status}"),
            Err(error) => anyhow!("{id} could not be run: {error}"),
        };
        if stop.is_cancelled() || !started.is_cancelled() {
            return ended;
        }
        tracing::warn!("{ended}; starting it again");
        pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause * 2 };
        pause = pause.min(LONGEST_PAUSE);
        if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            return ended;
        }
    }
}

async fn run(
    command: &mut Command,
    stop: &CancellationToken,
) -> std::io::Result<std::process::ExitStatus> {
    let mut child = command.spawn()?;
    // `wait` would close the pipe, which tells the worker that this process has died.
    let _lifeline = child.stdin.take();
    if stop.run_until_cancelled(child.wait()).await.is_none() {
        child.start_kill()?;
    }
    child.wait().await
}
