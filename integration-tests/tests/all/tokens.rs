//! Who is let in.

use std::sync::Arc;

use headcount_client::{Token, Transport};
use headcount_integration_tests::*;
use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::{Code, Request, client::Grpc};
use tonic_prost::ProstCodec;

use crate::api::http;

const FULL: &str = "full-secret";
const READ: &str = "read-secret";
const REFLECTION: [&str; 2] = [
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
];

pub fn with_token(secret: Option<&str>) -> Transport {
    let token = secret.map(|secret| Arc::new(Token::fixed(secret).unwrap()));
    Transport { token, ..Transport::default() }
}

fn rpcs(descriptors: &[u8]) -> Vec<String> {
    let mut paths = Vec::new();
    for file in FileDescriptorSet::decode(descriptors).unwrap().file {
        for service in &file.service {
            let service_path = format!("/{}.{}", file.package(), service.name());
            paths.extend(service.method.iter().map(|rpc| format!("{service_path}/{}", rpc.name())));
        }
    }
    paths
}

/// The refusal, if there is one, that an empty request meets before it reaches its service.
pub fn refusal(url: &str, transport: &Transport, path: &str) -> Option<Code> {
    block_on(async {
        let mut grpc = Grpc::new(transport.channel(url).unwrap());
        grpc.ready().await.unwrap();
        let codec = ProstCodec::<(), ()>::default();
        let reply = grpc.server_streaming(Request::new(()), path.parse().unwrap(), codec).await;
        let code = reply.err().map(|status| status.code());
        code.filter(|code| matches!(code, Code::Unauthenticated | Code::PermissionDenied))
    })
}

#[test]
fn every_rpc_of_both_roles_gets_the_right_refusals() {
    let sandbox = Sandbox::new();
    let node = |arguments: &[&str]| {
        sandbox.node(arguments).env("HEADCOUNT_TOKEN", FULL).env("HEADCOUNT_READ_TOKEN", READ)
    };
    let mut coordinator = node(&["coordinator"]).spawn();
    coordinator.wait_for_log("listening");
    let worker = node(&["worker", "--join", &coordinator.url()]).start();
    coordinator.wait_ready();

    let ours = rpcs(headcount_proto::DESCRIPTORS);
    assert!(ours.iter().any(|path| path.ends_with("Worker/Scan")));
    let reads = ["Query", "Describe", "Watch", "GetTable", "Status"]
        .map(|rpc| format!("/headcount.v1.Headcount/{rpc}"));
    for url in [coordinator.url(), worker.url()] {
        let refusals = |path: &str| {
            let secrets = [None, Some("wrong"), Some(READ), Some(FULL)];
            secrets.map(|secret| refusal(&url, &with_token(secret), path))
        };
        let (unknown, denied) = (Some(Code::Unauthenticated), Some(Code::PermissionDenied));
        for path in &ours {
            let reader = if reads.contains(path) { None } else { denied };
            assert_eq!(refusals(path), [unknown, unknown, reader, None], "{path} at {url}");
        }
        for path in REFLECTION {
            assert_eq!(refusals(path), [unknown, unknown, None, None], "{path} at {url}");
        }
        for path in rpcs(tonic_health::pb::FILE_DESCRIPTOR_SET) {
            assert_eq!(refusals(&path), [None; 4], "{path} at {url}");
        }
    }
    for node in [&coordinator, &worker] {
        let scrape = |header: &str| http(node.address(), "GET /metrics", &["Host: node", header]);
        assert!(scrape("Accept: */*").starts_with("HTTP/1.1 401"));
        assert!(scrape(&format!("Authorization: Bearer {READ}")).contains("headcount_ready 1"));
    }
}

