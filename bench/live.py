#!/usr/bin/env python3
"""Time appends to their watchers on the `visits` table, and then queries on what they left.

Build first: cargo build --release -p headcount -p headcount-live-bench
"""

import argparse
import contextlib
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

import cluster
from results import Run, best_of, read_queries

HERE = Path(__file__).resolve().parent
RELEASE = HERE.parent / "target/release"
MEMORY_SAMPLES = 5


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder that generate.py has written")
    add("--binary", type=Path, default=RELEASE / "headcount")
    add("--driver", type=Path, default=RELEASE / "headcount-live-bench")
    add("--store", type=Path, help="a store to use, and to add to; by default a temporary one")
    add("--serve", default="--workers 2", metavar="FLAGS", help="default: %(default)s")
    add("--seconds", type=int, default=600)
    add("--rate", type=int, default=200_000, help="rows a second")
    add("--no-queries", action="store_true", help="skip the comparison with a bulk load")
    return parser.parse_args()


def stream(args: argparse.Namespace, url: str, nodes: list[psutil.Process]) -> None:
    sample = max(args.data.glob("*.parquet"))
    flags = [f"--sample={sample}", f"--seconds={args.seconds}", f"--rate={args.rate}"]
    with subprocess.Popen([args.driver, f"--server={url}", *flags]) as driver:
        began = time.monotonic()
        while driver.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                driver.wait(max(args.seconds / MEMORY_SAMPLES, 5))
            memory = ", ".join(f"{node.memory_info().rss >> 20} MiB" for node in nodes)
            print(f"Memory at {time.monotonic() - began:.0f} s, coordinator first: {memory}")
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
    with tempfile.TemporaryDirectory() as folder:
        store = args.store or Path(folder)
        with cluster.serving(args.binary, store, shlex.split(args.serve)) as (url, pid):
            run = cluster.connect(url)
            if not any("visits" in row for row in run("SHOW TABLES")):
                cluster.load(args.binary, url, args.data, cluster.MemoryMeter([]))
            server = psutil.Process(pid)
            stream(args, url, [server, *server.children()])
            if not args.no_queries:
                compare_with_bulk(run)


if __name__ == "__main__":
    main()
