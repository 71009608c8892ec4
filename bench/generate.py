#!/usr/bin/env python3
"""Write the `visits` workload: one Parquet file per day of synthetic web traffic.

    generate.py OUT_DIR [--rows 100000000] [--days 30] [--seed 1] [--narrow]

There is one visitor per ten rows, as in the classic 100M-row, 10M-visitor example.
Needs numpy and pyarrow. The same arguments give the same rows.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

START = np.datetime64("2026-03-01T00:00:00", "ms")
DAY_MS = 86_400_000
COUNTRIES = [a + b for a in "ABCDEFGHIJ" for b in "ABCDEFGHIJKLMNOPQRST"]
DEVICES = ["phone", "desktop", "tablet"]
CHANNELS = ["direct", "search", "social", "email", "ads", "referral", "push", "partner"]
EVENTS = ["view", "click", "cart", "purchase", "signup"]
EVENT_SHARES = [0.62, 0.22, 0.09, 0.06, 0.01]
PAGES = 100_000
PRODUCTS = 10_000


def zipf(rng: np.random.Generator, values: int, count: int) -> np.ndarray:
    """Draw `count` ranks below `values`, rank k about as often as 1/k."""
    ranks: np.ndarray = np.exp(rng.random(count) * np.log(values + 1)) - 1
    return ranks.astype(np.int32)


def sticky(rng: np.random.Generator, usual: np.ndarray, values: int, share: float) -> np.ndarray:
    """Keep a visitor's usual value for `share` of the rows and draw the rest afresh."""
    count = len(usual)
    return np.where(rng.random(count) < share, usual, zipf(rng, values, count))


def addresses(visitor_no: np.ndarray) -> pa.Array:
    digits = pc.cast(pa.array(visitor_no.astype(np.int64) * 7919 + 10**10), pa.string())
    return pc.binary_join_element_wise("u", digits, "@example.com", "")


def visits(rng: np.random.Generator, people: int, count: int) -> np.ndarray:
    """Whose each row is."""
    return (rng.random(count) ** 2 * people).astype(np.int64)


def times(rng: np.random.Generator, day: int, count: int) -> np.ndarray:
    return np.asarray(START + day * DAY_MS + np.sort(rng.integers(0, DAY_MS, count)))


def write_narrow(out: Path, counts: list[int], people: int, seed: int) -> None:
    """Time, visitor and country alone, which is quick enough for a billion rows."""
    rng = np.random.default_rng(seed)
    visitor_no, home = rng.permutation(people).astype(np.int32), zipf(rng, len(COUNTRIES), people)

    def write(day: int, count: int, rng: np.random.Generator) -> None:
        who = visits(rng, people, count)
        country = pa.array(COUNTRIES).take(sticky(rng, home[who], len(COUNTRIES), 0.95))
        columns = [times(rng, day, count), addresses(visitor_no[who]), country]
        table = pa.table(columns, ["ts", "visitor", "country"])
        pq.write_table(table, out / f"day-{day + 1:03}.parquet", compression="zstd")

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, range(len(counts)), counts, rng.spawn(len(counts))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--narrow", action="store_true", help="only ts, visitor and country")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    people = max(args.rows // 10, 1)
    counts = [args.rows // args.days + (day < args.rows % args.days) for day in range(args.days)]
    if args.narrow:
        write_narrow(args.out, counts, people, args.seed)
        return

    rng = np.random.default_rng(args.seed)
    visitor_no = rng.permutation(people).astype(np.int32)
    user_id = rng.integers(-(2**63), 2**63, people, dtype=np.int64)
    visitor = addresses(visitor_no)
    home = zipf(rng, len(COUNTRIES), people)
    device = zipf(rng, len(DEVICES), people)
    address = rng.integers(0, max(people // 2, 1), people)
    pages = pa.array([f"/section{n % 40}/article-{n}" for n in range(PAGES)])

    for day, count in enumerate(counts):
        who = visits(rng, people, count)
        roaming = rng.integers(0, people, count)
        ip = np.where(rng.random(count) < 0.8, address[who], roaming) * 2_654_435_761 % 2**32
        event = rng.choice(len(EVENTS), count, p=EVENT_SHARES)
        cents = np.exp(rng.normal(8, 1, count)).astype(np.int32)
        table = pa.table(
            {
                "ts": times(rng, day, count),
                "visitor": visitor.take(who),
                "user_id": user_id[who],
                "visitor_no": visitor_no[who],
                "ip": ip,
                "country": pa.array(COUNTRIES).take(sticky(rng, home[who], len(COUNTRIES), 0.95)),
                "device": pa.array(DEVICES).take(sticky(rng, device[who], len(DEVICES), 0.7)),
                "channel": pa.array(CHANNELS).take(zipf(rng, len(CHANNELS), count)),
                "page": pages.take(zipf(rng, PAGES, count)),
                "product": pa.array(zipf(rng, PRODUCTS, count) + 41_165, mask=event < 2),
                "event": pa.array(EVENTS).take(event),
                "cents": pa.array(cents, mask=event != 3),
            }
        )
        pq.write_table(table, args.out / f"day-{day + 1:03}.parquet", compression="zstd")


if __name__ == "__main__":
    main()