#[test]
fn the_read_token_changes_nothing_and_no_secret_is_shown() {
    let sandbox = Sandbox::new();
    let flags = ["serve", "--token", FULL, "--read-token", READ, "--log", "trace"];
    let server = sandbox.node(&flags).reached_with(with_token(Some(FULL))).start();
    let run = |token, words: &[&str]| {
        sandbox.run(&[words, &["--server", &server.url(), "--token", token]].concat())
    };
    run(FULL, &["sql", "CREATE TABLE t (id TEXT) WITH (key = 'id')"]).succeeds();
    sandbox.write("ids.csv", "id\na\n");
    let writes: [&[&str]; 5] = [
        &["load", "t", "ids.csv"],
        &["sql", "INSERT INTO t VALUES ('a')"],
        &["sql", "CREATE TABLE u (id TEXT) WITH (key = 'id')"],
        &["sql", "ALTER TABLE t ALTER COLUMN id TYPE TEXT"],
        &["sql", "DROP TABLE t"],
    ];
    for write in writes {
        let message = run(READ, write).fails();
        assert!(message.contains("can only read"), "{write:?}: {message}");
    }
    run(READ, &["sql", "EXPLAIN ANALYZE INSERT INTO t VALUES ('a')"]).fails();
    let count = ["sql", "--format=csv", "SELECT count(*) AS n FROM t"];
    assert_eq!(run(READ, &count).succeeds(), "n\n0\n");

    let mut help = sandbox.command(&["serve", "--help"]);
    help.env("HEADCOUNT_TOKEN", FULL).env("HEADCOUNT_READ_TOKEN", READ);
    let status = block_on(async { server.client().status().await }).unwrap();
    let worker = status.nodes.iter().find(|node| node.role == "worker").unwrap();
    let shown = [
        run("wrong-secret", &count).fails(),
        Process::spawn(help).finish().succeeds(),
        command_line(worker.pid),
        server.log(),
    ];
    assert!(shown[2].contains("--join"));
    assert!(shown.iter().all(|text| !text.contains("-secret")));
}

#[test]
fn a_token_file_is_rotated_with_no_restart() {
    let sandbox = Sandbox::new();
    sandbox.write("tokens", "old\n");
    let server = sandbox.node(&["serve", "--token-file", "tokens"]).start();
    let sql = |token, sql| sandbox.run(&["sql", "--server", &server.url(), "--token", token, sql]);
    sql("old", "CREATE TABLE t (id TEXT) WITH (key = 'id'); INSERT INTO t VALUES ('a')").succeeds();
    let works = |token| sql(token, "SELECT count(DISTINCT id) FROM t").code == Some(0);
    assert!(!works("new"));

    sandbox.write("tokens", "old\nnew\n");
    wait_until("the new token works", || works("new"));
    assert!(works("old"));
    sandbox.write("tokens", "new\n");
    wait_until("only the new token works", || !works("old") && works("new"));
}

#[test]
fn a_server_with_no_token_turns_web_pages_away() {
    let cluster = Cluster::start(1);
    let code =
        |request, headers| http(cluster.server.address(), request, headers)[9..12].to_owned();
    let query = "POST /headcount.v1.Headcount/Query";
    assert_eq!(code(query, &["Host: localhost", "Origin: https://example.com"]), "403");
    assert_eq!(code("GET /metrics", &["Host: example.com:7433"]), "403");
    assert_eq!(code("GET /metrics", &["Host: 127.0.0.1:7433"]), "200");
}

#[test]
fn a_server_refuses_to_start_unprotected() {
    let sandbox = Sandbox::new();
    // The data is a file, so even a server that got past its checks would listen nowhere.
    sandbox.write("headcount-data", "");
    for role in [&["serve"][..], &["coordinator"], &["worker", "--join", "http://127.0.0.1:1"]] {
        let refusal = |flags: &[&str]| sandbox.run(&[role, flags].concat()).fails();
        let open = "--listen=0.0.0.0:0";
        assert!(refusal(&[open, "--allow-plaintext"]).contains("needs --token"));
        assert!(refusal(&[open, "--token", FULL]).contains("needs --tls-cert"));
        assert!(refusal(&["--read-token", READ]).contains("without --token"));
        assert!(refusal(&["--token", ""]).contains("a token must be"));
    }
}
