#!/usr/bin/env python3
"""Time the same queries through every interface, and from the command line with no server."""

import contextlib
import http.client
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from adbc_driver_flightsql import dbapi

import cluster
from results import read_queries

QUERIES = ["visitors", "by_country", "back_after_a_week"]
MOST_RUNS, MOST_SECONDS = 200, 1


def median_ms(run: Callable[[str], object], sql: str) -> str:
    run(sql)
    seconds: list[float] = []
    while len(seconds) < 3 or (len(seconds) < MOST_RUNS and sum(seconds) < MOST_SECONDS):
        start = time.perf_counter()
        run(sql)
        seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds) * 1000:.1f}"


def adbc(connection: Any, sql: str) -> object:
    # A new cursor prepares the statement afresh, which is the driver at its slowest.
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall()


def post(connection: http.client.HTTPConnection, sql: str) -> bytes:
    connection.request("POST", "/sql", sql)
    reply = connection.getresponse()
    if reply.status != http.HTTPStatus.OK:
        raise SystemExit(reply.read().decode())
    return reply.read()


def command(binary: Path, flags: list[str], sql: str) -> None:
    arguments = [str(binary), "sql", *flags, sql]
    subprocess.run(arguments, env=cluster.ENVIRONMENT, check=True, capture_output=True)


def main() -> None:
    args = cluster.options(__doc__).parse_args()
    queries = read_queries(QUERIES, Path(__file__).with_name("queries.toml"))

    def report(interface: str, run: Callable[[str], object]) -> None:
        cells = (median_ms(run, query["sql"]) for query in queries.values())
        print(f"| {interface} |", " | ".join(cells), "|", flush=True)

    print("| Median, ms |", " | ".join(queries), "|")
    with tempfile.TemporaryDirectory() as folder:
        args.store = args.store or Path(folder)
        with cluster.with_visits(args) as server:
            address = server.url.removeprefix("http://")
            report("gRPC", server.run)
            with dbapi.connect(f"grpc://{address}", autocommit=True) as flight:
                report("Flight SQL", partial(adbc, flight))
            with contextlib.closing(http.client.HTTPConnection(address)) as web:
                report("The console's `POST /sql`", partial(post, web))
            report("`headcount sql`", partial(command, args.binary, ["--server", server.url]))
        report("The same with no server", partial(command, args.binary, ["--data", args.store]))


if __name__ == "__main__":
    main()
