"""Runs a JSON list of statements from stdin in DuckDB, and prints each one's rows as text."""

import json
import sys

import duckdb


def text(value: object) -> str:
    if value is None:
        return "NULL"
    return str(value).lower() if isinstance(value, bool) else str(value)


def main() -> None:
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    results = [database.execute(statement).fetchall() for statement in json.load(sys.stdin)]
    json.dump([[[text(value) for value in row] for row in rows] for rows in results], sys.stdout)


if __name__ == "__main__":
    main()
