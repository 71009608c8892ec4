//! The console's front end, and the browser that tests it.

use std::{env, ffi::OsStr, fs, path::Path, process::Command};

use anyhow::Result;

use crate::{
    programs,
    run::{Run, in_repository, repository},
};

const BROWSERS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];

/// Writes `crates/console/web/dist`, which the binary embeds.
pub fn build() -> Result<()> {
    npm(&["run", "build"])
}

pub fn lint() -> Result<()> {
    npm(&["run", "lint"])?;
    npm(&["run", "build", "--", "--check"])
}

fn npm(arguments: &[&str]) -> Result<()> {
    let path = programs::path_with("node", &[("npm", "nodejs")])?;
    let web = repository().join("crates/console/web");
    let npm = |arguments: &[&str]| {
        Command::new("npm").current_dir(&web).env("PATH", &path).args(arguments).run()
    };
    let (wanted, installed) = (web.join("package-lock.json"), web.join("node_modules/installed"));
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        npm(&["ci", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        fs::copy(wanted, installed)?;
    }
    npm(arguments)
}

/// Gives `pytest` a Chromium: the one on `path`, or Debian's for root, or else Playwright's own.
pub fn provide_browser(pytest: &mut Command, python: &Path, path: &OsStr) -> Result<()> {
    let folders: Vec<_> = env::split_paths(path).collect();
    let browser = || BROWSERS.iter().find_map(|name| programs::find(&folders, name));
    if browser().is_none() {
        let is_root = Command::new("id").arg("-u").read()?.trim() == "0";
        let system = fs::read_to_string("/etc/os-release").unwrap_or_default();
        if is_root && system.lines().any(|line| line == "ID=debian") {
            Command::new("apt-get").args(["update", "-qq"]).run()?;
            let install = ["install", "-qq", "--yes", "--no-install-recommends", "chromium"];
            Command::new("apt-get").args(install).env("DEBIAN_FRONTEND", "noninteractive").run()?;
        } else {
            in_repository(python).args(["-m", "playwright", "install", "chromium"]).run()?;
        }
    }
    pytest.envs(browser().map(|program| ("CHROMIUM", program)));
    Ok(())
}
