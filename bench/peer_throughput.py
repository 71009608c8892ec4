#!/usr/bin/env python3
"""The queries a second that tuned ClickHouse sustains on the load tests' dashboard mix.

peer_throughput.py DATA_DIR questions.json [--seconds 60] [--clients 1 2 4 8]
"""

import argparse
import itertools
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peers import clickhouse_engine, wording


def throughput(data: Path, store: Path, queries: list[str], clients: int, seconds: float) -> float:
    sessions = [clickhouse_engine(data, store, tuned=True)[0] for _ in range(clients)]
    turns = itertools.count()
    start = time.perf_counter()

    def keep_asking(client: int) -> None:
        while time.perf_counter() - start < seconds:
            sessions[client](queries[next(turns) % len(queries)])

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(keep_asking, range(clients)))
    return next(turns) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 2, 4, 8])
    args = parser.parse_args()

    questions = json.loads(args.questions.read_text())
    queries = [wording("clickhouse-tuned", q) for q in questions if q["mix"] == "dashboard"]
    with tempfile.TemporaryDirectory() as folder:
        data, store = args.data.resolve(), Path(folder, "db")
        run, load = clickhouse_engine(data, store, tuned=True)
        for sql in load:
            run(sql)
        for clients in args.clients:
            rate = throughput(data, store, queries, clients, args.seconds)
            print(f"{clients:3} clients {rate:8.2f} queries a second", flush=True)


if __name__ == "__main__":
    main()
