"""Each query's time beside the best peer's, as an SVG picture."""

import math
from html import escape

ROW, TOP, LEFT, DECADE = 22, 46, 180, 115
LEAST_SECONDS = 0.001
TICKS = ["1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s"]
OURS, THEIRS = "#0b6bcb", "#c2410c"


def x(seconds: float) -> float:
    return round(LEFT + DECADE * math.log10(max(seconds / LEAST_SECONDS, 1)), 1)


def text(at: float, y: float, words: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{at}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def svg(seconds: dict[str, tuple[float, float]]) -> str:
    """`seconds` has Headcount's time and the best peer's, by query."""
    width, bottom = LEFT + DECADE * (len(TICKS) - 1) + 30, TOP + ROW * len(seconds)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 20}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 20, "● Headcount", colour=OURS),
        text(
            LEFT + DECADE, 20, "● The best of DuckDB and ClickHouse, plain or tuned", colour=THEIRS
        ),
    ]
    for decade, label in enumerate(TICKS):
        at = LEFT + DECADE * decade
        parts.append(f'<path d="M{at} {TOP - 12}V{bottom - 8}" stroke="#ddd"/>')
        parts.append(text(at, bottom + 8, label, "middle"))
    for row, (name, (ours, theirs)) in enumerate(seconds.items()):
        y = TOP + ROW * row
        parts += [
            text(LEFT - 10, y + 4, name, "end"),
            f'<path d="M{x(ours)} {y}H{x(theirs)}" stroke="#999"/>',
            f'<circle cx="{x(ours)}" cy="{y}" r="5" fill="{OURS}"/>',
            f'<circle cx="{x(theirs)}" cy="{y}" r="5" fill="{THEIRS}"/>',
            text(x(max(ours, theirs)) + 10, y + 4, f"{theirs / ours:.1f}x"),
        ]
    return "\n".join([*parts, "</svg>\n"])
