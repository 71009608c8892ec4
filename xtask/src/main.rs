//! Development tasks, run as `cargo xtask TASK`.

mod console;
mod dist;
mod programs;
mod python;
mod run;

use std::{env, process::ExitCode};

use anyhow::{Result, bail};

use crate::run::{Run, cargo, target};

const USAGE: &str = "usage: cargo xtask TASK

  test [FILTER]    run every test, fetching the programs that they need
  test-clients     only the tests with ADBC, HTTP and Chromium; takes pytest's options
  lint             rustfmt, clippy, ruff, mypy, Biome and tsc
  console          build the console's front end into crates/console/web/dist
  bench [OPTIONS]  time the workload on Headcount and its peers; see --help
  check-deploy     try the Helm chart, the Compose file, the alerts and the load tests;
                   promtool, which conda-forge lacks, must be on PATH
  dist             build the release archive, with etcd support
  cargo ARGS       run cargo with the protoc that `--features etcd` needs";

/// Every task selects the same packages and features, so DataFusion is built once.
const EVERYTHING: [&str; 4] = ["--locked", "--workspace", "--features", "headcount/etcd"];

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match perform(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn perform(arguments: &[String]) -> Result<()> {
    let Some((task, rest)) = arguments.split_first() else { bail!("{USAGE}") };
    match task.as_str() {
        "test" if rest.is_empty() => test(rest).and(test_clients(rest)),
        "test" => test(rest),
        "test-clients" => test_clients(rest),
        "console" => console::build(),
        "lint" => lint(),
        "bench" => bench(rest),
        "check-deploy" => check_deploy(rest),
        "dist" => dist::build(),
        "cargo" => cargo()?.args(rest).run(),
        _ => bail!("{USAGE}"),
    }
}

/// `cargo test` alone does not build the binary that the integration tests start.
fn build_for_tests() -> Result<()> {
    cargo()?.args(["build", "--all-targets"]).args(EVERYTHING).run()
}

fn test(filter: &[String]) -> Result<()> {
    let python = python::environment()?.with_file_name("");
    let path = programs::path_with("test", &programs::FOR_TESTS)?;
    let path = env::join_paths([python].into_iter().chain(env::split_paths(&path)))?;
    build_for_tests()?;
    cargo()?.args(["test", "--no-fail-fast"]).args(EVERYTHING).args(filter).env("PATH", path).run()
}

fn test_clients(options: &[String]) -> Result<()> {
    let (python, path) =
        (python::environment()?, programs::path_with("test", &programs::FOR_TESTS)?);
    let mut pytest = run::in_repository(&python);
    console::provide_browser(&mut pytest, &python, &path)?;
    build_for_tests()?;
    pytest.args(["-m", "pytest", "integration-tests/clients"]).args(options).env("PATH", path);
    pytest.env("HEADCOUNT_BINARY", target().join("debug/headcount")).run()
}

fn lint() -> Result<()> {
    cargo()?.args(["fmt", "--all", "--check"]).run()?;
    let clippy = ["clippy", "--all-targets"];
    cargo()?.args(clippy).args(EVERYTHING).args(["--", "-D", "warnings"]).run()?;
    let python = python::environment()?;
    for tool in [&["ruff", "format", "--check"][..], &["ruff", "check"], &["mypy"]] {
        run::in_repository(&python).arg("-m").args(tool).run()?;
    }
    console::lint()
}

fn bench(options: &[String]) -> Result<()> {
    let mut options = options.to_vec();
    let python = match options.iter().position(|option| option == "--python") {
        Some(at) if at + 1 < options.len() => options.drain(at..at + 2).skip(1).collect(),
        _ => python::environment()?,
    };
    let mut bench = std::process::Command::new(python);
    bench.arg(run::repository().join("bench/run.py"));
    if !options.iter().any(|option| option.starts_with("--binary") || option == "--help") {
        cargo()?.args(["build", "--release", "--locked"]).run()?;
        bench.arg("--binary").arg(target().join("release/headcount"));
    }
    bench.args(options).run()
}

fn check_deploy(options: &[String]) -> Result<()> {
    let path = programs::path_with("deploy", &programs::FOR_DEPLOYMENT)?;
    build_for_tests()?;
    let mut pytest = run::in_repository(python::environment()?);
    pytest.args(["-m", "pytest", "deploy/tests"]).args(options).env("PATH", path);
    pytest.env("HEADCOUNT_BINARY", target().join("debug/headcount")).run()
}
