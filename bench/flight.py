"""Time the same queries through the native API and through ADBC, turn and turn about."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from adbc_driver_flightsql import dbapi

from cluster import connect, serving

QUERIES = [
    "SELECT 1",
    "SELECT count(DISTINCT visitor) FROM visits",
    "SELECT country, count(DISTINCT visitor) FROM visits GROUP BY 1",
]


def milliseconds(run: Callable[[str], object], sql: str) -> float:
    start = time.perf_counter()
    run(sql)
    return (time.perf_counter() - start) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("store", type=Path, help="a store that holds the benchmark's table")
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    with (
        serving(arguments.binary, arguments.store, []) as (url, _),
        dbapi.connect(url.replace("http", "grpc"), autocommit=True) as connection,
    ):
        native = connect(url)

        def adbc(sql: str, read: str = "fetchall") -> object:
            # A new cursor prepares the statement afresh, which is the driver at its slowest.
            with connection.cursor() as cursor:
                cursor.execute(sql)
                return getattr(cursor, read)()

        print("native ms  ADBC ms  (medians)")
        for sql in QUERIES:
            turns = range(arguments.runs)
            pairs = [(milliseconds(native, sql), milliseconds(adbc, sql)) for _ in turns]
            first, second = map(statistics.median, zip(*pairs, strict=True))
            print(f"{first:9.2f}{second:9.2f}  {sql}")
        sql = "SELECT ts, visitor, country FROM visits LIMIT 10000000"
        print(f"{milliseconds(lambda sql: adbc(sql, 'fetch_arrow_table'), sql):18.0f}  {sql}")


if __name__ == "__main__":
    main()
