//! Coordinators and workers as separate processes, with every wire between them cuttable.

use std::ops::{Deref, DerefMut};

use headcount_client::{Client, ClientError, Transport};
use headcount_proto::v1::StatusResponse;

use crate::{Etcd, Node, Proxy, S3, Sandbox, Wire, block_on, free_port, rows, wait_until};

#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// Without etcd, workers join the first.
    pub coordinators: usize,
    pub workers: usize,
    pub etcd_members: usize,
    pub on_s3: bool,
    /// Variables for every node.
    pub settings: &'static [(&'static str, &'static str)],
}

/// A node and its wires. The test's own calls do not pass through them.
pub struct Wired {
    node: Node,
    /// By which other nodes reach it.
    pub inbound: Proxy,
    pub to_etcd: Vec<Proxy>,
    pub to_s3: Option<Proxy>,
}

impl Wired {
    pub fn set_all_wires(&self, wire: Wire) {
        let wires = [&self.inbound].into_iter().chain(&self.to_etcd).chain(&self.to_s3);
        wires.for_each(|proxy| proxy.set(wire));
    }

    /// A statement's rows, one a line with commas between the values.
    pub fn try_sql(&self, sql: &str) -> Result<String, ClientError> {
        let rows = block_on(async { rows(&self.client(), sql).await })?;
        Ok(rows.iter().map(|row| row.join(",")).collect::<Vec<_>>().join("\n"))
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.try_sql(sql).unwrap_or_else(|error| panic!("{sql:.200}: {error}"))
    }

    pub fn status(&self) -> Option<StatusResponse> {
        block_on(async { self.client().status().await }).ok()
    }

    /// The process IDs of the nodes that this coordinator sees in that role and state.
    pub fn sees(&self, role: &str, state: &str) -> Vec<u32> {
        let nodes = self.status().unwrap_or_default().nodes.into_iter();
        nodes.filter(|it| it.role == role && it.state.starts_with(state)).map(|it| it.pid).collect()
    }
}

impl Deref for Wired {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl DerefMut for Wired {
    fn deref_mut(&mut self) -> &mut Node {
        &mut self.node
    }
}

/// Its fields are dropped in this order.
pub struct Fleet {
    pub workers: Vec<Wired>,
    pub coordinators: Vec<Wired>,
    pub etcd: Option<Etcd>,
    pub s3: Option<S3>,
    pub sandbox: Sandbox,
    settings: &'static [(&'static str, &'static str)],
}

impl Fleet {
    /// Returns once all of it is ready.
    #[track_caller]
    pub fn start(layout: Layout) -> Self {
        let mut fleet = Self {
            workers: Vec::new(),
            coordinators: Vec::new(),
            etcd: (layout.etcd_members > 0).then(|| Etcd::start(layout.etcd_members)),
            s3: layout.on_s3.then(S3::start),
            sandbox: Sandbox::new(),
            settings: layout.settings,
        };
        fleet.grow(layout.coordinators, layout.workers);
        fleet
    }

    /// Adds nodes, and returns once all are ready.
    #[track_caller]
    pub fn grow(&mut self, coordinators: usize, workers: usize) {
        for _ in 0..coordinators {
            let coordinator = self.spawn(&["coordinator"]);
            wait_until("the coordinator answers", || coordinator.status().is_some());
            self.coordinators.push(coordinator);
        }
        for _ in 0..workers {
            let worker = self.spawn_worker(&[]);
            self.workers.push(worker);
        }
        self.wait_ready();
    }

    /// Starts a worker that the fleet does not keep or wait for.
    pub fn spawn_worker(&self, flags: &[&str]) -> Wired {
        let id = format!("worker-{}", self.workers.len());
        let cache = self.sandbox.path(format!("cache-{id}")).display().to_string();
        let first = self.coordinators.first().map(|coordinator| coordinator.url());
        let join = first.as_deref().filter(|_| self.etcd.is_none()).map(|url| ["--join", url]);
        let own = ["worker", "--id", &id, "--cache-dir", &cache];
        self.spawn(&[&own[..], join.as_ref().map_or(&[][..], |join| join), flags].concat())
    }

    /// Starts any node on the fleet's storage and etcd.
    pub fn spawn(&self, arguments: &[&str]) -> Wired {
        let port = free_port();
        let inbound = Proxy::to(&format!("127.0.0.1:{port}"));
        let members = self.etcd.iter().flat_map(|etcd| &etcd.addresses);
        let to_etcd: Vec<_> = members.map(|address| Proxy::to(address)).collect();
        let to_s3 = self.s3.as_ref().map(|s3| Proxy::to(&s3.address));

        let mut variables = vec![("HEADCOUNT_ADVERTISE", inbound.url())];
        if !to_etcd.is_empty() {
            let urls: Vec<_> = to_etcd.iter().map(Proxy::url).collect();
            variables.push(("HEADCOUNT_ETCD", urls.join(",")));
        }
        if let Some(s3) = &to_s3 {
            variables.extend(S3::variables(&s3.url()));
            variables.push(("HEADCOUNT_DATA", format!("s3://{}/data", S3::BUCKET)));
        }
        variables.extend(self.settings.iter().map(|(name, value)| (*name, (*value).into())));
        let node = self.sandbox.node(arguments);
        let node = variables.iter().fold(node, |node, (name, value)| node.env(name, value));
        Wired { node: node.spawn_on(port), inbound, to_etcd, to_s3 }
    }

    /// Until every coordinator that has workers sees all of them ready, and sees a live leader.
    #[track_caller]
    pub fn wait_ready(&self) {
        let pids = |nodes: &[Wired]| nodes.iter().map(|node| node.pid()).collect::<Vec<_>>();
        let (workers, coordinators) = (pids(&self.workers), pids(&self.coordinators));
        let with_workers = if self.etcd.is_some() { usize::MAX } else { 1 };
        for coordinator in self.coordinators.iter().take(with_workers) {
            wait_until("every node is ready", || {
                let ready = coordinator.sees("worker", "ready");
                let leader = coordinator.sees("coordinator", "leader");
                workers.iter().all(|pid| ready.contains(pid))
                    && leader.first().is_some_and(|pid| coordinators.contains(pid))
            });
        }
    }

    /// The leader's index.
    pub fn leader(&self) -> usize {
        let leads = |it: &Wired| it.sees("coordinator", "leader") == [it.pid()];
        self.coordinators.iter().position(leads).expect("a coordinator leads")
    }

    /// A client of all the coordinators. Must be called, and used, inside one async runtime.
    pub fn client(&self) -> Client {
        let urls: Vec<_> = self.coordinators.iter().map(|node| node.url()).collect();
        Client::connect(&urls.join(","), &Transport::default()).expect("the addresses are valid")
    }
}
