"""What a run of one engine measured, and how it is kept."""

import json
import time
import tomllib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Rows = list[list[Any]]
Run = Callable[[str], Rows]
Query = dict[str, Any]
LEAST_SECONDS = 0.5
LISTED = range(0, 30_000, 3)


@dataclass
class Timing:
    """A query's best time. `sql` is what was asked, so that a saved result can be seen as stale."""

    sql: str
    seconds: float
    first_seconds: float
    rows: Rows


@dataclass
class Results:
    measured: str = field(default_factory=lambda: time.strftime("%Y-%m-%d %H:%M"))
    load_seconds: float | None = None
    peak_bytes: int = 0
    store_bytes: int = 0
    queries: dict[str, Timing] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), default=str))

    @staticmethod
    def read(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        queries = {name: Timing(**timing) for name, timing in saved["queries"].items()}
        return Results(**(saved | {"queries": queries}))


def read_queries(only: list[str] | None, *paths: Path) -> dict[str, Query]:
    queries = tomllib.loads("\n".join(path.read_text() for path in paths))
    if unknown := set(only or []) - set(queries):
        raise SystemExit(f"there is no query named {', '.join(sorted(unknown))}")
    for query in queries.values():
        if "list" in query:
            query["sql"] = query["sql"].format(list=", ".join(map(query["list"].format, LISTED)))
    return {name: query for name, query in queries.items() if not only or name in only}


def timed(run: Run, sql: str) -> tuple[float, Rows]:
    start = time.perf_counter()
    rows = run(sql)
    return time.perf_counter() - start, rows


def best_of(run: Run, sql: str, runs: int, hopeless: float = float("inf")) -> Timing:
    """Time a query `runs` times, or only once if that takes over `hopeless` seconds. A quick one
    goes on until it has had `LEAST_SECONDS`, since one interrupt can double its time.
    """
    first, rows = timed(run, sql)
    seconds = [first]
    while first <= hopeless and (len(seconds) < runs or sum(seconds) < LEAST_SECONDS):
        seconds.append(timed(run, sql)[0])
    return Timing(sql, min(seconds), first, rows)


def size_of(path: Path) -> int:
    files = [path, *path.rglob("*")]
    return sum(file.stat().st_size for file in files if file.is_file())
