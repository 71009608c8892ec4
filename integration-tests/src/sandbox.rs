//! A temporary folder in which commands run.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use crate::{NodeBuilder, Process, Ran};

/// The `headcount` that was built beside the running tests.
pub fn binary() -> PathBuf {
    let tests = env::current_exe().expect("the tests have a path");
    let profile = tests.ancestors().nth(2).expect("the tests are in target/PROFILE/deps");
    let binary = profile.join("headcount");
    assert!(binary.exists(), "{} is not built; run `cargo xtask test`", binary.display());
    binary
}

pub struct Sandbox {
    folder: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::with_prefix("headcount-test-").expect("a folder is created") }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("it is inside")).expect("folders are created");
        fs::write(&path, contents).expect("the file is written");
        path
    }

    /// The store that commands use when they name none.
    pub fn data(&self) -> String {
        self.path("headcount-data").display().to_string()
    }

    /// `headcount ARGUMENTS`, in this folder and free of the developer's own settings.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.isolate(Command::new(binary()), arguments)
    }

    /// Sets up any program the way [`Self::command`] sets up `headcount`.
    pub fn isolate(&self, mut command: Command, arguments: &[&str]) -> Command {
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if ["HEADCOUNT_", "AWS_", "XDG_"].iter().any(|prefix| text.starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        let folder = self.folder.path();
        command.args(arguments).current_dir(folder).env("HOME", folder).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Ran {
        Process::spawn(self.command(arguments)).finish()
    }

    /// A `serve`, `coordinator` or `worker` on a free port.
    pub fn node(&self, arguments: &[&str]) -> NodeBuilder {
        let mut command = self.command(arguments);
        command.env("HEADCOUNT_DATA", self.data());
        NodeBuilder::new(command)
    }
}
