"""The benchmark's table, in Markdown, and its verdict on the answers."""

from collections.abc import Callable
from statistics import geometric_mean

from answers import difference
from results import Query, Results

# The workload has eleven plain aggregates and then three queries about sets. The recipes follow.
FIRST, LEADING = "visitors", [11, 14]


def problems(ours: Results, peers: dict[str, Results], queries: dict[str, Query]) -> list[str]:
    found = [f"{name}: Headcount failed: {error}" for name, error in ours.errors.items()]
    for name, timing in ours.queries.items():
        answers = {s: peer.queries[name].rows for s, peer in peers.items() if name in peer.queries}
        if not answers:
            found.append(f"{name}: no peer's answer to check it against")
        for setup, rows in answers.items():
            if wrong := difference(timing.rows, rows, queries[name].get("approximate", False)):
                found.append(f"{name}: Headcount and {setup} disagree: {wrong}")
    return found


def ratio(ours: float | None, theirs: list[float | None]) -> float | None:
    """How many times larger the best peer's figure is than ours."""
    figures = [figure for figure in theirs if figure]
    return min(figures) / ours if ours and figures else None


def seconds(name: str) -> Callable[[Results], float | None]:
    return lambda results: results.queries[name].seconds if name in results.queries else None


def table(ours: Results, peers: dict[str, Results], names: list[str]) -> str:
    def line(label: str, figure: Callable[[Results], float | None], first: str = "") -> list[str]:
        own, others = figure(ours), [figure(peer) for peer in peers.values()]
        cells = ["-" if value is None else f"{value:.4g}" for value in [own, *others]]
        times = ratio(own, others)
        return [label, first, *cells, f"{times:.1f}x" if times else "-"]

    lines = [["seconds", "first run", "headcount", *peers, "best peer / headcount"]]
    lines.append(line("load", lambda results: results.load_seconds))
    for name in names:
        first = f"{ours.queries[name].first_seconds:.4g}" if name in ours.queries else "-"
        lines.append(line(name, seconds(name), first))
    lines.append(line("peak memory, GB", lambda results: results.peak_bytes / 1e9))
    lines.append(line("store, GB", lambda results: results.store_bytes / 1e9))

    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    rows = [[label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])] for label, *cells in lines]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def pairs(ours: Results, peers: dict[str, Results]) -> dict[str, tuple[float, float]]:
    """Each query's seconds in Headcount and in the best peer."""
    return {
        name: (timing.seconds, min(theirs))
        for name, timing in ours.queries.items()
        if (theirs := [it.queries[name].seconds for it in peers.values() if name in it.queries])
    }


def means(ours: Results, peers: dict[str, Results], names: list[str]) -> list[str]:
    leading = [count for count in LEADING if count < len(names) and names[0] == FIRST]
    groups = {f"the first {count}": names[:count] for count in leading}
    groups[f"all {len(names)}"] = names
    lines = []
    for label, group in groups.items():
        figures = map(seconds, group)
        ratios = [ratio(figure(ours), list(map(figure, peers.values()))) for figure in figures]
        known = [times for times in ratios if times]
        if len(known) < len(group):
            verdict = f"none, as {len(group) - len(known)} of them have no ratio"
        else:
            verdict = f"{geometric_mean(known):.1f}x (the least is {min(known):.1f}x)"
        lines.append(f"Geometric mean of {label}: {verdict}")
    return lines
