"""The Compose file's commands, variables and health checks, as local processes."""

import json
import sys
from pathlib import Path
from typing import Any

import job
from conftest import Workload
from pods import REPOSITORY, Host, Pod, run, wait_until

SECRETS = {"HEADCOUNT_TOKEN": "a-token-for-this-test", "S3_PASSWORD": "a-password-for-this-test"}


def pod(name: str, service: dict[str, Any]) -> Pod:
    is_ours = service["image"].startswith("headcount:")
    entrypoint = service.get("entrypoint") or (["headcount"] if is_ours else [])
    probes = [service["healthcheck"]["test"][1:]] if "healthcheck" in service else []
    return Pod(name, entrypoint + service["command"], service.get("environment", {}), {}, probes)


def start(root: Path) -> tuple[Host, dict[str, str]]:
    file = REPOSITORY / "deploy/compose.yaml"
    rendered = json.loads(run("docker-compose", "-f", file, "config", "--format=json", env=SECRETS))
    host = Host([pod(name, service) for name, service in rendered["services"].items()], root)
    servers = ",".join(f"http://{pod.address}:7433" for pod in host.role("coordinator"))
    return host, SECRETS | {"HEADCOUNT_SERVER": servers}


def test_it_answers_through_a_rolling_restart(tmp_path: Path, workload: Workload) -> None:
    host, client = start(tmp_path)
    with host:
        job.load_and_query_through_a_rolling_restart(host, workload, client)


def test_the_load_tests_and_the_example_run_on_it(tmp_path: Path, workload: Workload) -> None:
    host, client = start(tmp_path)
    with host:
        wait_until("every pod is ready", host.is_ready)
        run("headcount", "load", "visits", *workload.files, env=client)

        address = f"{host.role('coordinator')[0].address}:7433"
        example = REPOSITORY / "examples/count.py"
        sql = "SELECT count(*), NULL FROM visits"
        assert run(sys.executable, example, address, sql, env=client) == "[60000, None]\n"

        settings = {"QUESTIONS": str(workload.questions_file), "RATE": "3", "DURATION": "5s"}
        for script in "dashboard.js", "ad-hoc.js", "ingest.js":
            k6 = "k6", "run", "--no-usage-report", "--address=", "--quiet"
            print(run(*k6, REPOSITORY / "bench/load" / script, env=client | settings))
