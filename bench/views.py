#!/usr/bin/env python3
"""Time queries on the `visits` table with and without materialized views.

Each view is created, timed and dropped in turn. Build first: cargo build --release
"""

import argparse
import shlex
import tempfile
from pathlib import Path

import cluster
from results import Run, best_of, read_queries, timed

HERE = Path(__file__).resolve().parent
OWN_VIEWS = ["by_country", "top_pages", "two_measures", "subtotals"]
BY_TIME = "SELECT {} AS t, country, count(DISTINCT visitor) FROM visits GROUP BY 1, 2 ORDER BY 1, 2"
# 100,000 rows, of visitors that the table does not have.
MORE_ROWS = """INSERT INTO visits SELECT * REPLACE (visitor || '{}' AS visitor) FROM visits
WHERE ts >= '2026-03-30' LIMIT 100000"""


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder that generate.py has written")
    add("--binary", type=Path, default=HERE.parent / "target/release/headcount")
    add("--store", type=Path, help="a store to use, and to add to; by default a temporary one")
    add("--serve", default="--workers 2", metavar="FLAGS", help="default: %(default)s")
    add("--only", nargs="+", metavar="VIEW", help=f"of {', '.join(OWN_VIEWS)} and daily")
    return parser.parse_args()


def measure(run: Run, name: str, view: str, queries: dict[str, str]) -> None:
    scans = {query: best_of(run, sql, 3) for query, sql in queries.items()}
    insert_alone, _ = timed(run, MORE_ROWS.format(f"-{name}-a"))
    expected = {query: run(sql) for query, sql in queries.items()}
    filling, _ = timed(run, f"CREATE MATERIALIZED VIEW v AS {view}")
    [[_, _, _, groups, size, _]] = run("SHOW MATERIALIZED VIEWS")
    print(f"{name}: {groups:,} groups, {size / 1e6:.1f} MB, filled in {filling:.2f} s")
    settled = {query: best_of(run, sql, 3) for query, sql in queries.items()}
    for query, sql in queries.items():
        ours, scan = settled[query], scans[query].seconds
        if ours.rows != expected[query]:
            raise SystemExit(f"{query} has another answer with the view")
        insert, _ = timed(run, MORE_ROWS.format(f"-{query}-b"))
        fresh, _ = timed(run, sql)
        print(
            f"  {query}: scan {scan * 1e3:.1f} ms, view {ours.seconds * 1e3:.1f} ms"
            f" ({scan / ours.seconds:.1f} times), after 100,000 more rows {fresh * 1e3:.1f} ms"
            f" ({scan / fresh:.1f} times); inserting them {insert * 1e3:.0f} ms,"
            f" with no view {insert_alone * 1e3:.0f} ms; {run('EXPLAIN ' + sql)[-1][0]}"
        )
    run("DROP MATERIALIZED VIEW v")


def main() -> None:
    args = arguments()
    own = read_queries(OWN_VIEWS, HERE / "queries.toml")
    views = {name: (query["sql"], {name: query["sql"]}) for name, query in own.items()}
    coarser = {unit: BY_TIME.format(f"date_trunc('{unit}', ts)") for unit in ["week", "month"]}
    views["daily"] = (BY_TIME.format("CAST(ts AS DATE)"), coarser)
    with tempfile.TemporaryDirectory() as folder:
        store = args.store or Path(folder)
        with cluster.serving(args.binary, store, shlex.split(args.serve)) as (url, _):
            run = cluster.connect(url)
            if not any("visits" in row for row in run("SHOW TABLES")):
                cluster.load(args.binary, url, args.data, cluster.MemoryMeter([]))
            for name in args.only or views:
                measure(run, name, *views[name])


if __name__ == "__main__":
    main()
