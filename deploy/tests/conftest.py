import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from pods import REPOSITORY, run


@dataclass
class Workload:
    files: list[Path]
    questions_file: Path
    # Each with its `sql`, and DuckDB's `answer`.
    questions: list[dict[str, str]]


@pytest.fixture(scope="session")
def workload(tmp_path_factory: pytest.TempPathFactory) -> Workload:
    data = tmp_path_factory.mktemp("visits")
    questions = data / "questions.json"
    run(sys.executable, REPOSITORY / "bench/generate.py", data, "--rows=60000")
    run(sys.executable, REPOSITORY / "bench/load/prepare.py", data, questions, "--variants=2")
    return Workload(sorted(data.glob("*.parquet")), questions, json.loads(questions.read_text()))
