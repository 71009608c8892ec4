#!/usr/bin/env python3
"""Write a `visits` table of awkward shapes, for `shapes.toml`: one Parquet file per month.

It has three years of small days and UUID visitors, one of whom has a fifth of the rows. The same
arguments give the same rows.
"""

import argparse
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from generate import zipf

MONTHS = np.arange("2023-01", "2026-02", dtype="datetime64[M]").astype("datetime64[ms]")
REGIONS = [f"region-{n}" for n in range(50)]
PLANS = ["free", "team", "business", "enterprise"]
ACTIONS = ["open", "search", "edit", "share", "export", "pay"]
ACTION_SHARES = [0.45, 0.25, 0.2, 0.05, 0.03, 0.02]
WIDE_COLUMNS = 100


def random_ids(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(-(2**63), 2**63, count, dtype=np.int64)


def attribute(rng: np.random.Generator, number: int, count: int) -> pa.Array:
    """By turns a small number, a label, and a number that is mostly NULL."""
    ranks = zipf(rng, 10 + number, count)
    if number % 3 == 1:
        return pa.array([f"value-{n}" for n in range(10 + number)]).take(ranks)
    return pa.array(ranks, mask=rng.random(count) < 0.9 if number % 3 else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--wide", action="store_true", help=f"fill up to {WIDE_COLUMNS} columns")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(args.seed)
    people, items = max(args.rows // 10, 1), max(args.rows // 100, 1)
    visitor_no = rng.permutation(people).astype(np.int32)
    visitor = pa.array(str(UUID(bytes=rng.bytes(16), version=4)) for _ in range(people))
    device_id, account = random_ids(rng, people), random_ids(rng, max(people // 2, 1))
    region, plan = zipf(rng, len(REGIONS), people), zipf(rng, len(PLANS), people)
    skus = pc.binary_join_element_wise("sku-", pc.cast(pa.array(range(items)), pa.string()), "")

    months = len(MONTHS) - 1
    for month in range(months):
        count = args.rows // months + (month < args.rows % months)
        # Visitors come and go: each month's are mostly from a moving quarter of them all.
        recent = month * people // months + (rng.random(count) ** 2 * people / 4).astype(np.int64)
        who = np.where(rng.random(count) < 0.2, 0, recent % people)
        requests = random_ids(rng, count)
        requests[1::100] = requests[:-1:100]
        action = rng.choice(len(ACTIONS), count, p=ACTION_SHARES)
        length = (MONTHS[month + 1] - MONTHS[month]).astype(np.int64)
        columns = {
            "ts": MONTHS[month] + np.sort(rng.integers(0, length, count)),
            "visitor": visitor.take(who),
            "visitor_no": visitor_no[who],
            "device_id": device_id[who],
            "account": rng.choice(account, count),
            "request_id": requests,
            "region": pa.array(REGIONS).take(region[who]),
            "plan": pa.array(PLANS).take(plan[who]),
            "action": pa.array(ACTIONS).take(action),
            "sku": skus.take((rng.random(count) ** 3 * items).astype(np.int64)),
            "store": rng.integers(0, 50_000, count, dtype=np.int32),
            "millis": np.exp(rng.normal(5, 1, count)).astype(np.int32),
            "amount": pa.array(rng.integers(100, 50_000, count, dtype=np.int32), mask=action != 5),
        }
        for number in range(len(columns), WIDE_COLUMNS if args.wide else 0):
            columns[f"a{number}"] = attribute(rng, number, count)
        pq.write_table(
            pa.table(columns), args.out / f"month-{month + 1:02}.parquet", compression="zstd"
        )


if __name__ == "__main__":
    main()
