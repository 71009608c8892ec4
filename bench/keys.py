#!/usr/bin/env python3
"""Time two queries on the `visits` rows under different keys. docs/keys.md has the figures."""

from pathlib import Path

import cluster
from results import best_of, read_queries

HERE = Path(__file__).resolve().parent
LAYOUTS = {
    "by_visitor": ["--key", "visitor"],
    "one_shard": ["--key", "visitor", "--shards", "1"],
    "by_product": ["--key", "product"],
}
RUNS = 5


def main() -> None:
    args = cluster.options(__doc__).parse_args()
    queries = read_queries(["by_country", "bought_several_products"], HERE / "queries.toml")
    files, answers = sorted(args.data.glob("*.parquet")), []
    print("| Layout | Load, s |", " | ".join(f"`{name}`, ms" for name in queries), "|")
    with cluster.served(args) as server:
        for table, flags in LAYOUTS.items():
            seconds = cluster.load_files(args.binary, server.url, [table, *files, *flags], None)
            asked = (query["sql"].replace("visits", table) for query in queries.values())
            timings = [best_of(server.run, sql, RUNS) for sql in asked]
            cells = " | ".join(f"{timing.seconds * 1e3:.1f}" for timing in timings)
            print(f"| {table} | {seconds:.1f} | {cells} |", flush=True)
            answers.append([timing.rows for timing in timings])
            server.run(f"DROP TABLE {table}")
    if any(other != answers[0] for other in answers):
        raise SystemExit("the answers differ")


if __name__ == "__main__":
    main()
