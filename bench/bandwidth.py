#!/usr/bin/env python3
"""Start a server afresh for each query, to see how long its first answer takes and what it reads.

A query reads what the workers' caches hold after it. Its rate is set beside that of a plain pass
over memory on every core.
"""

import http.client
import os
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

import cluster
from results import best_of, read_queries, timed

WORDS_PER_CORE = 1 << 26


def memory_bandwidth() -> float:
    """In bytes a second."""
    arrays = [np.ones(WORDS_PER_CORE, np.uint64) for _ in range(os.cpu_count() or 1)]
    seconds = []
    with ThreadPoolExecutor(len(arrays)) as threads:
        for _ in range(10):
            start = time.perf_counter()
            list(threads.map(np.max, arrays))
            seconds.append(time.perf_counter() - start)
    return sum(array.nbytes for array in arrays) / min(seconds)


def cached_bytes(process: psutil.Process) -> int:
    [address] = (it.laddr for it in process.net_connections() if it.status == psutil.CONN_LISTEN)
    with closing(http.client.HTTPConnection(*address)) as worker:
        worker.request("GET", "/metrics")
        metrics = worker.getresponse().read().decode()
    return int(re.findall(r"^headcount_cache_bytes (\d+)", metrics, re.MULTILINE)[0])


def main() -> None:
    args = cluster.options(__doc__).parse_args()
    bandwidth = memory_bandwidth()
    print(f"Memory gives {bandwidth / 1e9:.1f} GB a second.")
    print("| Query | From start to answer, s | MB read | Warm, ms | GB a second | Of memory's |")
    with tempfile.TemporaryDirectory() as folder:
        args.store = args.store or Path(folder)
        with cluster.with_visits(args):
            pass
        for name, query in read_queries(None, Path(__file__).with_name("queries.toml")).items():
            began = time.perf_counter()
            with cluster.served(args) as server:
                timed(server.run, query["sql"])
                first = time.perf_counter() - began
                warm = best_of(server.run, query["sql"], 3).seconds
                read = sum(map(cached_bytes, server.nodes[1:]))
            rate = read / warm
            figures = f"{read / 1e6:.0f} | {warm * 1000:.1f} | {rate / 1e9:.1f}"
            print(f"| `{name}` | {first:.2f} | {figures} | {rate / bandwidth:.0%} |", flush=True)


if __name__ == "__main__":
    main()
