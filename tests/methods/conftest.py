import itertools

import pytest
from support import DISC, POINT, TASK, versatile, write_task

import coevo


@pytest.fixture
def run(tmp_path, server):
    """Runs a task against scripted replies. All that a test runs share one memory."""
    server.script, numbers = versatile, itertools.count()

    def start(set, name="disc", seed=POINT, evaluator=DISC, model="scripted", **task):
        folder = write_task(tmp_path / name, seed, evaluator, **{"retests": 0} | task)
        settings = TASK | {"search.generations": 4, "memory.file": tmp_path / "memory.sqlite"} | set
        server.requests.clear()
        where = {"model": model, "base_url": server.url} if model else {}
        return coevo.run(folder, tmp_path / f"run-{next(numbers)}", set=settings, workers=1, quiet=True, **where)

    return start


@pytest.fixture
def prompts(server):
    """Those of the latest run that hold a text."""
    return lambda text="": [request["prompt"] for request in server.requests if text in request["prompt"]]
