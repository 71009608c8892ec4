"""Time Headcount: `serve` as its users run it, loaded by the CLI and queried over gRPC."""

import argparse
import contextlib
import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import psutil
import pyarrow as pa

from results import Query, Results, Rows, Run, best_of, size_of

ROOT = Path(__file__).resolve().parent.parent
PROTOS = ROOT / "proto"
RELEASE = ROOT / "target/release"
SAMPLE_SECONDS = 0.1
# Upkeep follows a load. ClickHouse, too, is queried only after its last merge.
SETTLE_SECONDS = 5
# The last merges start when a table has had no write for ten seconds.
QUIET_SECONDS = 12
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


def load_files(binary: Path, url: str, arguments: list[Any], meter: MemoryMeter | None) -> float:
    """Run `headcount load`, and say how long it took."""
    command = [str(binary), "load", *map(str, arguments), "--server", url]
    start = time.perf_counter()
    with psutil.Popen(command, env=ENVIRONMENT, stdout=sys.stderr) as loader:
        if meter:
            meter.processes.append(loader)
        if loader.wait() != 0:
            raise SystemExit("headcount load failed")
    return time.perf_counter() - start


def load(binary: Path, url: str, data: Path, meter: MemoryMeter | None = None) -> float:
    files = sorted(data.glob("*.parquet"))
    return load_files(binary, url, ["visits", *files, "--key", "visitor"], meter)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def options(description: str | None, data: bool = True) -> argparse.ArgumentParser:
    """The options that `served` and `with_visits` read."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    if data:
        add("--data", type=Path, required=True, help="a folder that generate.py has written")
    add("--binary", type=Path, default=RELEASE / "headcount")
    add("--store", type=Path, help="a store to use, and to add to; by default a temporary one")
    add("--serve", default="--workers 2", metavar="FLAGS", help="default: %(default)s")
    return parser


@dataclass
class Server:
    url: str
    run: Run
    # The coordinator, then its workers.
    nodes: list[psutil.Process]

    @staticmethod
    def at(url: str, pid: int) -> "Server":
        coordinator = psutil.Process(pid)
        return Server(url, connect(url), [coordinator, *coordinator.children()])

    def has(self, table: str) -> bool:
        return any(table in row for row in self.run("SHOW TABLES"))

    def settle(self) -> None:
        """Wait until no compaction has run for a while."""
        jobs = "SELECT id, state FROM system.jobs WHERE kind = 'compaction' ORDER BY 1"
        before, now = None, self.run(jobs)
        while now != before or any(state == "running" for _, state in now):
            time.sleep(QUIET_SECONDS)
            before, now = now, self.run(jobs)

    def memory(self) -> str:
        return ", ".join(f"{node.memory_info().rss >> 20} MiB" for node in self.nodes)


@contextlib.contextmanager
def served(args: argparse.Namespace) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(args.binary, args.store or Path(folder), shlex.split(args.serve)) as (url, pid),
    ):
        yield Server.at(url, pid)


@contextlib.contextmanager
def with_visits(args: argparse.Namespace) -> Iterator[Server]:
    with served(args) as server:
        if not server.has("visits"):
            load(args.binary, server.url, args.data)
        yield server


def measure(
    binary: Path, flags: list[str], data: Path, store: Path, queries: dict[str, Query], runs: int
) -> Results:
    """A store that already holds the table is not loaded again."""
    results = Results()
    with serving(binary, store, flags) as (url, pid):
        server = Server.at(url, pid)
        run, meter = server.run, MemoryMeter([*server.nodes])
        if not server.has("visits"):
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
