//! A child process that cannot outlive its test.

use std::{
    fs,
    process::{Child, ChildStdin, Command, ExitStatus},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tempfile::NamedTempFile;

use crate::wait_until;

/// A program that `cargo xtask test` puts on `PATH`, such as `etcd`.
pub fn program(name: &str) -> Command {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(name)).find(|p| p.is_file());
    Command::new(found.unwrap_or_else(|| panic!("{name} is not on PATH; run `cargo xtask test`")))
}

/// Signals a process that the test started, directly or through `serve`.
pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).expect("the process exists");
}

/// False once a process has exited, even if nothing has reaped it.
pub fn is_running(pid: u32) -> bool {
    inspect(pid, |process| process.status() != ProcessStatus::Zombie).unwrap_or(false)
}

/// What any user of the machine can see of how a process was started.
pub fn command_line(pid: u32) -> String {
    inspect(pid, |process| format!("{:?}", process.cmd())).expect("the process exists")
}

fn inspect<T>(pid: u32, look: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let pid = sysinfo::Pid::from_u32(pid);
    let mut system = System::new();
    let refresh = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh);
    system.process(pid).map(look)
}

pub struct Process {
    command: Command,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let file = || tempfile::Builder::new().append(true).tempfile().expect("a log is created");
        let (stdout, stderr) = (file(), file());
        let share = |log: &NamedTempFile| log.as_file().try_clone().expect("a log is shared");
        command.stdout(share(&stdout)).stderr(share(&stderr));
        let child = start(&mut command);
        Self { command, child, stdout, stderr }
    }

    /// Kills the process if it is running, and starts the same command again.
    pub fn respawn(&mut self) {
        self.kill();
        self.child = start(&mut self.command);
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The pipe to a command that was given one.
    pub fn stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().expect("stdin is piped")
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().expect("a child can be killed");
        self.child.wait().expect("a child can be reaped");
    }

    /// Sends SIGTERM and waits for the exit.
    pub fn terminate(&mut self) -> ExitStatus {
        signal(self.pid(), Signal::SIGTERM);
        self.wait()
    }

    pub fn pause(&self) {
        signal(self.pid(), Signal::SIGSTOP);
    }

    pub fn resume(&self) {
        signal(self.pid(), Signal::SIGCONT);
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("a child can be polled")
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process exits", || self.exit_status().is_some());
        self.exit_status().expect("it has exited")
    }

    /// Waits for the exit, and gives all that the process wrote.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        Ran { code: self.wait().code(), stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    /// All that it has written so far, to stdout and then to stderr.
    pub fn log(&self) -> String {
        read(&self.stdout) + &read(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log says {text:?}"), || self.log().contains(text));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let arguments: Vec<_> = self.command.get_args().collect();
            eprintln!("--- {:?} {arguments:?}\n{}", self.command.get_program(), self.log());
        }
    }
}

fn start(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"))
}

fn read(log: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(log).expect("a log can be read")).into_owned()
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Its stdout, if it exited with 0.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.code, Some(0), "the command failed: {}", self.stderr);
        self.stdout
    }

    /// Its stderr, if it reported a failure without crashing.
    #[track_caller]
    pub fn fails(self) -> String {
        assert!(matches!(self.code, Some(1 | 2)), "expected a clean failure: {self:?}");
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        self.stderr
    }
}
