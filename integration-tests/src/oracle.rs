//! Second opinions, from DuckDB and from other Python libraries.

use std::process::Stdio;

use serde_json::Value;

use crate::{program, repository};

/// Runs a script of `integration-tests/python` that reads and prints JSON.
#[track_caller]
pub fn python(script: &str, input: &Value) -> Value {
    let mut command = program("python3");
    command.arg(repository().join("integration-tests/python").join(script));
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.expect("Python starts");
    let written = serde_json::to_writer(child.stdin.take().expect("stdin is piped"), input);
    let output = child.wait_with_output().expect("Python ends");
    assert!(
        output.status.success() && written.is_ok(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).expect("the script prints JSON")
}

/// Each statement's rows as DuckDB gives them, in the form of [`rows`](crate::rows).
#[track_caller]
pub fn oracle(statements: &[impl AsRef<str>]) -> Vec<Vec<Vec<String>>> {
    let statements = statements.iter().map(AsRef::as_ref).collect();
    serde_json::from_value(python("oracle.py", &statements)).expect("the oracle prints rows")
}

/// Rows in a fixed order and with fractions rounded, for comparing two engines.
pub fn comparable(mut rows: Vec<Vec<String>>) -> Vec<Vec<String>> {
    for cell in rows.iter_mut().flatten().filter(|cell| cell.contains('.')) {
        if let Ok(number) = cell.parse::<f64>() {
            *cell = format!("{:.7e}", number + 0.0);
        }
    }
    rows.sort();
    rows
}
