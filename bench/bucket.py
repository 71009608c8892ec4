"""`serve` on a bucket of a MinIO that runs on loopback. It needs `minio` on PATH."""

import argparse
import contextlib
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cluster

KEY, SECRET = "bench-key", "bench-secret"
START_SECONDS = 30


@contextlib.contextmanager
def running(command: list[str], variables: dict[str, str]) -> Iterator[int]:
    with subprocess.Popen(command, env=cluster.ENVIRONMENT | variables) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def wait_for(command: list[str]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while subprocess.run(command, env=cluster.ENVIRONMENT, capture_output=True).returncode:
        if time.monotonic() > deadline:
            raise SystemExit(f"{shlex.join(command)} keeps failing")
        time.sleep(0.1)


@contextlib.contextmanager
def with_visits(args: argparse.Namespace) -> Iterator[cluster.Server]:
    s3, address = (f"127.0.0.1:{cluster.free_port()}" for _ in range(2))
    url = f"http://{address}"
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        Path(folder, "data/counts").mkdir(parents=True)
        minio = ["minio", "server", "--quiet", "--address", s3, f"{folder}/data"]
        settings = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "HOME": folder}
        root = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        stack.enter_context(running(minio, settings | root))
        wait_for(["curl", "--fail", "--noproxy", "*", f"http://{s3}/minio/health/cluster"])

        serve = [str(args.binary), "serve", "--data", "s3://counts", "--listen", address]
        serve += ["--cache-dir", f"{folder}/cache", "--log", "warn", *shlex.split(args.serve)]
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        pid = stack.enter_context(running(serve, keys | {"AWS_ENDPOINT_URL": f"http://{s3}"}))
        wait_for([str(args.binary), "status", "--server", url])
        cluster.load(args.binary, url, args.data)
        yield cluster.Server.at(url, pid)
