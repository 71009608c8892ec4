//! Running other programs.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

pub fn target() -> PathBuf {
    repository().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub fn in_repository(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(repository());
    command
}

/// Cargo, with the `protoc` that etcd-client's build asks for.
pub fn cargo() -> Result<Command> {
    let mut cargo = in_repository(env::var_os("CARGO").unwrap_or("cargo".into()));
    // `cargo run` describes xtask in these. Build scripts that watch them would all run again.
    for (name, _) in env::vars_os() {
        let describes_xtask = |prefix| name.to_string_lossy().starts_with(prefix);
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].into_iter().any(describes_xtask) {
            cargo.env_remove(name);
        }
    }
    cargo.env("PROTOC", protoc_bin_vendored::protoc_bin_path()?);
    Ok(cargo)
}

pub trait Run {
    fn run(&mut self) -> Result<()>;
    /// Runs it, and returns its stdout.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit());
        output(self).map(drop)
    }

    fn read(&mut self) -> Result<String> {
        Ok(String::from_utf8(output(self.stdout(Stdio::piped()))?)?)
    }
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    eprintln!("$ {line}");
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run `{line}`"))?;
    ensure!(output.status.success(), "`{line}` ended with {}", output.status);
    Ok(output.stdout)
}
