//! Writers and readers on a whole cluster, while its parts are killed, paused and cut off.
//!
//! `FAULTS` and `FAULT_SEED` choose a longer or another run. The seed fixes the faults and their
//! lengths, not how they fall among the calls.

mod clients;
mod history;

use std::time::Duration;

use headcount_integration_tests::{
    Fleet, Layout, Process, Signal, Wire, Wired, signal, wait_until,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use self::clients::Clients;

const LAYOUT: Layout = Layout {
    coordinators: 2,
    workers: 3,
    etcd_members: 3,
    on_s3: true,
    // Garbage is then kept for 3 s, which a long fault outlasts.
    settings: &[("HEADCOUNT_UPKEEP_INTERVAL", "0.1")],
};
/// Each table's history is checked on its own, so that a long run stays quick.
const FAULTS_A_TABLE: u64 = 20;
const FAULTS_AT_ONCE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Coordinator(usize),
    Worker(usize),
    Etcd(usize),
    S3,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(Part),
    Pause(Part),
    Drain(Part),
    /// All of a node's wires.
    Isolate(Part, Wire),
    CutFromEtcd(Part, Wire),
    CutFromS3(Part, Wire),
    WipeEtcd,
}

fn node(fleet: &mut Fleet, part: Part) -> &mut Wired {
    match part {
        Part::Coordinator(index) => &mut fleet.coordinators[index],
        Part::Worker(index) => &mut fleet.workers[index],
        Part::Etcd(_) | Part::S3 => unreachable!("only nodes have wires"),
    }
}

fn process(fleet: &mut Fleet, part: Part) -> &mut Process {
    match part {
        Part::Etcd(index) => &mut fleet.etcd.as_mut().unwrap().members[index],
        Part::S3 => &mut fleet.s3.as_mut().unwrap().process,
        _ => node(fleet, part),
    }
}

impl Fault {
    fn random(random: &mut StdRng) -> (Self, Part) {
        let node = match random.random() {
            true => Part::Coordinator(random.random_range(0..LAYOUT.coordinators)),
            false => Part::Worker(random.random_range(0..LAYOUT.workers)),
        };
        let etcd = Part::Etcd(random.random_range(0..LAYOUT.etcd_members));
        let any = *[node, node, node, node, etcd, Part::S3].choose(random).unwrap();
        let wire = *[Wire::Frozen, Wire::Cut].choose(random).unwrap();
        match random.random_range(0..50) {
            0..13 => (Self::Kill(any), any),
            13..26 => (Self::Pause(any), any),
            26..30 => (Self::Drain(node), node),
            30..37 => (Self::Isolate(node, wire), node),
            37..43 => (Self::CutFromEtcd(node, wire), node),
            43..49 => (Self::CutFromS3(node, wire), node),
            _ => (Self::WipeEtcd, etcd),
        }
    }

    fn begin(self, fleet: &mut Fleet) {
        match self {
            Self::Kill(part) => process(fleet, part).kill(),
            Self::Pause(part) => process(fleet, part).pause(),
            Self::Drain(part) => signal(process(fleet, part).pid(), Signal::SIGTERM),
            Self::Isolate(part, wire) => node(fleet, part).set_all_wires(wire),
            Self::CutFromEtcd(part, wire) => {
                node(fleet, part).to_etcd.iter().for_each(|it| it.set(wire))
            }
            Self::CutFromS3(part, wire) => {
                node(fleet, part).to_s3.iter().for_each(|it| it.set(wire))
            }
            Self::WipeEtcd => fleet.etcd.as_mut().unwrap().lose_all_data(),
        }
    }

    fn end(self, fleet: &mut Fleet) {
        match self {
            Self::Kill(part) | Self::Drain(part) => process(fleet, part).respawn(),
            Self::Pause(part) => process(fleet, part).resume(),
            Self::Isolate(part, _) | Self::CutFromEtcd(part, _) | Self::CutFromS3(part, _) => {
                node(fleet, part).set_all_wires(Wire::Open)
            }
            Self::WipeEtcd => {}
        }
    }
}

