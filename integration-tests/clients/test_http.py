"""POST /sql, and who may use the HTTP paths."""

import http.client
import json
import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import pytest

from .server import FULL, PATIENCE, READ, Server, wait_for

LOAD = "/console/load?table=t&file-name=t.csv"


def connect(server: Server) -> http.client.HTTPConnection:
    address = urlsplit(server.url).netloc
    if not server.authority:
        return http.client.HTTPConnection(address, timeout=PATIENCE)
    trust = ssl.create_default_context(cafile=server.authority)
    return http.client.HTTPSConnection(address, timeout=PATIENCE, context=trust)


def send(
    server: Server, path: str, body: str | None = None, **headers: str
) -> http.client.HTTPResponse:
    connection = connect(server)
    connection.request("GET" if body is None else "POST", path, body and body.encode(), headers)
    return connection.getresponse()


def ask(server: Server, body: str | Mapping[str, object]) -> tuple[int, Any]:
    reply = send(server, "/sql", body if isinstance(body, str) else json.dumps(body))
    return reply.status, json.load(reply)


def test_a_result_is_json_or_csv(server: Server) -> None:
    query = """SELECT 9007199254740993 AS id, 'a,"b' AS t, NULL AS n, DATE '2026-03-01' AS d"""
    status, answer = ask(server, query)
    assert (status, answer["row_count"]) == (200, 1)
    assert answer["columns"][0] == {"name": "id", "type": "BIGINT"}
    assert answer["rows"] == [{"id": 2**53 + 1, "t": 'a,"b', "n": None, "d": "2026-03-01"}]
    csv = b'id,t,n,d\n9007199254740993,"a,""b",,2026-03-01\n'
    assert send(server, "/sql?format=csv", query).read() == csv
    assert send(server, "/sql", query, Accept="text/csv").read() == csv
    assert ask(server, "SELECT 1 WHERE false")[1]["rows"] == []
    assert ask(server, "SELECT 1, 1")[1]["rows"] == [{"1": 1, "1_": 1}]
    rows = ask(server, "SELECT value FROM generate_series(1, 100000)")[1]["rows"]
    assert [row["value"] for row in rows] == list(range(1, 100_001))


def test_parameters_are_values_and_a_token_applies_once(server: Server) -> None:
    ask(server, "CREATE TABLE p (id TEXT, n BIGINT UNSIGNED) WITH (key = 'id')")
    row = ["'); DROP TABLE p; --", 2**64 - 1]
    insert = {"sql": "INSERT INTO p VALUES ($1, $2)", "parameters": row, "token": "once"}
    for _ in range(2):
        assert ask(server, insert)[1]["message"] == "Inserted 1 row into p"
    status, answer = ask(server, insert | {"parameters": ["other", 1]})
    assert status == 400
    assert "other rows" in answer["error"]
    query = {"sql": "SELECT * FROM p WHERE id = ? AND n = ?", "parameters": row}
    assert ask(server, query)[1]["rows"] == [{"id": row[0], "n": row[1]}]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("SELEC 1", 400, "syntax error"),
        ("", 400, "empty"),
        ("SELECT * FROM missing", 404, "no table named missing"),
        ("SELECT ?", 400, "takes 1, and was given 0"),
        ('{"sql": "SELECT ?", "parameters": [99999999999999999999]}', 400, "send it as text"),
        ('{"sql": "SELECT $99999999999", "parameters": [1]}', 400, "at most"),
        ('{"query": "SELECT 1"}', 400, "unknown field"),
    ],
)
def test_a_bad_request_says_why(server: Server, body: str, status: int, words: str) -> None:
    got, answer = ask(server, body)
    assert got == status
    assert words in answer["error"]


def test_a_late_failure_breaks_the_transfer(server: Server) -> None:
    query = "SELECT value, 1 / (500000 - value) FROM generate_series(1, 500000)"
    with pytest.raises(http.client.IncompleteRead):
        send(server, "/sql?format=csv", query).read()


def test_an_upload_that_is_cut_short_loads_nothing(server: Server) -> None:
    rows = "user_id,note\n" + "".join(f"u{number},{'x' * 200}\n" for number in range(60_000))
    connection = connect(server)
    headers = {"Content-Length": str(2 * len(rows))}
    connection.request("POST", "/console/load?table=cut&file-name=cut.csv", rows, headers)

    def states() -> list[str]:
        jobs = json.load(send(server, "/console/status"))["jobs"]
        return [job["state"] for job in jobs if job["table"] == "cut"]

    wait_for("the load", states)
    connection.close()
    wait_for("its end", lambda: "running" not in states())
    assert ask(server, "SELECT * FROM cut")[0] == 404
    assert send(server, f"{LOAD}&rejects=file", "id\n1\n").status == 400


@pytest.mark.parametrize("path", ["/sql", "/console/query", "/console/watch", LOAD])
def test_another_site_cannot_call_a_server_with_no_token(server: Server, path: str) -> None:
    for origin in ["https://example.com", "http://127.0.0.1:1", "null"]:
        assert send(server, path, "SELECT 1", Origin=origin).status == 403
    rebound = {"Host": "example.com", "Origin": "http://example.com"}
    assert send(server, path, "SELECT 1", **rebound).status == 403
    assert send(server, "/console/status", Host="example.com").status == 403
    assert send(server, "/sql", "SELECT 1", Origin=server.url).status == 200


def test_only_the_pages_are_open_and_the_read_token_changes_nothing(secured: Server) -> None:
    secured.sql("CREATE TABLE t (id TEXT) WITH (key = 'id')")
    policy = send(secured, "/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert send(secured, "/console/status").status == 401
    reader, insert = f"Bearer {READ}", "INSERT INTO t VALUES ('a')"
    for path in ["/sql", "/console/query", "/console/watch", LOAD]:
        assert send(secured, path, "SELECT 1").status == 401
        assert send(secured, path, "SELECT 1", Authorization="Bearer wrong").status == 401
    for path in ["/sql", "/console/query", LOAD]:
        assert b"can only read" in send(secured, path, insert, Authorization=reader).read()
    assert b'"error"' in send(secured, "/console/watch", insert, Authorization=reader).read()
    assert send(secured, "/sql", "SELECT 1", Authorization=reader).status == 200
    assert secured.sql("SELECT count(*) FROM t") == [["0"]]
    assert send(secured, "/sql", insert, Authorization=f"Bearer {FULL}").status == 200
