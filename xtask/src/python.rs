//! The Python environment of the tests, the benchmark, the deployment checks and their linters.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    programs,
    run::{Run, repository, target},
};

/// The interpreter of `target/python`, set up again whenever the requirements change.
pub fn environment() -> Result<PathBuf> {
    let folder = target().join("python");
    let python = folder.join("bin/python");
    let (wanted, installed) = (repository().join("requirements.txt"), folder.join("installed.txt"));
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        let path = programs::path_with("python", &[("python3", "python=3.11")])?;
        Command::new("python3").env("PATH", path).args(["-m", "venv"]).arg(&folder).run()?;
        Command::new(&python).args(["-m", "pip", "install", "--quiet", "-r"]).arg(&wanted).run()?;
        fs::copy(wanted, installed)?;
    }
    Ok(python)
}