/// Does what Kubernetes would for a node that could not start, as storage was down at the time.
fn restart_those_that_could_not_start(fleet: &mut Fleet) {
    for node in fleet.coordinators.iter_mut().chain(&mut fleet.workers) {
        if let Some(status) = node.exit_status() {
            let log = node.log();
            assert!(
                status.code() == Some(1) && log.lines().last().unwrap().contains("s3://"),
                "{log}"
            );
            node.respawn();
        }
    }
}

/// One or two faults that overlap, and then a recovery. Returns how many there were.
fn storm(fleet: &mut Fleet, clients: &Clients, random: &mut StdRng) -> u64 {
    let mut faults = Vec::<(Fault, Part)>::new();
    for _ in 0..random.random_range(1..=FAULTS_AT_ONCE) {
        let (fault, part) = Fault::random(random);
        let is_wipe_with_another = matches!(fault, Fault::WipeEtcd) && !faults.is_empty();
        if !is_wipe_with_another && faults.iter().all(|(_, struck)| *struck != part) {
            // One in twelve outlasts a lease.
            let long = random.random_ratio(1, 12);
            let length =
                Duration::from_millis(random.random_range(if long { 5500..8000 } else { 0..400 }));
            println!("{fault:?} for {length:?}");
            fault.begin(fleet);
            faults.push((fault, part));
            std::thread::sleep(length);
        }
    }
    faults.iter().for_each(|(fault, _)| fault.end(fleet));
    // So that an S3 server that is slow to start is not taken for a cluster that is stuck.
    fleet.s3.as_ref().unwrap().wait_ready();
    let (writes, reads) = clients.progress();
    wait_until("writes and reads resume", || {
        restart_those_that_could_not_start(fleet);
        let (now_writes, now_reads) = clients.progress();
        now_writes >= writes + 2 && now_reads >= reads + 2
    });
    faults.len() as u64
}

#[test]
fn no_fault_gives_a_wrong_count_or_loses_or_repeats_a_write() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (wanted, seed) = (setting("FAULTS", 12), setting("FAULT_SEED", 1));
    let mut random = StdRng::seed_from_u64(seed);
    let mut fleet = Fleet::start(LAYOUT);
    let urls: Vec<_> = fleet.coordinators.iter().map(|node| node.url()).collect();
    let (mut faults, mut writes, mut reads) = (0, 0, 0);
    while faults < wanted {
        let clients = Clients::of(format!("t{faults}"));
        let columns = "(id TEXT, tag TEXT, n BIGINT) WITH (key = 'id', shards = 8)";
        let create = format!("CREATE TABLE IF NOT EXISTS {} {columns}", clients.table);
        wait_until("the table is created", || fleet.coordinators[0].try_sql(&create).is_ok());
        std::thread::scope(|scope| {
            scope.spawn(|| clients.keep_loading(&urls));
            scope.spawn(|| clients.keep_inserting(&urls));
            scope.spawn(|| clients.keep_correcting(&urls));
            urls.iter().for_each(|url| _ = scope.spawn(|| clients.keep_reading(url)));
            let _stop = super::StopOnDrop(&clients.stop);
            let last = wanted.min(faults + FAULTS_A_TABLE);
            while faults < last {
                faults += storm(&mut fleet, &clients, &mut random);
            }
        });
        for url in &urls {
            wait_until("the last read is answered", || {
                restart_those_that_could_not_start(&mut fleet);
                clients.read(url)
            });
        }
        let verdict = clients.history.lock().unwrap().check();
        assert_eq!(verdict, Ok(()), "with FAULT_SEED={seed}, within {faults} faults");
        (writes, reads) = (writes + clients.progress().0, reads + clients.progress().1);
        println!("clean after {faults} faults, {writes} acknowledged writes and {reads} reads");
    }
}
