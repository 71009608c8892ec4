//! One server process.

use std::{
    ffi::OsStr,
    ops::{Deref, DerefMut},
    process::Command,
};

use headcount_client::{Client, Transport};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{Process, block_on, free_port, wait_until};

pub struct NodeBuilder {
    command: Command,
    transport: Transport,
}

impl NodeBuilder {
    pub(crate) fn new(command: Command) -> Self {
        Self { command, transport: Transport::default() }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// The credentials with which the test calls this node.
    pub fn reached_with(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// Starts the process without waiting for it.
    pub fn spawn(self) -> Node {
        self.spawn_on(free_port())
    }

    pub fn spawn_on(mut self, port: u16) -> Node {
        let address = format!("127.0.0.1:{port}");
        self.command.args(["--listen", &address]);
        Node { process: Process::spawn(self.command), address, transport: self.transport }
    }

    /// Starts the process and waits until it is ready. A coordinator is not, until it has a worker.
    #[track_caller]
    pub fn start(self) -> Node {
        let mut node = self.spawn();
        node.wait_ready();
        node
    }
}

pub struct Node {
    process: Process,
    address: String,
    transport: Transport,
}

impl Node {
    /// `HOST:PORT`, which stays the same across restarts.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn url(&self) -> String {
        let scheme = if self.transport.tls.is_configured() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Must be called, and used, inside one async runtime.
    pub fn client(&self) -> Client {
        Client::connect(&self.url(), &self.transport).expect("the address is valid")
    }

    pub fn is_ready(&self) -> bool {
        block_on(async {
            let channel = self.transport.channel(&self.url()).expect("the address is valid");
            let reply = HealthClient::new(channel).check(HealthCheckRequest::default()).await;
            reply.is_ok_and(|reply| reply.get_ref().status() == ServingStatus::Serving)
        })
    }

    #[track_caller]
    pub fn wait_ready(&mut self) {
        wait_until("the node is ready", || {
            assert_eq!(self.process.exit_status(), None, "the node exited");
            self.is_ready()
        });
    }

    /// `kill -9` if it is running, then the same command again, until it is ready.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.respawn();
        self.wait_ready();
    }
}

impl Deref for Node {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Node {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
