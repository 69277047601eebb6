import atexit
import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from support import DISC, POINT, SMALL, TASK, ScriptedServer, run_task, scorer, spec_of, varied, write_task

import coevo
from coevo.config.settings import Limits
from coevo.game.spec import DomainSpec
from coevo.sandbox.workers import Workers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts background jobs with SIGINT ignored, and the runs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# What the tests trust and approve is kept apart from the user's own.
os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(prefix="state-")
atexit.register(shutil.rmtree, os.environ["XDG_STATE_HOME"], ignore_errors=True)

# Each of pytest's processes keeps to a core of its own, so a run starts one worker unless its test asks for more.
if (process := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[int(process.removeprefix("gw")) % len(cores)]})


@pytest.fixture(autouse=True)
def no_real_server(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def become_someone_else(monkeypatch, tmp_path_factory):
    """After a call, nothing that was made or approved before it is known."""
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def maze():
    return DomainSpec("maze").load()


@pytest.fixture(scope="session")
def hasty_maze():
    """Limits that a hanging or greedy program soon meets."""
    return DomainSpec("maze", limits=Limits(seconds=0.5, memory_mb=200)).load()


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "ein Lauf é #1?"
    larger = {"game.rounds": 3, "search.offspring": 12, "search.generations": 2, "game.held_out_episodes": 2}
    return coevo.run("maze", folder, set=SMALL | larger, quiet=True)


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture(scope="module")
def workers():
    with Workers(1) as pool:
        yield pool


@pytest.fixture(scope="module")
def bench(workers, tmp_path_factory):
    """Makes a task, and returns a function that scores its candidates."""

    def make(seed, evaluator, objectives=None, set=None, **task):
        folder = write_task(tmp_path_factory.mktemp("task"), seed, evaluator, objectives, **task)
        return scorer(workers, spec_of(folder, set))

    return make


@pytest.fixture
def cut(tmp_path, server):
    """A task run that its budget has stopped."""
    server.script = varied
    return run_task(tmp_path, POINT, DISC, set=TASK | {"budget.calls": 4, "search.generations": 2}, server=server)
