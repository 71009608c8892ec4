#!/usr/bin/env python3
"""Time the `visits` workload on Headcount and its peers, and check that their answers agree.

`cargo xtask bench` builds Headcount, sets up Python and runs this. It takes these options, and
`--python PATH` for an interpreter that already has the packages in requirements.txt.
"""

import argparse
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

import chart
import cluster
import peers
import report
from results import read_queries

HERE = Path(__file__).resolve().parent


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--rows", type=int, default=100_000_000, help="rows to generate")
    source.add_argument("--data", type=Path, help="a folder that generate.py has written")
    add("--binary", type=Path, default=HERE.parent / "target/release/headcount")
    add("--work", type=Path, default=HERE.parent / "target/bench", help="for data and results")
    add("--queries", type=Path, nargs="+", default=[HERE / "queries.toml", HERE / "recipes.toml"])
    add("--only", nargs="+", metavar="QUERY")
    add("--runs", type=int, default=3, help="each time is the best of this many")
    add("--give-up", action="store_true", help="stop a peer's query at twice the best peer's time")
    engines = parser.add_mutually_exclusive_group().add_argument
    engines("--only-headcount", action="store_true", help="compare with the peers' saved results")
    engines("--only-peers", action="store_true", help="save the peers' results and stop")
    add("--store", type=Path, help="keep Headcount's store here, and load it only if it is empty")
    add("--chart", type=Path, metavar="FILE", help="draw the times in this SVG file")
    add("--serve", default="--workers 2", metavar="FLAGS", help="default: %(default)s")
    return parser.parse_args()


def generated(work: Path, rows: int) -> Path:
    data = work / f"visits-{rows}"
    if not data.exists():
        print(f"Generating {rows:,} rows in {data}", file=sys.stderr)
        partial = data.with_suffix(".partial")
        subprocess.run(
            [sys.executable, HERE / "generate.py", partial, f"--rows={rows}"], check=True
        )
        partial.rename(data)
    return data


def identify(data: Path) -> tuple[int, str]:
    """The number of rows, and a name under which to save results for these very files."""
    files = sorted(data.glob("*.parquet"))
    if not files:
        raise SystemExit(f"there are no Parquet files in {data}")
    rows = sum(pq.read_metadata(file).num_rows for file in files)
    sizes = str([file.stat().st_size for file in files]).encode()
    return rows, f"results-{rows}-{hashlib.sha256(sizes).hexdigest()[:8]}"


def main() -> None:
    args = arguments()
    queries = read_queries(args.only, *args.queries)
    data = (args.data or generated(args.work, args.rows)).resolve()
    rows, name = identify(data)
    work = args.work.resolve() / name
    work.mkdir(parents=True, exist_ok=True)
    effort = peers.Effort(args.runs, args.give_up)
    if args.only_peers:
        peers.measure(data, work, queries, effort)
        return

    with tempfile.TemporaryDirectory(dir=work) as folder:
        store, flags = args.store or Path(folder), shlex.split(args.serve)
        ours = cluster.measure(args.binary, flags, data, store, queries, args.runs)
    ours.save(work / "headcount.json")
    if args.only_headcount:
        theirs = peers.saved(work, queries)
        when = min((results.measured for results in theirs.values()), default="never")
        origin = f"The peers were NOT run: their figures are saved ones, measured {when}."
    else:
        theirs = peers.measure(data, work, queries, effort)
        origin = "The peers were measured in this run."

    print(f"\n{rows:,} rows, {os.cpu_count()} cores, `serve {args.serve}`, best of {args.runs}.")
    print(origin, report.table(ours, theirs, list(queries)), "", sep="\n\n", end="")
    print(*report.means(ours, theirs, list(queries)), sep="\n")
    if args.chart:
        args.chart.write_text(chart.svg(report.pairs(ours, theirs)))
    for setup, results in theirs.items():
        for query in results.errors.keys() & queries.keys():
            print(f"{setup} failed {query}: {results.errors[query]}")
    if problems := report.problems(ours, theirs, queries):
        raise SystemExit("\n".join(problems))
    print("Every answer agrees with every peer that gave one.")


if __name__ == "__main__":
    main()
