"""A failure at a time limit says so in its cause, wherever it is raised and however it travels."""

import pickle

import pytest

from coevo.errors import Cause, Invalid
from coevo.sandbox import cage
from coevo.sandbox.client import ChildFailed, Sandbox
from coevo.sandbox.proxy import Candidate
from coevo.sandbox.shell import Shell
from coevo.sandbox.trial import Trial


@pytest.fixture(scope="module")
def sandbox():
    sandbox = Sandbox(0.5, 200, preload=["coevo.sandbox.guest", "coevo.sandbox.shell"])
    yield sandbox
    sandbox.close()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("while True: pass", Cause.TIMEOUT),
        ("import os; os._exit(0)", Cause.OTHER),
        ("raise ValueError('ran out of time (limits.seconds)')", Cause.OTHER),
    ],
)
def test_python_candidate_fails_with_its_cause(sandbox, code, cause):
    with Trial(sandbox, "seed.py", f"def f():\n    {code}\n", {}, 0) as trial, pytest.raises(Invalid) as caught:
        Candidate(trial, ()).f()
    assert caught.value.cause is cause


@pytest.mark.parametrize(("seconds", "fails_the_trial"), [(None, True), (0.1, False)])
def test_command_times_out_at_either_limit(sandbox, seconds, fails_the_trial):
    with Trial(sandbox, "seed.sh", "", {}, 0) as trial, pytest.raises(ChildFailed) as caught:
        Shell(trial).run(["sleep", "60"], seconds=seconds)
    assert caught.value.cause is Cause.TIMEOUT
    assert (trial.failure is not None) == fails_the_trial


@pytest.mark.parametrize("channel", [pickle, cage])
@pytest.mark.parametrize("error", [ChildFailed("slow", Cause.TIMEOUT), Invalid("again", cause=Cause.DUPLICATE)])
def test_cause_survives_the_way_back_from_a_worker(channel, error):
    _, arrived = channel.loads(channel.dumps((None, error)))
    assert (type(arrived), arrived.reason, arrived.cause) == (type(error), error.reason, error.cause)
