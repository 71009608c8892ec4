#!/usr/bin/env python3
"""Time loading the `visits` rows from CSV and from JSON Lines, with no server, beside DuckDB.

Each file is then loaded again with its rows repeated, which adds nothing to any dictionary.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import duckdb
import psutil

import cluster

FORMATS = {"csv": "csv", "jsonl": "json"}


def load(binary: Path, file: Path, rows: int) -> str:
    """The seconds and the peak memory of one load, as two cells."""
    with tempfile.TemporaryDirectory(dir=file.parent) as store:
        start, place = time.perf_counter(), ["--data", f"{store}/data"]
        command = [str(binary), "load", "visits", str(file), *place]
        with psutil.Popen(command, env=cluster.ENVIRONMENT) as loader:
            meter = cluster.MemoryMeter([loader])
        meter.stopped.set()
        seconds, peak = time.perf_counter() - start, meter.peak_bytes
        count = [str(binary), "sql", "--format", "csv", "SELECT count(*) FROM visits", *place]
        if subprocess.check_output(count, env=cluster.ENVIRONMENT).split()[-1] != b"%d" % rows:
            raise SystemExit(f"{file.name} gave the wrong number of rows")
    return f"{seconds:.1f} | {peak / 1e9:.2f}"


def repeat(file: Path, times: int) -> Path:
    longer = file.with_stem("repeated")
    with longer.open("wb") as out:
        for turn in range(times):
            with file.open("rb") as rows:
                if turn > 0 and file.suffix == ".csv":
                    rows.readline()
                shutil.copyfileobj(rows, out)
    return longer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder that generate.py has written")
    add("--binary", type=Path, default=cluster.RELEASE / "headcount")
    add("--rows", type=int, default=20_000_000)
    add("--times", type=int, default=2, help="how often the longer file has each row")
    args = parser.parse_args()
    duckdb.execute("SET enable_progress_bar = false")
    print("| Format | DuckDB, s | Headcount, s | Peak GB | Repeated, s | Peak GB |")
    for suffix, kind in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, f"visits.{suffix}")
            rows = f"FROM '{args.data}/*.parquet' LIMIT {args.rows}"
            duckdb.execute(f"COPY ({rows}) TO '{file}' (FORMAT {kind})")
            os.sync()
            with duckdb.connect(f"{folder}/peer.duckdb") as peer:
                peer.execute("SET enable_progress_bar = false")
                start = time.perf_counter()
                peer.execute(f"CREATE TABLE visits AS FROM '{file}'; CHECKPOINT")
                theirs = time.perf_counter() - start
            once = load(args.binary, file, args.rows)
            longer = load(args.binary, repeat(file, args.times), args.rows * args.times)
            print(f"| {suffix} | {theirs:.1f} | {once} | {longer} |", flush=True)


if __name__ == "__main__":
    main()
