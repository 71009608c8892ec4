#!/usr/bin/env python3
"""Measure how a cluster behaves as it grows and as it is shared. docs/scaling.md has the figures.

It needs a folder that generate.py has written, and the packages in requirements.txt.
"""

import argparse
import contextlib
import itertools
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil
import pyarrow.parquet as pq

import cluster
from answers import difference
from results import Results, Run, best_of, read_queries, size_of, timed

HERE = Path(__file__).resolve().parent
SQL = {name: query["sql"] for name, query in read_queries(None, HERE / "queries.toml").items()}
SCANS = ["by_country", "big_buyers", "top_pages", "other_id_by_country", "section_office_hours"]
MERGES = ["visitors", "by_country", "other_id_by_country", "top_pages"]
SETTLE_SECONDS = 150


@contextlib.contextmanager
def loaded(args: argparse.Namespace, flags: list[str]) -> Iterator[tuple[Run, psutil.Process]]:
    """`serve` on the store, which is loaded first if it is empty."""
    with cluster.serving(args.binary, args.store, flags) as (url, pid):
        run = cluster.connect(url)
        if not run("SHOW TABLES"):
            cluster.load(args.binary, url, args.data)
        yield run, psutil.Process(pid)


def processor_seconds(processes: list[psutil.Process]) -> float:
    """From the scheduler's own count, since the usual one is in whole ticks."""
    threads = (it for one in processes for it in Path(f"/proc/{one.pid}/task").glob("*/schedstat"))
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def median_cost(processes: list[psutil.Process], work: Callable[[], object], runs: int) -> float:
    costs = []
    for _ in range(runs):
        before = processor_seconds(processes)
        work()
        costs.append(processor_seconds(processes) - before)
    return statistics.median(costs)


def coordinator(args: argparse.Namespace) -> None:
    """Each role's processor time, which does not depend on every worker having a core."""
    print("| Workers | Role | Idle, ms a second |", " | ".join(MERGES), "|")
    for workers in args.workers:
        flags = ["--workers", str(workers), "--memory-limit", "12GB"]
        with loaded(args, flags) as (run, server):
            works: list[Callable[[], object]]
            works = [partial(time.sleep, 1), *(partial(run, SQL[name]) for name in MERGES)]
            for role, processes in ("coordinator", [server]), ("workers", server.children()):
                costs = (f"{median_cost(processes, it, args.runs) * 1000:.1f}" for it in works)
                print(f"| {workers} | {role} |", " | ".join(costs), "|", flush=True)


def pinned(args: argparse.Namespace) -> None:
    """One worker against two, each with one thread on a core of its own."""
    seconds = []
    for workers in (1, 2):
        with loaded(args, ["--workers", str(workers), "--threads", str(workers)]) as (run, server):
            for core, worker in enumerate(server.children()):
                for thread in worker.threads():
                    os.sched_setaffinity(thread.id, {core})
            seconds.append([best_of(run, SQL[name], args.runs).seconds for name in SCANS])
    compare(["One worker", "Two workers"], SCANS, seconds)


def shared(args: argparse.Namespace) -> None:
    """A small query's median time, alone and while a large one runs in a loop."""
    with loaded(args, ["--workers", "2"]) as (run, _):
        stop = threading.Event()

        def median() -> list[float]:
            times = (timed(run, SQL["one_country_two_days"])[0] for _ in range(101))
            return [statistics.median(times)]

        def hog() -> None:
            while not stop.is_set():
                run(SQL["top_pages"])

        run(SQL["top_pages"])
        alone, large = median(), threading.Thread(target=hog)
        large.start()
        beside = median()
        stop.set()
        large.join()
    compare(["Beside top_pages", "Alone"], ["one_country_two_days"], [beside, alone])


