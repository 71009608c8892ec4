//! Generates the gRPC code with protox, so that the build needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const PROTOS: [&str; 3] = [
    "headcount/internal/v1/cluster.proto",
    "headcount/v1/headcount.proto",
    "headcount/internal/v1/worker.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=headcount");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(PROTOS)?;
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure().bytes(".").compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
