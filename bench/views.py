#!/usr/bin/env python3
"""Time queries on the `visits` table with and without materialized views.

Each view is created, timed and dropped in turn. Build first: cargo build --release
"""

import argparse
import tempfile
from pathlib import Path

import cluster
from answers import difference
from peers import clickhouse_engine
from results import Run, best_of, read_queries, timed

HERE = Path(__file__).resolve().parent
OWN_VIEWS = ["by_country", "top_pages", "two_measures", "subtotals"]
BY_TIME = "SELECT {} AS t, country, count(DISTINCT visitor) FROM visits GROUP BY 1, 2 ORDER BY 1, 2"
# 100,000 rows, of visitors that the table does not have.
MORE_ROWS = """INSERT INTO visits SELECT * REPLACE (visitor || '{}' AS visitor) FROM visits
WHERE ts >= '2026-03-30' LIMIT 100000"""


def arguments() -> argparse.Namespace:
    parser = cluster.options(__doc__)
    add = parser.add_argument
    add("--only", nargs="+", metavar="VIEW", help=f"of {', '.join(OWN_VIEWS)} and daily")
    return parser.parse_args()


def measure(run: Run, name: str, view: str, queries: dict[str, str]) -> None:
    scans = {query: best_of(run, sql, 3) for query, sql in queries.items()}
    # The first write after a bulk load has to index the dictionaries.
    run(MORE_ROWS.format(f"-{name}"))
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
        if "View v is used" not in str(run(f"EXPLAIN {sql}")):
            raise SystemExit(f"{query} does not use the view")
        insert, _ = timed(run, MORE_ROWS.format(f"-{query}-b"))
        fresh, _ = timed(run, sql)
        print(
            f"  {query}: scan {scan * 1e3:.1f} ms, view {ours.seconds * 1e3:.1f} ms"
            f" ({scan / ours.seconds:.1f} times), after 100,000 more rows {fresh * 1e3:.1f} ms"
            f" ({scan / fresh:.1f} times); inserting them {insert * 1e3:.0f} ms,"
            f" with no view {insert_alone * 1e3:.0f} ms"
        )
    run("DROP MATERIALIZED VIEW v")


def beside_clickhouse(run: Run, data: Path, view: str, queries: dict[str, str]) -> None:
    """The daily view, and a table of bitmaps over ready-made dense integers, on the same rows."""
    run(f"CREATE MATERIALIZED VIEW v AS {view}")
    with tempfile.TemporaryDirectory() as folder:
        peer, _ = clickhouse_engine(data, Path(folder), tuned=True)
        peer(f"""CREATE TABLE daily ENGINE = AggregatingMergeTree ORDER BY (country, day)
            SETTINGS allow_nullable_key = 1
            AS SELECT toDate(ts, 'UTC') AS day, country,
            groupBitmapState(toUInt32(assumeNotNull(visitor_no))) AS seen
            FROM file('{data.resolve()}/*.parquet') GROUP BY 1, 2""")
        peer("OPTIMIZE TABLE daily FINAL")
        for unit, sql in queries.items():
            merged = f"SELECT date_trunc('{unit}', day), country, groupBitmapMerge(seen) FROM daily"
            theirs = best_of(peer, f"{merged} GROUP BY 1, 2 ORDER BY 1, 2", 3)
            ours = best_of(run, sql, 3)
            if wrong := difference(ours.rows, theirs.rows, approximate=False):
                raise SystemExit(f"{unit} differs from ClickHouse's answer: {wrong}")
            print(
                f"{unit}: view {ours.seconds * 1e3:.1f} ms, ClickHouse"
                f" {theirs.seconds * 1e3:.1f} ms ({theirs.seconds / ours.seconds:.1f} times)"
            )
    run("DROP MATERIALIZED VIEW v")


def main() -> None:
    args = arguments()
    own = read_queries(OWN_VIEWS, HERE / "queries.toml")
    views = {name: (query["sql"], {name: query["sql"]}) for name, query in own.items()}
    coarser = {unit: BY_TIME.format(f"date_trunc('{unit}', ts)") for unit in ["week", "month"]}
    views["daily"] = (BY_TIME.format("CAST(ts AS DATE)"), coarser)
    with cluster.with_visits(args) as server:
        if "daily" in (args.only or views):
            beside_clickhouse(server.run, args.data, *views["daily"])
        for name in args.only or views:
            measure(server.run, name, *views[name])


if __name__ == "__main__":
    main()
