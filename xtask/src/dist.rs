//! The release archive.

use std::{env::consts, fs, path::Path, process::Command};

use anyhow::Result;

use crate::run::{Run, cargo, in_repository, target};

const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "headcount.bash"), ("zsh", "_headcount"), ("fish", "headcount.fish")];
const DOCUMENTS: [&str; 5] = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "examples"];

/// Builds `target/dist/headcount-VERSION-CPU-OS.tar.gz`, and prints its path.
pub fn build() -> Result<()> {
    cargo()?.args(["build", "--release", "--locked", "--features", "etcd"]).run()?;
    pack(&target().join("release/headcount"))
}

fn pack(binary: &Path) -> Result<()> {
    let name = format!("headcount-{}-{}-{}", env!("CARGO_PKG_VERSION"), consts::ARCH, consts::OS);
    let dist = target().join("dist");
    let folder = dist.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("completions"))?;
    fs::create_dir_all(folder.join("proto/headcount"))?;

    fs::copy(binary, folder.join("headcount"))?;
    for (shell, file) in COMPLETIONS {
        let script = Command::new(binary).args(["completions", shell]).read()?;
        fs::write(folder.join("completions").join(file), script)?;
    }
    in_repository("cp")
        .args(["-R", "proto/headcount/v1"])
        .arg(folder.join("proto/headcount"))
        .run()?;
    in_repository("cp").arg("-R").args(DOCUMENTS).arg(&folder).run()?;

    let archive = dist.join(format!("{name}.tar.gz"));
    Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(&dist).arg(&name).run()?;
    println!("{}", archive.display());
    Ok(())
}
