"""What any deployment must be able to do."""

import threading
from concurrent.futures import ThreadPoolExecutor

from conftest import Workload
from pods import Host, run, wait_until


def check_answers(workload: Workload, client: dict[str, str]) -> None:
    for question in workload.questions:
        csv = run("headcount", "sql", "--format=csv", question["sql"], env=client)
        assert csv.splitlines()[1:] == question["answer"].splitlines(), question["sql"]


def load_and_query_through_a_rolling_restart(
    host: Host, workload: Workload, client: dict[str, str]
) -> None:
    def has_every_worker() -> bool:
        lines = run("headcount", "status", env=client).splitlines()
        ready = [line for line in lines if " worker " in line and " ready " in line]
        return len(ready) == len(host.role("worker"))

    wait_until("every pod is ready", host.is_ready)
    wait_until("every worker has joined", lambda: host.is_ready() and has_every_worker())
    run("headcount", "load", "visits", *workload.files, env=client)
    check_answers(workload, client)

    restarted = threading.Event()

    def keep_asking() -> None:
        while not restarted.is_set():
            check_answers(workload, client)

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking)
        try:
            for pod in host.role("worker", "coordinator"):
                pod.replace()
                wait_until("every worker has joined", has_every_worker)
        finally:
            restarted.set()
        asking.result()
    check_answers(workload, client)

    for pod in host.role("worker", "coordinator"):
        for secret in client["HEADCOUNT_TOKEN"], pod.env["AWS_SECRET_ACCESS_KEY"]:
            assert secret not in pod.log()
