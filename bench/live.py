#!/usr/bin/env python3
"""Time appends to their watchers on the `visits` table, and then queries on what they left.

Build first: cargo build --release -p headcount -p headcount-live-bench
"""

import argparse
import contextlib
import subprocess
import time
from pathlib import Path

import bucket
import cluster
from results import Run, best_of, read_queries

HERE = Path(__file__).resolve().parent
MEMORY_SAMPLES = 5


def arguments() -> argparse.Namespace:
    parser = cluster.options(__doc__)
    add = parser.add_argument
    add("--driver", type=Path, default=cluster.RELEASE / "headcount-live-bench")
    add("--minio", action="store_true", help="keep the store in a MinIO, which must be on PATH")
    add("--seconds", type=int, default=600)
    add("--rate", type=int, default=200_000, help="rows a second")
    add("--no-queries", action="store_true", help="skip the comparison with a bulk load")
    return parser.parse_args()


def stream(args: argparse.Namespace, server: cluster.Server) -> None:
    sample = max(args.data.glob("*.parquet"))
    flags = [f"--sample={sample}", f"--seconds={args.seconds}", f"--rate={args.rate}"]
    with subprocess.Popen([args.driver, f"--server={server.url}", *flags]) as driver:
        began = time.monotonic()
        while driver.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                driver.wait(max(args.seconds / MEMORY_SAMPLES, 5))
            seconds = time.monotonic() - began
            print(f"Memory at {seconds:.0f} s, coordinator first: {server.memory()}", flush=True)
    if driver.returncode != 0:
        raise SystemExit("the driver failed")


def compare_with_bulk(run: Run) -> None:
    queries = read_queries(None, HERE / "queries.toml")
    streamed = {name: best_of(run, query["sql"], 3) for name, query in queries.items()}
    run("CREATE TABLE bulk WITH (key = 'visitor', time = 'ts') AS SELECT * FROM visits")
    for name, query in queries.items():
        ours, bulk = streamed[name], best_of(run, query["sql"].replace("visits", "bulk"), 3)
        if ours.rows != bulk.rows:
            raise SystemExit(f"{name} has another answer on the bulk copy")
        ratio = ours.seconds / bulk.seconds
        print(f"{name:28}{ours.seconds:8.3f} s, in bulk{bulk.seconds:8.3f} s{ratio:6.1f} times")
    run("DROP TABLE bulk")


def main() -> None:
    args = arguments()
    with (bucket if args.minio else cluster).with_visits(args) as server:
        stream(args, server)
        if not args.no_queries:
            compare_with_bulk(server.run)


if __name__ == "__main__":
    main()
