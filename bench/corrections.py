#!/usr/bin/env python3
"""Time dropping a day, replacing one, erasing visitors and backing up, while a query repeats.

It needs a folder that generate.py has written, and the packages in requirements.txt.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq

import cluster
from results import Run, best_of, size_of

QUERY = "SELECT country, count(DISTINCT visitor) FROM visits GROUP BY 1"
PAUSE_BETWEEN_QUERIES = 1.0
ERASED_VISITORS = 1000


def report(name: str, work: Callable[[], object], reader: Run) -> None:
    """Print how long `work` takes, and the slowest answer to the query meanwhile."""

    def timed(action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    answers = []
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(timed, work)
        while True:
            try:
                seconds = working.result(PAUSE_BETWEEN_QUERIES)
                break
            except TimeoutError:
                answers.append(timed(lambda: reader(QUERY)))
    slowest = f"{max(answers):.3f}" if answers else ""
    print(f"| {name} | {seconds:.3f} | {slowest} |", flush=True)


def measure(binary: Path, data: Path, work: Path, flags: list[str]) -> None:
    files = sorted(data.glob("*.parquet"))
    day = files[len(files) // 2]
    rows = pq.read_table(day, columns=["ts", "visitor"])
    that_day = f"CAST(ts AS DATE) = '{rows['ts'][0].as_py().date()}'"
    visitors = rows["visitor"].unique()[:ERASED_VISITORS].to_pylist()
    listed = ", ".join(f"'{visitor}'" for visitor in visitors)

    with cluster.serving(binary, work / "store", flags) as (url, _):
        run = cluster.connect(url)

        def command(*arguments: object) -> Callable[[], object]:
            line = [str(binary), *map(str, arguments), "--server", url]
            return lambda: subprocess.run(line, env=cluster.ENVIRONMENT, check=True)

        def query(when: str) -> None:
            time.sleep(cluster.SETTLE_SECONDS)
            print(f"| The query {when} | {best_of(run, QUERY, 5).seconds:.3f} | |", flush=True)

        print("| Step | Seconds | Slowest query meanwhile |\n|---|---|---|")
        seconds = cluster.load(binary, url, data)
        print(f"| Load every day | {seconds:.3f} | |")
        query("before")
        report("Drop a day", lambda: run(f"DELETE FROM visits WHERE {that_day}"), run)
        report("Load that day", command("load", "visits", day, "--load-id", "again"), run)
        report("Replace that day", command("load", "visits", day, "--replace", that_day), run)
        erase = f"ERASE FROM visits WHERE visitor IN ({listed})"
        report(f"Erase {len(visitors):,} visitors", lambda: run(erase), run)
        query("afterwards")
        backup = command("backup", "--to", work / "backup")
        report(f"Back up {size_of(work / 'store') / 1e6:.0f} MB", backup, run)
        report("Back up again", backup, run)
        report("Verify", command("verify"), run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="a release build")
    parser.add_argument("--data", type=Path, required=True, help="the workload's Parquet files")
    parser.add_argument("--work", type=Path, help="where the store and its backup go for a while")
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory(dir=args.work) as work:
        measure(args.binary, args.data, Path(work), flags)


if __name__ == "__main__":
    main()
