//! The interactive shell.

use anyhow::{Result, ensure};
use rustyline::{Config, DefaultEditor, error::ReadlineError};

use super::{Session, script};
use crate::interrupt::cancellable;

const HELP: &str = "End a statement with ';'. Ctrl-C cancels it, and Ctrl-D or 'exit' leaves.
Try SHOW TABLES; or DESCRIBE a_table; or EXPLAIN ANALYZE before a query.";

pub async fn run(session: &mut Session) -> Result<()> {
    ensure!(session.file.is_none(), "--output needs a query");
    let config = Config::builder().max_history_size(10_000)?.build();
    let mut editor = DefaultEditor::with_config(config)?;
    // History is a convenience: the shell works without a home folder that it can write to.
    let history = std::env::home_dir().map(|home| home.join(".headcount_history"));
    if let Some(history) = &history {
        let _ = editor.load_history(history);
    }
    eprintln!("{HELP}");
    while let Some(entry) = read_entry(&mut editor)? {
        // An erased ID must not live on in the history file.
        let erases = |sql: &&str| headcount_client::keyword(sql) == "ERASE";
        if !script::split(&entry).0.iter().any(erases) {
            editor.add_history_entry(entry.trim())?;
        }
        if let Some(history) = &history {
            let _ = editor.append_history(history);
        }
        if let Err(error) = cancellable(session.run_script(&entry)).await {
            crate::report(&error);
        }
    }
    Ok(())
}

/// Reads lines until they make whole statements. `None` when the user leaves.
fn read_entry(editor: &mut DefaultEditor) -> Result<Option<String>> {
    let mut entry = String::new();
    loop {
        let line =
            match editor.readline(if entry.is_empty() { "headcount> " } else { "       ... " }) {
                Ok(line) => line,
                Err(ReadlineError::Interrupted) => {
                    entry.clear();
                    continue;
                }
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            };
        match line.trim().trim_end_matches(';').to_lowercase().as_str() {
            "exit" | "quit" | r"\q" if entry.is_empty() => return Ok(None),
            "help" | r"\?" if entry.is_empty() => eprintln!("{HELP}"),
            _ => entry += &(line + "\n"),
        }
        match script::split(&entry) {
            (statements, "") if statements.is_empty() => entry.clear(),
            (_, "") => return Ok(Some(entry)),
            _ => {}
        }
    }
}
