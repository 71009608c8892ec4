//! `headcount serve` in a sandbox of its own.

use std::process::Command;

use headcount_client::Client;

use crate::{Node, Process, Ran, Sandbox, block_on, wait_until};

pub struct Cluster {
    // Declared first, so that it is killed before its folder is removed.
    pub server: Node,
    pub sandbox: Sandbox,
    workers: usize,
}

impl Cluster {
    /// Returns once all the workers are ready.
    #[track_caller]
    pub fn start(workers: usize) -> Self {
        Self::start_with(workers, &[])
    }

    #[track_caller]
    pub fn start_with(workers: usize, flags: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let count = workers.to_string();
        let server = sandbox.node(&[&["serve", "--workers", &count], flags].concat()).start();
        let cluster = Self { server, sandbox, workers };
        cluster.wait_for_workers();
        cluster
    }

    /// `kill -9`, then the same command again, until all the workers are ready.
    #[track_caller]
    pub fn restart(&mut self) {
        self.server.restart();
        self.wait_for_workers();
    }

    /// A command aimed at this cluster.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.command(arguments);
        command.env("HEADCOUNT_SERVER", self.server.url());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Ran {
        Process::spawn(self.command(arguments)).finish()
    }

    /// A statement's rows as CSV, without the header or the last line end.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let csv = self.run(&["sql", "--format", "csv", sql]).succeeds();
        csv.lines().skip(1).collect::<Vec<_>>().join("\n")
    }

    /// Must be called, and used, inside one async runtime.
    pub fn client(&self) -> Client {
        self.server.client()
    }

    /// The workers that are ready.
    pub fn worker_pids(&self) -> Vec<u32> {
        let status = block_on(async { self.client().status().await }).expect("status answers");
        let ready = status.nodes.iter().filter(|n| n.role == "worker" && n.state == "ready");
        ready.map(|node| node.pid).collect()
    }

    #[track_caller]
    fn wait_for_workers(&self) {
        wait_until("every worker is ready", || self.worker_pids().len() == self.workers);
    }
}
