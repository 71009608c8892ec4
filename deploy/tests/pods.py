"""Runs rendered containers as local processes, each on a loopback address of its own.

Nothing is changed but what a container would have to itself: its address, other containers' names,
and its folders. Addresses other than 127.0.0.1 need Linux.
"""

import os
import re
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

BINARY = Path(os.environ["HEADCOUNT_BINARY"])
REPOSITORY = Path(__file__).resolve().parents[2]
# The addresses that pods get, in order.
ADDRESSES = [f"127.74.33.{number}" for number in range(1, 10)]
PATIENCE_SECONDS = 180
ENVIRONMENT = {"PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"}


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)


def run(*command: str | Path, env: dict[str, str] | None = None, stdin: str = "") -> str:
    environment = ENVIRONMENT | (env or {})
    done = subprocess.run(command, env=environment, input=stdin, text=True, capture_output=True)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def fetch(url: str) -> bytes | None:
    """A page of a server that a test started. Like a kubelet, this checks no certificate."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    try:
        return bytes(urllib.request.build_opener(*handlers).open(url, timeout=5).read())
    except OSError:
        return None


@dataclass
class Pod:
    # The name by which others reach it.
    host: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    # Mounted files, by path.
    files: dict[str, bytes] = field(default_factory=dict)
    # Each a URL to fetch, or a command to run.
    probes: list[str | list[str]] = field(default_factory=list)


class Running:
    def __init__(self, pod: Pod, addresses: dict[str, str], root: Path) -> None:
        self.pod, self.addresses, self.root = pod, addresses, root
        self.address = addresses[pod.host]
        root.mkdir()
        for path, contents in pod.files.items():
            file = Path(self.localise(path))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents)
        self.env = {name: self.localise(value) for name, value in pod.env.items()}
        self.start()

    def localise(self, text: str) -> str:
        for host, address in (self.addresses | {"0.0.0.0": "", "localhost": ""}).items():
            text = re.sub(rf"(?<![\w.-]){re.escape(host)}(?=:\d)", address or self.address, text)
        return re.sub(r"(?<![\w/])/(?=etc/|var/|tmp$)", f"{self.root}/", text)

    def start(self) -> None:
        with (self.root / "log").open("a") as log:
            self.process = subprocess.Popen(
                [self.localise(word) for word in self.pod.command],
                env=ENVIRONMENT | {"HOME": str(self.root)} | self.env,
                cwd=self.root,
                stdout=log,
                stderr=log,
            )

    def passes(self, probe: str | list[str]) -> bool:
        if isinstance(probe, str):
            return fetch(self.localise(probe)) is not None
        command = [self.localise(word) for word in probe]
        return not subprocess.run(
            command, env=ENVIRONMENT | self.env, capture_output=True
        ).returncode

    def is_ready(self) -> bool:
        return all(map(self.passes, self.pod.probes))

    def replace(self) -> None:
        """One step of a rolling restart."""
        self.process.terminate()
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.log()
        self.start()
        wait_until(f"{self.pod.host} is ready again", self.is_ready)

    def log(self) -> str:
        return (self.root / "log").read_text()


class Host:
    """Starts pods, and kills them when its `with` block ends."""

    def __init__(self, pods: list[Pod], root: Path) -> None:
        addresses = dict(zip((pod.host for pod in pods), ADDRESSES, strict=False))
        self.running = [Running(pod, addresses, root / pod.host) for pod in pods]

    def __enter__(self) -> "Host":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for pod in self.running:
            pod.process.kill()
            pod.process.wait()
            if failure:
                print(f"--- {pod.pod.host}\n{pod.log()[-4000:]}")

    def is_ready(self) -> bool:
        """Restarts what has exited, as a node does when it starts before its store."""
        for pod in self.running:
            if pod.process.poll() is not None:
                pod.start()
        return all(pod.is_ready() for pod in self.running)

    def role(self, *names: str) -> list[Running]:
        return [pod for pod in self.running if pod.pod.command[1] in names]
