//! Server logs, on stderr.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Logs")]
pub struct Logging {
    /// The least level to log, or a filter such as `warn,headcount=debug`
    #[arg(
        long,
        env = "HEADCOUNT_LOG",
        value_name = "FILTER",
        default_value = "warn,headcount=info"
    )]
    pub log: String,
    /// Text, or one JSON object a line
    #[arg(long, env = "HEADCOUNT_LOG_FORMAT", value_enum, default_value = "text")]
    pub log_format: LogFormat,
}

impl Logging {
    pub fn start(&self) -> Result<()> {
        let filter = EnvFilter::try_new(&self.log).context("--log is not a valid filter")?;
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
        match self.log_format {
            LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).with_target(false).init(),
            LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        }
        Ok(())
    }
}
