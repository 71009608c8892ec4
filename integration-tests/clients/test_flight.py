"""Arrow Flight SQL, through the unmodified ADBC driver."""

import datetime as dt
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from urllib.request import urlopen

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from adbc_driver_flightsql import DatabaseOptions, dbapi
from adbc_driver_manager.dbapi import Connection, Cursor, Error
from pyarrow import flight

from .server import READ, Server, wait_for

ENDLESS = "SELECT value FROM generate_series(1, 1000000000000)"


def connect(server: Server, token: str | None = None) -> Connection:
    options = {}
    if token := token or server.token:
        options[DatabaseOptions.AUTHORIZATION_HEADER.value] = f"Bearer {token}"
    if server.authority:
        options[DatabaseOptions.TLS_ROOT_CERTS.value] = server.authority.read_text()
    uri = server.url.replace("https", "grpc+tls").replace("http", "grpc")
    return dbapi.connect(uri, db_kwargs=options, autocommit=True)


@pytest.fixture
def cursor(server: Server) -> Iterator[Cursor]:
    with connect(server) as connection, connection.cursor() as cursor:
        yield cursor


def running_queries(server: Server) -> int:
    lines = urlopen(f"{server.url}/metrics").read().decode().splitlines()
    return sum(int(line.split()[-1]) for line in lines if 'running{method="Query"' in line)


