#!/usr/bin/env python3
"""Run one query through Headcount's gRPC API, and print its rows.

    pip install grpcio grpcio-tools
    examples/count.py 127.0.0.1:7433 "SELECT count(DISTINCT visitor) FROM visits"

It sends HEADCOUNT_TOKEN if that is set, and uses TLS if HEADCOUNT_TLS_CA is.
"""

import os
import sys
from pathlib import Path
from typing import Any

import grpc

sys.path.append(str(Path(__file__).resolve().parent.parent / "proto"))
modules: Any = grpc.protos_and_services("headcount/v1/headcount.proto")
messages, services = modules


def plain(value: Any) -> Any:
    """A value with no field set is NULL."""
    kind = value.WhichOneof("kind")
    return getattr(value, kind) if kind else None


def main(address: str, sql: str) -> None:
    if authority := os.environ.get("HEADCOUNT_TLS_CA"):
        credentials = grpc.ssl_channel_credentials(Path(authority).read_bytes())
        channel = grpc.secure_channel(address, credentials)
    else:
        channel = grpc.insecure_channel(address)
    token = os.environ.get("HEADCOUNT_TOKEN")
    metadata = [("authorization", f"Bearer {token}")] if token else []

    api = services.HeadcountStub(channel)
    try:
        for reply in api.Query(messages.QueryRequest(sql=sql), metadata=metadata, timeout=60):
            for row in reply.rows.rows:
                print([plain(value) for value in row.values])
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
