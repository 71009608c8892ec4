#!/usr/bin/env python3
"""Find the rate that the dashboard mix holds, send twice that, and then half. It needs k6 on PATH.

`questions.json` is from load/prepare.py. peer_throughput.py gives ClickHouse's rate.
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path

import cluster

HERE = Path(__file__).resolve().parent
# More than any client count here can send, so that every client is always waiting for an answer.
SATURATING_RATE = 200
# More than the server runs and queues by default.
OVERLOADING_CLIENTS = 128


def send(args: argparse.Namespace, server: cluster.Server, rate: int, clients: int) -> float:
    """Print what happened, and return the answers a second. A wrong answer fails k6."""
    settings = {"RATE": rate, "CLIENTS": clients, "DURATION": f"{args.seconds}s"}
    settings |= {"QUESTIONS": args.questions.resolve(), "HEADCOUNT_SERVER": server.url}
    variables = cluster.ENVIRONMENT | {name: str(value) for name, value in settings.items()}
    meter = cluster.MemoryMeter([*server.nodes])
    with tempfile.NamedTemporaryFile() as summary:
        k6 = ["k6", "run", "--quiet", "--no-usage-report", f"--summary-export={summary.name}"]
        script = str(HERE / "load/dashboard.js")
        subprocess.run([*k6, script], env=variables, check=True, stdout=subprocess.DEVNULL)
        metrics = json.load(summary)["metrics"]
    meter.stopped.set()

    def figure(name: str, part: str) -> float:
        return float(metrics.get(name, {}).get(part, 0))

    cells = [rate, clients, round(figure("answered", "rate"), 1)]
    cells += [round(figure("answer_time", part)) for part in ("med", "p(99)")]
    cells += [round(figure("refused", "count")), round(figure("refusal_time", "p(99)"))]
    print("|", " | ".join(map(str, [*cells, round(meter.peak_bytes / 1e9, 2)])), "|", flush=True)
    return figure("answered", "rate")


def main() -> None:
    parser = cluster.options(__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--seconds", type=int, default=30, help="for each rate")
    args = parser.parse_args()
    with cluster.with_visits(args) as server:
        for question in json.loads(args.questions.read_text()):
            if question["mix"] == "dashboard":
                server.run(question["sql"])
        print("| Rate | Clients | Answers a second | Median, ms | p99 | Refused | p99 | GB |")
        held = send(args, server, SATURATING_RATE, 32)
        send(args, server, math.ceil(held * 2), OVERLOADING_CLIENTS)
        send(args, server, math.ceil(held / 2), 32)


if __name__ == "__main__":
    main()
