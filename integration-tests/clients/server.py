"""The built `headcount`, run on loopback in a temporary folder."""

import csv
import io
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

BINARY = os.environ["HEADCOUNT_BINARY"]
PATIENCE = 180
FULL, READ = "full-secret", "read-secret"
ENVIRONMENT = {name: value for name, value in os.environ.items() if "HEADCOUNT_" not in name}

T = TypeVar("T")


def wait_for(what: str, found: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := found()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


@contextmanager
def running(folder: Path, *arguments: str) -> Iterator[str]:
    """Runs a command until it prints the console's address, and yields that."""
    log = folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [BINARY, *arguments], cwd=folder, env=ENVIRONMENT, stdout=output, stderr=output
        )

    def address() -> re.Match[str] | None:
        assert process.poll() is None, log.read_text()
        return re.search(r"console is at\s(\S+)\s", log.read_text())

    try:
        yield wait_for("the console's address", address)[1]
        process.terminate()
        assert process.wait(PATIENCE) == 0
    finally:
        process.kill()
        process.wait()
        print(log.read_text())


@dataclass
class Server:
    folder: Path
    url: str
    token: str | None = None
    authority: Path | None = None

    def run(self, *arguments: str) -> str:
        flags = ["--server", self.url]
        flags += ["--token", self.token] if self.token else []
        flags += ["--tls-ca", str(self.authority)] if self.authority else []
        command = [BINARY, *arguments, *flags]
        ran = subprocess.run(command, env=ENVIRONMENT, capture_output=True, timeout=PATIENCE)
        assert ran.returncode == 0, ran.stderr.decode()
        return ran.stdout.decode()

    def sql(self, statements: str) -> list[list[str]]:
        """The rows, as the command line gives them."""
        return list(csv.reader(io.StringIO(self.run("sql", "--format=csv", statements))))[1:]


@contextmanager
def serve(folder: Path, tokens: bool = False, tls: bool = False) -> Iterator[Server]:
    flags = ["--listen=127.0.0.1:0", "--workers=2"]
    flags += ["--token", FULL, "--read-token", READ] if tokens else []
    if tls:
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem"
        names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        leaf = "-addext basicConstraints=critical,CA:false"
        subprocess.run(f"{request} {names} {leaf}".split(), cwd=folder, check=True)
        flags += ["--tls-cert=cert.pem", "--tls-key=key.pem"]
    with running(folder, "serve", *flags) as url:
        authority = folder / "cert.pem" if tls else None
        yield Server(folder, url.rstrip("/"), FULL if tokens else None, authority)
