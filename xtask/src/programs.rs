//! The real servers and clients that tests use, from conda-forge.

use std::{
    env::{self, consts},
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
};

use anyhow::{Result, bail};

use crate::run::{Run, target};

/// A program, and the conda-forge package that has it.
pub type Program = (&'static str, &'static str);

const ETCD: Program = ("etcd", "etcd");
const MINIO: Program = ("minio", "minio-server");
const OPENSSL: Program = ("openssl", "openssl");

pub const FOR_TESTS: [Program; 4] = [ETCD, MINIO, OPENSSL, ("grpcurl", "grpcurl")];

pub const FOR_DEPLOYMENT: [Program; 9] = [
    ETCD,
    MINIO,
    OPENSSL,
    ("docker-compose", "docker-compose"),
    ("helm", "kubernetes-helm"),
    ("k6", "k6"),
    ("kube-apiserver", "kubernetes-server"),
    ("kubectl", "kubernetes-client"),
    ("prometheus", "prometheus"),
];

const MICROMAMBA_RELEASE: &str =
    "https://github.com/mamba-org/micromamba-releases/releases/latest/download";

/// A `PATH` with all of `programs` on it. Those that are missing go in `target/programs/NAME`.
pub fn path_with(name: &str, programs: &[Program]) -> Result<OsString> {
    let prefix = target().join("programs").join(name);
    let mut path = path();
    path.push(prefix.join("bin"));
    let missing = programs.iter().filter(|(program, _)| find(&path, program).is_none());
    let packages: Vec<_> = missing.map(|(_, package)| package).collect();
    if !packages.is_empty() {
        let action = if prefix.join("conda-meta").exists() { "install" } else { "create" };
        let mut install = Command::new(micromamba()?);
        install.args([action, "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
        install.arg("--root-prefix").arg(target().join("programs/micromamba-cache"));
        install.arg("--prefix").arg(prefix).args(packages).run()?;
    }
    Ok(env::join_paths(path)?)
}

fn path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

pub fn find(path: &[PathBuf], program: &str) -> Option<PathBuf> {
    path.iter().map(|folder| folder.join(program)).find(|file| file.is_file())
}

fn micromamba() -> Result<PathBuf> {
    let folder = target().join("programs");
    if let Some(found) = find(&[path(), vec![folder.clone()]].concat(), "micromamba") {
        return Ok(found);
    }
    let platform = match (consts::OS, consts::ARCH) {
        ("linux", "x86_64") => "linux-64",
        ("linux", "aarch64") => "linux-aarch64",
        ("macos", "x86_64") => "osx-64",
        ("macos", "aarch64") => "osx-arm64",
        (os, cpu) => bail!("there is no micromamba for {os} on {cpu}; put the programs on PATH"),
    };
    let (partial, program) = (folder.join("micromamba.partial"), folder.join("micromamba"));
    let mut download = Command::new("curl");
    download.args([
        "--fail",
        "--silent",
        "--show-error",
        "--location",
        "--create-dirs",
        "--output",
    ]);
    download.arg(&partial).arg(format!("{MICROMAMBA_RELEASE}/micromamba-{platform}")).run()?;
    fs::set_permissions(&partial, fs::Permissions::from_mode(0o755))?;
    fs::rename(partial, &program)?;
    Ok(program)
}
