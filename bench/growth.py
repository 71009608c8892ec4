#!/usr/bin/env python3
"""Compare load and query times on two sizes of the table that `generate.py --narrow` writes."""

import tempfile
import time
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import cluster
from results import Rows, best_of, read_queries

QUERIES = [
    "visitors",
    "by_day",
    "one_country_two_days",
    "by_country",
    "approximate_by_country",
    "weekly_actives",
    "back_after_a_week",
]


def main() -> None:
    parser = cluster.options(__doc__, data=False)
    parser.add_argument("sizes", type=Path, nargs=2, metavar="DATA", help="the smaller first")
    args = parser.parse_args()
    queries = read_queries(QUERIES, Path(__file__).with_name("queries.toml"))
    columns = []
    for data in args.sizes:
        with tempfile.TemporaryDirectory(dir=data.parent) as folder:
            args.store = Path(folder)
            with cluster.served(args) as server:
                meter = cluster.MemoryMeter([*server.nodes])
                figures = {"load": cluster.load(args.binary, server.url, data, meter)}
                began = time.perf_counter()
                server.settle()
                figures["upkeep after it"] = time.perf_counter() - began
                timings = {name: best_of(server.run, it["sql"], 3) for name, it in queries.items()}
                figures |= {name: timing.seconds for name, timing in timings.items()}
                columns.append(figures | {"peak memory, GB": meter.peak_bytes / 1e9})
                meter.stopped.set()
        check(data, timings["by_day"].rows)
        print(f"{data}: {timings['visitors'].rows[0][0]:,} visitors", flush=True)
    print("| Seconds | Smaller | Larger | Ratio |")
    for (name, small), large in zip(columns[0].items(), columns[1].values(), strict=True):
        print(f"| {name} | {small:.4g} | {large:.4g} | {large / small:.1f} |")


def check(data: Path, by_day: Rows) -> None:
    """Each day's rows against its file's, and the last day's visitors against DuckDB's count."""
    files = sorted(data.glob("*.parquet"))
    visitors = duckdb.execute(
        "SELECT count(DISTINCT visitor) FROM read_parquet(?)", [str(files[-1])]
    )
    rows = [pq.read_metadata(file).num_rows for file in files]
    if [day[2] for day in by_day] != rows or [(by_day[-1][1],)] != visitors.fetchall():
        raise SystemExit(f"by_day is wrong on {data}")


if __name__ == "__main__":
    main()