def limited(args: argparse.Namespace) -> None:
    """Each process's peak memory so far, with 1 GB each, through the load and every query."""
    queries = read_queries(None, HERE / "queries.toml", HERE / "recipes.toml")
    by_visits = "SELECT visitor, count(*) AS n FROM visits GROUP BY 1 ORDER BY 2 DESC, 1"
    with loaded(args, ["--workers", "3", "--memory-limit", "4GB"]) as (run, server):

        def report(step: str, seconds: float) -> None:
            status = (Path(f"/proc/{it.pid}/status") for it in [server, *server.children()])
            peaks = (it.read_text().split("VmHWM:")[1].split()[0] for it in status)
            cells = " | ".join(f"{int(peak) * 1024 / 1e9:.2f}" for peak in peaks)
            print(f"| {step} | {seconds:.2f} | {cells} |", flush=True)

        print("| Step | Seconds | Coordinator, GB | Workers |")
        report("Load", 0)
        for name, query in queries.items():
            if "set_up" in query:
                run(query["set_up"])
            seconds, rows = timed(run, query["sql"])
            report(name, seconds)
            theirs = Results.read(args.answers).queries[name].rows
            if wrong := difference(rows, theirs, query.get("approximate", False)):
                raise SystemExit(f"{name} differs from the peer's answer: {wrong}")
        seconds, rows = timed(run, by_visits)
        report(f"Order {len(rows):,} visitors", seconds)
        is_ordered = all((-a[1], a[0]) < (-b[1], b[0]) for a, b in itertools.pairwise(rows))
        totals = run("SELECT count(DISTINCT visitor), count(*) FROM visits")
        if not is_ordered or totals != [[len(rows), sum(row[1] for row in rows)]]:
            raise SystemExit("the visitors are out of order, or do not add up")
        for _ in range(args.runs):
            seconds, last = timed(run, f"{by_visits} LIMIT 3 OFFSET {len(rows) - 3}")
            report("The last three of them", seconds)
            if last != rows[-3:]:
                raise SystemExit("the offset gives other rows")


def load_in_pieces(args: argparse.Namespace, url: str) -> None:
    files = sorted(args.data.glob("*.parquet"))
    rows = -(-sum(pq.read_metadata(file).num_rows for file in files) // args.loads)
    with tempfile.NamedTemporaryFile(suffix=".parquet") as piece:
        command = [args.binary, "load", "visits", piece.name, "--key", "visitor", "--server", url]
        for file in files:
            table = pq.read_table(file)
            for first in range(0, len(table), rows):
                pq.write_table(table.slice(first, rows), piece.name)
                token = ["--load-id", f"{file.name}-{first}"]
                subprocess.run([*command, *token], check=True, capture_output=True)


def small_loads(args: argparse.Namespace) -> None:
    """The same rows in many loads, once upkeep has settled, against one bulk load."""
    names, store = list(SQL)[:11], Path(f"{args.store}-small-loads")
    with cluster.serving(args.binary, store, ["--workers", "2"]) as (url, _):
        run = cluster.connect(url)
        if not run("SHOW TABLES"):
            load_in_pieces(args, url)
            time.sleep(SETTLE_SECONDS)
        small = [best_of(run, SQL[name], args.runs) for name in names]
    with loaded(args, ["--workers", "2"]) as (run, _):
        bulk = [best_of(run, SQL[name], args.runs) for name in names]
    if [timing.rows for timing in small] != [timing.rows for timing in bulk]:
        raise SystemExit("the answers differ")
    seconds = [[timing.seconds for timing in timings] for timings in (small, bulk)]
    compare(["Small loads", "One load"], names, seconds)
    print(f"Storage: {size_of(store):,} bytes against {size_of(args.store):,}")


def compare(titles: list[str], names: list[str], seconds: list[list[float]]) -> None:
    print(f"| Query | {titles[0]}, ms | {titles[1]}, ms | Ratio |")
    for name, first, second in zip(names, *seconds, strict=True):
        print(f"| `{name}` | {first * 1000:.1f} | {second * 1000:.1f} | {first / second:.2f} |")


def main() -> None:
    measures = {it.__name__: it for it in (coordinator, pinned, shared, limited, small_loads)}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("measure", choices=measures)
    add("--data", type=Path, required=True)
    add("--store", type=Path, required=True, help="loaded in bulk if it is empty, and kept")
    add("--binary", type=Path, default=HERE.parent / "target/release/headcount")
    add("--workers", type=int, nargs="+", default=[1, 4, 16, 64])
    add("--answers", type=Path, help="for `limited`: a peer's results, as run.py has saved them")
    add("--loads", type=int, default=2000)
    add("--runs", type=int, default=7)
    args = parser.parse_args()
    measures[args.measure](args)


if __name__ == "__main__":
    main()
