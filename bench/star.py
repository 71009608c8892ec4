#!/usr/bin/env python3
"""Time distinct customers on a TPC-H star schema, beside a flat copy and beside DuckDB.

The facts are `lineitem`, without its comments and with each order's customer added as the key.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

import cluster
from answers import difference
from results import Rows, best_of

DIMENSIONS = {
    "customer": "c_custkey",
    "part": "p_partkey",
    "supplier": "s_suppkey",
    "nation": "n_nationkey",
    "region": "r_regionkey",
}
JOINS = {
    "customer": "JOIN customer ON l_custkey = c_custkey",
    "nation": "JOIN nation ON c_nationkey = n_nationkey",
    "region": "JOIN region ON n_regionkey = r_regionkey",
    "part": "JOIN part ON l_partkey = p_partkey",
    "supplier": "JOIN supplier ON l_suppkey = s_suppkey",
}
ATTRIBUTES = "c_mktsegment, n_name, r_name, p_brand, p_type, p_size, s_nationkey"
# The joins that each query needs, what it groups by, and its filter.
QUERIES = {
    "by_segment": (["customer"], "c_mktsegment", "true"),
    "by_region": (["customer", "nation", "region"], "r_name", "true"),
    "by_brand": (["part"], "p_brand", "true"),
    "brass_by_nation": (["customer", "nation", "part"], "n_name", "p_type LIKE '%BRASS'"),
    "by_supplier_nation": (["supplier"], "s_nationkey", "l_shipdate >= DATE '1996-01-01'"),
    "asia_by_size": (["customer", "nation", "region", "part"], "p_size", "r_name = 'ASIA'"),
}


def arguments() -> argparse.Namespace:
    parser = cluster.options(__doc__, data=False)
    add = parser.add_argument
    add("--scale", type=float, default=10, help="10 gives 60M facts")
    add("--work", type=Path, default=cluster.ROOT / "target/bench", help="for the generated files")
    add("--runs", type=int, default=3, help="each time is the best of this many")
    return parser.parse_args()


def generate(folder: Path, scale: float) -> None:
    """Write each table as Parquet, and then all but the flat one as a DuckDB database."""
    folder.mkdir(parents=True, exist_ok=True)
    tables = ",".join([*DIMENSIONS, "orders", "lineitem"])
    generator = [str(Path(sys.executable).with_name("tpchgen-cli")), "parquet", "--overwrite"]
    subprocess.run([*generator, f"-s{scale}", f"-T{tables}", f"-o{folder}"], check=True)
    with tempfile.TemporaryDirectory(dir=folder) as partial:
        with duckdb.connect(f"{partial}/star.duckdb") as db:
            db.execute(f"SET enable_progress_bar = false; SET file_search_path = '{folder}'")
            for table in DIMENSIONS:
                db.execute(f"CREATE TABLE {table} AS FROM '{table}.parquet'")
            db.execute("""CREATE TABLE facts AS
                SELECT o_custkey AS l_custkey, lineitem.* EXCLUDE (l_comment)
                FROM 'lineitem.parquet' AS lineitem JOIN 'orders.parquet' ON l_orderkey = o_orderkey
            """)
            flat = f"SELECT facts.*, {ATTRIBUTES} FROM facts {' '.join(JOINS.values())}"
            db.execute(f"COPY facts TO '{folder}/facts.parquet'")
            db.execute(f"COPY ({flat}) TO '{folder}/flat.parquet'")
        Path(partial, "star.duckdb").rename(folder / "star.duckdb")
    for table in "orders", "lineitem":
        (folder / f"{table}.parquet").unlink()


def main() -> None:
    args = arguments()
    folder = args.work.resolve() / f"tpch-{args.scale:g}"
    if not (folder / "star.duckdb").exists():
        generate(folder, args.scale)
    peer = duckdb.connect(folder / "star.duckdb", read_only=True)
    peer.execute("SET enable_progress_bar = false")

    def on_peer(sql: str) -> Rows:
        return [list(row) for row in peer.execute(sql).fetchall()]

    with cluster.served(args) as server:
        for table, key in (DIMENSIONS | {"facts": "l_custkey", "flat": "l_custkey"}).items():
            if not server.has(table):
                load = [table, folder / f"{table}.parquet", "--key", key, "--no-time"]
                cluster.load_files(args.binary, server.url, load, None)
        time.sleep(cluster.SETTLE_SECONDS)
        print("| Query | Star, ms | First run | Flat | DuckDB | DuckDB / star | Star / flat |")
        for name, (joins, group, condition) in QUERIES.items():
            sql = f"SELECT {group}, count(DISTINCT l_custkey) FROM {{}} WHERE {condition}"
            sql += " GROUP BY 1 ORDER BY 1"
            joined = sql.format(" ".join(["facts", *(JOINS[table] for table in joins)]))
            star = best_of(server.run, joined, args.runs)
            flat = best_of(server.run, sql.format("flat"), args.runs)
            theirs = best_of(on_peer, joined, args.runs)
            for ours in star, flat:
                if wrong := difference(ours.rows, theirs.rows, approximate=False):
                    raise SystemExit(f"{name} differs from DuckDB's answer: {wrong}")
            times = [star.seconds, star.first_seconds, flat.seconds, theirs.seconds]
            ratios = [theirs.seconds / star.seconds, star.seconds / flat.seconds]
            cells = [*(f"{it * 1e3:.0f}" for it in times), *(f"{it:.2f}" for it in ratios)]
            print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