@pytest.mark.parametrize("kind", ["server", "secured"])
def test_the_whole_job_works_with_and_without_tls_and_a_token(
    kind: str, request: pytest.FixtureRequest
) -> None:
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "country": random.choice(["NO", "SE", "O'Hara"], 10_000),
            "user_id": [f"u{number}" for number in random.integers(0, 3000, 10_000)],
            "ts": pd.date_range("2026-03-01", periods=10_000, freq="min", tz="UTC"),
            "cents": np.arange(10_000),
        }
    )
    server: Server = request.getfixturevalue(kind)
    with connect(server) as connection, connection.cursor() as cursor:
        assert cursor.adbc_ingest("visits", frame) == len(frame)
        assert ["visits", "10000", "user_id", "ts"] in [
            row[:4] for row in server.sql("SHOW TABLES")
        ]

        [catalog] = connection.adbc_get_objects(table_name_filter="vis%").read_all().to_pylist()
        [table] = catalog["catalog_db_schemas"][0]["db_schema_tables"]
        assert table["table_name"] == "visits"
        assert [column["column_name"] for column in table["table_columns"]] == list(frame)

        since = dt.datetime(2026, 3, 4, 1, tzinfo=dt.timezone(dt.timedelta(hours=1)))
        query = "SELECT count(DISTINCT user_id) FROM public.visits WHERE country = ? AND ts >= ?"
        for country in ["NO", "O'Hara", "' OR ''='"]:
            cursor.execute(query, (country, since))
            wanted = frame[(frame.country == country) & (frame.ts >= since)]
            assert cursor.fetchall() == [(wanted.user_id.nunique(),)]

        cursor.execute(
            "SELECT cents * 1000000 + value AS n FROM visits, range(1000000) WHERE cents < 10"
        )
        numbers = cursor.fetch_arrow_table()["n"]
        assert (len(numbers), pc.sum(numbers).as_py()) == (10**7, 10**7 * (10**7 - 1) // 2)


def test_a_wrong_token_is_refused_and_the_read_token_changes_nothing(secured: Server) -> None:
    secured.sql("CREATE TABLE kept (id TEXT) WITH (key = 'id')")
    with pytest.raises(Error, match="not valid"), connect(secured, "wrong") as connection:
        connection.adbc_get_table_types()
    with connect(secured, READ) as connection, connection.cursor() as cursor:
        for statement in ["INSERT INTO kept VALUES ('a')", "DROP TABLE kept"]:
            with pytest.raises(Error, match="can only read"):
                cursor.execute(statement)
        with pytest.raises(Error, match="can only read"):
            cursor.executemany("INSERT INTO kept VALUES (?)", [("a",)])
        with pytest.raises(Error, match="can only read"):
            cursor.adbc_ingest("kept", pa.table({"id": ["a"]}), mode="append")
        cursor.execute("SELECT count(*) FROM kept")
        assert cursor.fetchall() == [(0,)]


VALUES = [
    ("TEXT", "'); DROP TABLE t; -- \\' '' \0 ? $1 東京"),
    ("TEXT", ""),
    ("BIGINT", -(2**63)),
    ("BIGINT", 2**53 + 1),
    ("DOUBLE", 0.1 + 0.2),
    ("DOUBLE", -1e300),
    ("DOUBLE", float("inf")),
    ("BOOLEAN", False),
    ("BYTEA", b"\x00'\xff"),
    ("DECIMAL(38, 2)", Decimal("-123456789012345678901234567890.10")),
    ("DATE", dt.date(2026, 3, 1)),
    ("TIME", dt.time(23, 59, 58, 123456)),
    ("TIMESTAMP", dt.datetime(2026, 3, 1, 1, 2, 3, 456789, dt.UTC)),
]


@pytest.mark.parametrize("number", range(len(VALUES)))
def test_a_parameter_is_exactly_its_value(cursor: Cursor, number: int) -> None:
    kind, value = VALUES[number]
    cursor.execute(f"CREATE TABLE p{number} (id BIGINT, v {kind}) WITH (key = 'id', shards = 1)")
    cursor.executemany(f"INSERT INTO p{number} VALUES (?, ?)", [(1, value), (2, None)])
    assert cursor.rowcount == 2
    cursor.execute(f"SELECT id, v, $1 FROM p{number} WHERE v = $1", (value,))
    assert cursor.fetchall() == [(1, value, value)]


def test_a_time_with_no_zone_is_in_the_tables(cursor: Cursor) -> None:
    cursor.execute(
        "CREATE TABLE tokyo (id BIGINT, ts TIMESTAMP) WITH (key = 'id', timezone = 'Asia/Tokyo')"
    )
    nine, midnight = dt.datetime(2026, 3, 1, 9), dt.datetime(2026, 3, 1, tzinfo=dt.UTC)
    cursor.execute("INSERT INTO tokyo VALUES (1, ?)", (nine,))
    cursor.execute("INSERT INTO tokyo VALUES (2, ?)", (midnight,))
    cursor.adbc_ingest("tokyo", pa.table({"id": [3], "ts": [nine]}), mode="append")
    for moment in [nine, midnight]:
        cursor.execute("SELECT count(*) FROM tokyo WHERE ts = ?", (moment,))
        assert cursor.fetchall() == [(3,)]


def test_marks_are_numbered_in_the_order_of_the_text(cursor: Cursor) -> None:
    query = """WITH w AS (SELECT ? AS a) SELECT a, '?', -?, date_trunc(?, ?), array_has(?, 2)
        FROM w, generate_series(1, 9) LIMIT ?"""
    cursor.execute(query, ("x", -5, "month", dt.datetime(2026, 3, 9), [1, 2], 1))
    [(a, mark, five, month, has)] = cursor.fetchall()
    assert (a, mark, five, month.date(), has) == ("x", "?", 5, dt.date(2026, 3, 1), True)
    for query, parameters in [("SELECT ?, ?", (1,)), ("SELECT ?, $1", (1,)), ("SELECT :a", ())]:
        with pytest.raises(Error, match="parameter"):
            cursor.execute(query, parameters)


def test_writes_happen_once_and_say_how_many_rows(server: Server, cursor: Cursor) -> None:
    cursor.execute("CREATE TABLE w (id TEXT, n BIGINT) WITH (key = 'id')")
    cursor.executemany("INSERT INTO w (n, id) VALUES (?, ?)", [(n, f"{n:03}") for n in range(50)])
    with pytest.raises(Error, match="BIGINT"):
        cursor.executemany("INSERT INTO w VALUES (?, ?)", [("a", "1"), ("b", "many")])
    cursor.execute("INSERT INTO w VALUES ('007', 7)")
    assert cursor.rowcount == 1
    cursor.executemany("DELETE FROM w WHERE n = ?", [(7,), (8,), (99,)])
    assert cursor.rowcount == 3
    assert server.sql("SELECT count(*), min(id) FROM w") == [["48", "000"]]


def test_a_statement_is_described_without_being_run(server: Server, cursor: Cursor) -> None:
    server.sql("CREATE TABLE d (Id TEXT, n BIGINT, day DATE) WITH (key = 'Id')")
    for statement, types in [
        ("SELECT id FROM d WHERE n > ? AND day = ? LIMIT ?", ["int64", "date32[day]", "int64"]),
        ("INSERT INTO d (day, id) VALUES (?, ?)", ["date32[day]", "string"]),
        ("UPDATE d SET n = ? WHERE day < ?", ["int64", "date32[day]"]),
    ]:
        parameters = cursor.adbc_prepare(statement)
        assert parameters is not None
        assert [str(field.type) for field in parameters] == types
    for query in [
        "SELECT id, count(DISTINCT n) FROM d GROUP BY 1",
        "SHOW TABLES",
        "EXPLAIN SELECT 1",
    ]:
        described = cursor.adbc_execute_schema(query)
        cursor.execute(query)
        ran = cursor.fetch_arrow_table().schema
        assert (described.names, described.types) == (ran.names, ran.types)
    cursor.adbc_execute_schema("DROP TABLE d")
    assert cursor.connection.adbc_get_table_schema("d").names == ["Id", "n", "day"]
    assert cursor.connection.adbc_get_info()["vendor_name"] == "Headcount"
    with pytest.raises(Error, match="no column named idd"):
        cursor.execute("SELECT idd FROM d")


def test_ingest_creates_appends_and_replaces(server: Server, cursor: Cursor) -> None:
    frame = pl.DataFrame({"page": ["a", "b", None], "visitor": [1, 2, 2]})
    name = 'my "frame"'
    count = 'SELECT count(*) FROM "my ""frame"""'
    with pytest.raises(Error, match="no table"):
        cursor.adbc_ingest(name, frame, mode="append")
    cursor.adbc_ingest(name, frame)
    with pytest.raises(Error, match="already exists"):
        cursor.adbc_ingest(name, frame)
    categories = frame.with_columns(pl.col("page").cast(pl.Categorical))
    cursor.adbc_ingest(name, categories, mode="create_append")
    read = pl.read_database('SELECT * FROM "my ""frame"""', cursor.connection)
    assert read.sort("page").equals(pl.concat([frame, frame]).sort("page"))

    with pytest.raises(Error, match="cannot hold"):
        cursor.adbc_ingest(name, pa.table({"nested": [{"a": 1}]}), mode="replace")
    assert server.sql(count) == [["6"]]
    cursor.adbc_ingest(name, pa.table({"other": [1.5]}), mode="replace")
    assert server.sql(count) == [["1"]]


def field(number: int, content: bytes) -> bytes:
    """A protobuf field. Its length always takes two bytes, which is allowed."""
    return bytes([number << 3 | 2, len(content) % 128 + 128, len(content) // 128]) + content


def command(name: str, content: bytes) -> flight.FlightDescriptor:
    kind = f"type.googleapis.com/arrow.flight.protocol.sql.{name}".encode()
    return flight.FlightDescriptor.for_command(field(1, kind) + field(2, content))


def test_ingest_options_define_the_table_and_outlast_a_replace(
    server: Server, cursor: Cursor
) -> None:
    frame = pa.table({"page": ["a"], "visitor": [1]})
    options = {b"key": b"page", b"shards": b"3", b"timezone": b"Asia/Tokyo"}
    # Field 1000 is the map of options, which ADBC has no way to set.
    pairs = b"".join(
        b"\xc2\x3e" + field(1, field(1, k) + field(2, v))[1:] for k, v in options.items()
    )
    ingest = command("CommandStatementIngest", field(1, b"\x08\x01") + field(2, b"by_page") + pairs)
    client = flight.connect(server.url.replace("http", "grpc"))
    with client, client.do_put(ingest, frame.schema)[0] as writer:
        writer.write(frame)
    cursor.adbc_ingest("by_page", pa.concat_tables([frame, frame]), mode="replace")
    assert ["by_page", "2", "page", "", "3", "Asia/Tokyo"] in server.sql("SHOW TABLES")


@pytest.mark.parametrize("how", ["cancelled", "failed"])
def test_an_ingest_that_stops_halfway_loads_nothing(server: Server, how: str) -> None:
    batch = pa.record_batch({"id": ["a", "b"]})

    def batches() -> Iterator[pa.RecordBatch]:
        yield batch
        wait_for("the load", lambda: "running" in job_of(server, f"half_{how}"))
        if how == "failed":
            raise OSError("the source has gone")
        own.adbc_cancel()
        wait_for("the cancellation", lambda: "running" not in job_of(server, f"half_{how}"))

    with connect(server) as connection, connection.cursor() as own, pytest.raises(Error):
        own.adbc_ingest(f"half_{how}", pa.RecordBatchReader.from_batches(batch.schema, batches()))
    wait_for("the end", lambda: "running" not in job_of(server, f"half_{how}"))
    assert f"half_{how}" not in [row[0] for row in server.sql("SHOW TABLES")]


def job_of(server: Server, table: str) -> str:
    return "".join(line for line in server.run("status").splitlines() if table in line)


def test_the_driver_cancels_a_query(server: Server, cursor: Cursor) -> None:
    with ThreadPoolExecutor() as pool:
        query = pool.submit(cursor.execute, f"SELECT sum(value % 7) FROM ({ENDLESS})")
        wait_for("the query", lambda: running_queries(server))
        cursor.adbc_cancel()
        with pytest.raises(Error, match=r"(?i)cancel"):
            query.result()
    wait_for("the work to stop", lambda: running_queries(server) == 0)


def test_another_call_cancels_a_query_that_nobody_is_reading(server: Server) -> None:
    with flight.connect(server.url.replace("http", "grpc")) as client:
        info = client.get_flight_info(command("CommandStatementQuery", field(1, ENDLESS.encode())))
        reader = client.do_get(info.endpoints[0].ticket)
        reader.read_chunk()
        [reply] = client.do_action(flight.Action("CancelFlightInfo", field(1, info.serialize())))
        assert reply.body.to_pybytes() == b"\x08\x01"
        wait_for("the work to stop", lambda: running_queries(server) == 0)
        with pytest.raises(pa.ArrowException, match="the query was cancelled"):
            list(reader)
