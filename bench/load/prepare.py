#!/usr/bin/env python3
"""Write the load tests' questions, with varied literals, and DuckDB's answer to each.

prepare.py DATA_DIR questions.json [--variants 20]
"""

import argparse
import json
import random
from datetime import date, timedelta
from pathlib import Path

import duckdb

START = date(2026, 3, 1)
# The ingest test adds rows from this day on, so no question's answer changes.
END = "ts < TIMESTAMP '2027-01-01 00:00:00'"
COUNTRIES = ["AB", "AC", "AD", "AE", "AF", "AG", "AH", "AI", "AJ", "AK"]
IDS = ["visitor", "user_id", "ip", "product", "page"]
GROUPS = ["country", "device", "channel", "event", "CAST(ts AS DATE)", "EXTRACT(HOUR FROM ts)"]


def since(day: int) -> str:
    return f"ts >= TIMESTAMP '{START + timedelta(day)} 00:00:00'"


def dashboard(rng: random.Random) -> dict[str, str]:
    """Five of the benchmark's queries, each reading about as much as it does there."""
    day, hour = rng.randrange(29), rng.randrange(7, 11)
    month = f"{since(rng.randrange(3))} AND {END}"
    return {
        "by_day": f"""SELECT CAST(ts AS DATE) AS day, count(DISTINCT visitor) AS uv, count(*) AS pv
            FROM visits WHERE {month} GROUP BY 1 ORDER BY 1""",
        "one_country_two_days": f"""SELECT count(DISTINCT visitor) AS uv FROM visits
            WHERE country = '{rng.choice(COUNTRIES)}' AND {since(day)}
            AND {since(day + 2).replace(">=", "<")}""",
        "by_country": f"""SELECT country, count(DISTINCT visitor) AS uv FROM visits
            WHERE {month} GROUP BY 1 ORDER BY 1""",
        "big_buyers": f"""SELECT country, device, count(DISTINCT visitor) AS buyers,
            sum(cents) AS revenue FROM visits
            WHERE event = 'purchase' AND cents > {rng.randrange(4000, 6000)} AND {END}
            GROUP BY 1, 2 ORDER BY 1, 2""",
        "section_office_hours": f"""SELECT channel, count(DISTINCT visitor) AS uv FROM visits
            WHERE page LIKE '/section{rng.randrange(4, 12)}/%' AND {END}
            AND EXTRACT(HOUR FROM ts) BETWEEN {hour} AND {hour + 8} GROUP BY 1 ORDER BY 1""",
    }


def ad_hoc(rng: random.Random) -> str:
    """Any ID, by one or two of anything, under one or two filters."""
    groups = rng.sample(GROUPS, rng.randint(1, 2))
    filters = [
        since(rng.randrange(30)),
        f"country IN {tuple(rng.sample(COUNTRIES, 3))}",
        f"cents > {rng.randrange(10_000)}",
        f"page LIKE '/section{rng.randrange(40)}/%'",
        "device <> 'phone'",
    ]
    where = " AND ".join([END, *rng.sample(filters, rng.randint(1, 2))])
    positions = ", ".join(str(n + 1) for n in range(len(groups)))
    return f"""SELECT {", ".join(groups)}, count(DISTINCT {rng.choice(IDS)}) FROM visits
        WHERE {where} GROUP BY {positions} ORDER BY {positions}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--variants", type=int, default=20)
    args = parser.parse_args()

    oracle = duckdb.connect()
    oracle.read_parquet(str(args.data / "*.parquet")).create_view("visits")

    def question(mix: str, name: str, sql: str) -> dict[str, str]:
        rows = oracle.execute(sql).fetchall()
        answer = "\n".join(",".join(map(str, row)) for row in rows)
        return {"mix": mix, "name": name, "sql": " ".join(sql.split()), "answer": answer}

    rng = random.Random(1)
    questions = []
    for _ in range(args.variants):
        questions += [question("dashboard", name, sql) for name, sql in dashboard(rng).items()]
        questions += [question("ad_hoc", "ad_hoc", ad_hoc(rng)) for _ in range(2)]
    args.out.write_text(json.dumps(questions))


if __name__ == "__main__":
    main()
