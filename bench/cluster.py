"""Time Headcount: `serve` as its users run it, loaded by the CLI and queried over gRPC."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
import psutil
import pyarrow as pa

from results import Query, Results, Rows, Run, best_of, size_of

PROTOS = Path(__file__).resolve().parent.parent / "proto"
SAMPLE_SECONDS = 0.1
# Upkeep follows a load. ClickHouse, too, is queried only after its last merge.
SETTLE_SECONDS = 5
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("HEADCOUNT_")
}


class MemoryMeter:
    """Samples the summed resident memory of some processes, and keeps its peak."""

    def __init__(self, processes: list[psutil.Process]) -> None:
        self.processes = processes
        self.peak_bytes = 0
        self.stopped = threading.Event()
        threading.Thread(target=self.sample, daemon=True).start()

    def sample(self) -> None:
        while not self.stopped.is_set():
            total = 0
            for process in self.processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    total += process.memory_info().rss
            self.peak_bytes = max(self.peak_bytes, total)
            self.stopped.wait(SAMPLE_SECONDS)


@contextlib.contextmanager
def serving(binary: Path, store: Path, flags: list[str]) -> Iterator[tuple[str, int]]:
    """Run `serve`, and give its URL and process ID once it is ready."""
    command = [str(binary), "serve", "--data", str(store), "--listen", "127.0.0.1:0", *flags]
    published = store / "server.json"
    with subprocess.Popen(command, env=ENVIRONMENT | {"HEADCOUNT_LOG": "warn"}) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(FileNotFoundError):
                    address = json.loads(published.read_text())
                    if address["pid"] == server.pid:
                        break
                time.sleep(0.02)
            else:
                raise SystemExit("headcount serve did not start")
            yield address["url"], server.pid
        finally:
            server.terminate()


def connect(url: str) -> Run:
    """A function that runs SQL and returns the rows as Python values, as the peers' clients do."""
    sys.path.append(str(PROTOS))
    modules: Any = grpc.protos_and_services("headcount/v1/headcount.proto")
    messages, services = modules
    # Without this option, each streamed reply starts a thread.
    options = [("SingleThreadedUnaryStream", 1), ("grpc.enable_http_proxy", 0)]
    api = services.HeadcountStub(grpc.insecure_channel(url.removeprefix("http://"), options))

    def run(sql: str) -> Rows:
        replies = api.Query(messages.QueryRequest(sql=sql, format=messages.ROW_FORMAT_ARROW))
        stream = b"".join(reply.arrow for reply in replies)
        if not stream:
            return []
        table = pa.ipc.open_stream(stream).read_all()
        return [list(row) for row in zip(*(c.to_pylist() for c in table.columns), strict=True)]

    run("SELECT 1")
    return run


def load(binary: Path, url: str, data: Path, meter: MemoryMeter) -> float:
    files = sorted(map(str, data.glob("*.parquet")))
    command = [str(binary), "load", "visits", *files, "--key", "visitor", "--server", url]
    start = time.perf_counter()
    with psutil.Popen(command, env=ENVIRONMENT, stdout=sys.stderr) as loader:
        meter.processes.append(loader)
        if loader.wait() != 0:
            raise SystemExit("headcount load failed")
    return time.perf_counter() - start


def measure(
    binary: Path, flags: list[str], data: Path, store: Path, queries: dict[str, Query], runs: int
) -> Results:
    """A store that already holds the table is not loaded again."""
    results = Results()
    with serving(binary, store, flags) as (url, pid):
        server = psutil.Process(pid)
        meter = MemoryMeter([server, *server.children()])
        run = connect(url)
        if not any("visits" in row for row in run("SHOW TABLES")):
            results.load_seconds = load(binary, url, data, meter)
            print(f"{'headcount':18}{'load':28}{results.load_seconds:9.3f} s", file=sys.stderr)
            time.sleep(SETTLE_SECONDS)
        for name, query in queries.items():
            try:
                if "set_up" in query:
                    run(query["set_up"])
                results.queries[name] = timing = best_of(run, query["sql"], runs)
                print(f"{'headcount':18}{name:28}{timing.seconds:9.3f} s", file=sys.stderr)
            except grpc.RpcError as error:
                results.errors[name] = str(error.details())
        meter.stopped.set()
    results.peak_bytes, results.store_bytes = meter.peak_bytes, size_of(store)
    return results
