//! TLS for clients, and mutual TLS between nodes and to etcd.

use headcount_client::{Tls, Transport};
use headcount_integration_tests::*;
use tonic::Code;

use crate::tokens::refusal;

/// Writes `NAME-ca.crt`, and `NAME.crt` and `NAME.key` for `subject`, signed by it.
fn authority(sandbox: &Sandbox, name: &str, subject: &str) {
    let extensions = format!("subjectAltName={subject}\nextendedKeyUsage=serverAuth,clientAuth\n");
    sandbox.write("leaf.cnf", extensions);
    sandbox.write("ca.cnf", "basicConstraints=critical,CA:true\nkeyUsage=keyCertSign\n");
    sandbox.write("request.cnf", "[req]\ndistinguished_name=names\n[names]\n");
    let request = "req -new -config request.cnf -newkey rsa:2048 -nodes -out csr";
    let sign = "x509 -req -in csr -days 2 -sha256";
    for line in [
        format!("{request} -subj /CN={name}-ca -keyout ca.key"),
        format!("{sign} -extfile ca.cnf -signkey ca.key -out {name}-ca.crt"),
        format!("{request} -subj /CN={name} -keyout {name}.key"),
        format!(
            "{sign} -extfile leaf.cnf -CA {name}-ca.crt -CAkey ca.key -set_serial 2 -out {name}.crt"
        ),
    ] {
        let words: Vec<_> = line.split(' ').collect();
        Process::spawn(sandbox.isolate(program("openssl"), &words)).finish().succeeds();
    }
}

/// A client that trusts our authority and has no certificate.
fn user(sandbox: &Sandbox) -> Transport {
    let tls = Tls::load(None, Some(&sandbox.path("ours-ca.crt"))).unwrap();
    Transport { tls, ..Transport::default() }
}

/// A node that trusts our authority, with the certificate of this name.
fn node(sandbox: &Sandbox, certificate: &str, arguments: &[&str]) -> Node {
    let node = sandbox.node(arguments).reached_with(user(sandbox));
    let node = node.env("HEADCOUNT_TLS_CERT", format!("{certificate}.crt"));
    let node = node.env("HEADCOUNT_TLS_KEY", format!("{certificate}.key"));
    node.env("HEADCOUNT_TLS_CA", "ours-ca.crt").spawn()
}

fn count_over_tls(sandbox: &Sandbox, url: &str) {
    let script = "CREATE TABLE t (id INT) WITH (key = 'id'); INSERT INTO t VALUES (1), (2), (1);
        SELECT count(DISTINCT id) AS n FROM t";
    let sql = ["sql", "--format=csv", "--tls-ca=ours-ca.crt", "--server", url, script];
    assert_eq!(sandbox.run(&sql).succeeds(), "n\n2\n");
}

#[test]
fn serve_needs_a_certificate_only_for_its_own_name() {
    let sandbox = Sandbox::new();
    authority(&sandbox, "ours", "DNS:localhost");
    authority(&sandbox, "theirs", "DNS:localhost");
    let server = node(&sandbox, "ours", &["serve", "--workers=2"]);
    server.wait_for_log("serving");
    let url = server.url().replace("127.0.0.1", "localhost");
    count_over_tls(&sandbox, &url);
    sandbox.run(&["status"]).succeeds();

    let http1 = ["s_client", "-connect", server.address(), "-alpn", "http/1.1", "-quiet"];
    let mut probe = sandbox.isolate(program("openssl"), &http1);
    let request = "GET /readyz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    probe.stdin(std::fs::File::open(sandbox.write("request", request)).unwrap());
    assert!(Process::spawn(probe).finish().stdout.starts_with("HTTP/1.1 200"));

    let mismatched = ["serve", "--tls-cert=ours.crt", "--tls-key=theirs.key"];
    assert!(sandbox.run(&mismatched).fails().contains("cannot use the certificate ours.crt"));

    let distrustful = sandbox.run(&["status", "--server", &url, "--tls-ca=theirs-ca.crt"]).fails();
    assert!(distrustful.contains("certificate"), "{distrustful}");
    sandbox.run(&["status", "--server", &url.replace("https", "http")]).fails();
}

#[test]
fn only_a_node_with_our_authoritys_certificate_can_join() {
    let sandbox = Sandbox::new();
    authority(&sandbox, "ours", "IP:127.0.0.1");
    authority(&sandbox, "theirs", "IP:127.0.0.1");
    let mut coordinator = node(&sandbox, "ours", &["coordinator"]);
    coordinator.wait_for_log("listening");
    let join = ["worker", "--join", &coordinator.url()];

    let foreigner = node(&sandbox, "theirs", &join);
    foreigner.wait_for_log("cannot join");
    let worker = node(&sandbox, "ours", &join);
    coordinator.wait_ready();
    count_over_tls(&sandbox, &coordinator.url());
    let nodes = block_on(async { coordinator.client().status().await }).unwrap().nodes;
    let addresses: Vec<_> = nodes.into_iter().map(|node| node.address).collect();
    assert_eq!(addresses, [coordinator.url(), worker.url()]);

    for (node, rpc) in [(&coordinator, "Lobby/Join"), (&worker, "Worker/Scan")] {
        let path = format!("/headcount.internal.v1.{rpc}");
        assert_eq!(refusal(&node.url(), &user(&sandbox), &path), Some(Code::PermissionDenied));
    }
}

#[test]
fn nodes_reach_an_etcd_that_demands_certificates_of_its_own() {
    let sandbox = Sandbox::new();
    for name in ["ours", "theirs", "etcd"] {
        authority(&sandbox, name, "IP:127.0.0.1");
    }
    let url = format!("https://127.0.0.1:{}", free_port());
    let flags = format!(
        "--listen-client-urls={url} --advertise-client-urls={url} --client-cert-auth \
         --cert-file=etcd.crt --key-file=etcd.key --trusted-ca-file=etcd-ca.crt \
         --listen-peer-urls=http://127.0.0.1:{}",
        free_port()
    );
    let flags: Vec<_> = flags.split(' ').collect();
    let etcd = Process::spawn(sandbox.isolate(program("etcd"), &flags));
    etcd.wait_for_log("ready to serve client requests");

    let to_etcd = ["--etcd", &url, "--etcd-ca=etcd-ca.crt"];
    let to_etcd = [&to_etcd[..], &["--etcd-cert=etcd.crt", "--etcd-key=etcd.key"]].concat();
    let start = |certificate, role| node(&sandbox, certificate, &[&[role], &to_etcd[..]].concat());
    let mut coordinator = start("ours", "coordinator");
    let foreigner = start("theirs", "worker");
    let worker = start("ours", "worker");
    coordinator.wait_ready();

    // Getting into etcd is not enough to be given work.
    let state_of = |node: &Node| {
        let nodes = block_on(async { coordinator.client().status().await }).unwrap().nodes;
        nodes.into_iter().find(|listed| listed.address == node.url()).map(|listed| listed.state)
    };
    wait_until("the foreigner is refused", || {
        state_of(&foreigner).is_some_and(|state| state.contains("certificate"))
    });
    assert_eq!(state_of(&worker).unwrap(), "ready");
    count_over_tls(&sandbox, &coordinator.url());
}
