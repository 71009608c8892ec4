//! Real etcd and a real S3 server, on loopback.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use tempfile::TempDir;

use crate::{Process, free_port, program, wait_until};

fn free_address() -> String {
    format!("127.0.0.1:{}", free_port())
}

fn wait_for_health(address: &str, path: &str) {
    let ask = || {
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n")?;
        let mut status = [0; 12];
        stream.read_exact(&mut status).map(|()| status.ends_with(b"200"))
    };
    wait_until(&format!("{address}{path} is healthy"), || ask().unwrap_or(false));
}

pub struct Etcd {
    pub members: Vec<Process>,
    /// Each member's `HOST:PORT`.
    pub addresses: Vec<String>,
    folder: TempDir,
}

impl Etcd {
    pub fn start(size: usize) -> Self {
        let folder = TempDir::new().expect("a folder is created");
        let addresses: Vec<_> = (0..size).map(|_| free_address()).collect();
        let peers: Vec<_> = (0..size).map(|_| format!("http://{}", free_address())).collect();
        let cluster: Vec<_> = (0..size).map(|it| format!("m{it}={}", peers[it])).collect();
        let member = |it: usize| {
            let (name, clients) = (format!("m{it}"), format!("http://{}", addresses[it]));
            let mut etcd = program("etcd");
            etcd.args(["--name", &name, "--initial-cluster", &cluster.join(",")])
                .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
                .args([
                    "--listen-peer-urls",
                    &peers[it],
                    "--initial-advertise-peer-urls",
                    &peers[it],
                ])
                .args(["--logger", "zap", "--log-level", "error", "--data-dir"])
                .arg(folder.path().join(name));
            Process::spawn(etcd)
        };
        let etcd = Self { members: (0..size).map(member).collect(), addresses, folder };
        etcd.wait_ready();
        etcd
    }

    /// Starts again at the same addresses, knowing nothing.
    pub fn lose_all_data(&mut self) {
        self.members.iter_mut().for_each(Process::kill);
        fs::remove_dir_all(self.folder.path()).expect("etcd's data can be deleted");
        fs::create_dir(self.folder.path()).expect("a folder is created");
        self.members.iter_mut().for_each(Process::respawn);
        self.wait_ready();
    }

    pub fn wait_ready(&self) {
        self.addresses.iter().for_each(|address| wait_for_health(address, "/health"));
    }
}

/// MinIO, with one bucket.
pub struct S3 {
    pub process: Process,
    pub address: String,
    _folder: TempDir,
}

impl S3 {
    pub const BUCKET: &str = "headcount";
    pub const KEY: &str = "test-key";
    pub const SECRET: &str = "test-secret";

    pub fn start() -> Self {
        let (folder, address) = (TempDir::new().expect("a folder is created"), free_address());
        let data = folder.path().join("data");
        fs::create_dir_all(data.join(Self::BUCKET)).expect("the bucket is created");
        let mut minio = program("minio");
        minio
            .args(["server", "--quiet", "--address", &address])
            .arg(data)
            .env("HOME", folder.path())
            .envs([("MINIO_ROOT_USER", Self::KEY), ("MINIO_ROOT_PASSWORD", Self::SECRET)])
            .envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]);
        let s3 = Self { process: Process::spawn(minio), address, _folder: folder };
        s3.wait_ready();
        s3
    }

    pub fn wait_ready(&self) {
        wait_for_health(&self.address, "/minio/health/cluster");
    }

    /// What a process needs in order to reach this server at `url`.
    pub fn variables(url: &str) -> [(&'static str, String); 3] {
        [
            ("AWS_ENDPOINT_URL", url.into()),
            ("AWS_ACCESS_KEY_ID", Self::KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET.into()),
        ]
    }
}
