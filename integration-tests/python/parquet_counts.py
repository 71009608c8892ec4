"""Print, as JSON, what pyarrow counts in each column of each Parquet file in a folder.

The folder is a JSON string on stdin. A column gives "ROWS VALUES DISTINCT", or null if it is
nested.
"""

import json
import math
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def counts(column: pa.ChunkedArray) -> str | None:
    if pa.types.is_nested(column.type):
        return None
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.int64())
    values = column.drop_null().to_pylist()
    # SQL counts every NaN as one value. Python's own sets do not.
    distinct = {"NaN" if isinstance(v, float) and math.isnan(v) else v for v in values}
    return f"{len(column)} {len(values)} {len(distinct)}"


def main() -> None:
    files = {}
    for path in sorted(Path(json.load(sys.stdin)).glob("*.parquet")):
        table = pq.read_table(path, coerce_int96_timestamp_unit="us")
        files[path.name] = {name.strip(): counts(table[name]) for name in table.column_names}
    print(json.dumps(files))


if __name__ == "__main__":
    main()
