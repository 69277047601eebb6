import signal
import subprocess
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DISC, POINT, TASK, command, completion, outcome, run_task, varied, write_task

import coevo

PRICES = {"model.prices": {"input": 1, "output": 10}}
EIGHT = TASK | PRICES | {"search.offspring": 8}


class Meter:
    """A server whose replies have these lengths, the last of them for ever, and which bills what it has written."""

    def __init__(self, server, *lengths, obeys=True):
        self.tokens = self.usd = self.most_at_once = 0
        self._lengths, self._obeys, self._open, self._lock = list(lengths), obeys, 0, threading.Lock()
        server.script = self

    def __call__(self, request):
        with self._lock:
            wanted = self._lengths.pop(0) if self._lengths[1:] else self._lengths[0]
            written = min(wanted, request.get("max_tokens", wanted)) if self._obeys else wanted
            read = len(request["prompt"]) // 3
            self.tokens += read + written
            self.usd += (read + 10 * written) / 1e6
            self._open += 1
            self.most_at_once = max(self.most_at_once, self._open)
        time.sleep(0.05)
        with self._lock:
            self._open -= 1
        usage = {"prompt_tokens": read, "completion_tokens": written}
        return 200, completion(varied(request), "length" if written < wanted else "stop", usage=usage)


@pytest.mark.parametrize("obeys", [True, False])
@pytest.mark.parametrize(("unit", "limit"), [("tokens", 20_000), ("usd", 0.2), ("tokens", 150_000)])
def test_budget_is_never_passed_across_resumes(tmp_path, server, unit, limit, obeys):
    meter = Meter(server, 500, 8000, obeys=obeys)
    run = run_task(tmp_path, POINT, DISC, set=EIGHT | {f"budget.{unit}": limit}, server=server)
    assert (run.status, f"budget.{unit}" in run.reason) == ("stopped", True)
    assert limit / 2 < getattr(meter, unit) == pytest.approx(run.usage[unit]) and run.usage[unit] <= limit
    resumed = coevo.resume(run, set={f"budget.{unit}": 2 * limit}, workers=1, quiet=True)
    assert 1.5 * limit < getattr(meter, unit) == pytest.approx(resumed.usage[unit]) and resumed.usage[unit] <= 2 * limit


def test_plug_ins_calls_are_held_to_the_budget(tmp_path, server):
    (tmp_path / "mine.py").write_text("def chatty(parents, rng, ask):\n    while True:\n        ask('More?', 'more')\n")
    meter = Meter(server, 500, 8000)
    settings = {"search.operators": f"{tmp_path}/mine.py:chatty", "search.initialise": 0, "budget.tokens": 100_000}
    run_task(tmp_path, POINT, DISC, set=EIGHT | settings | {"model.max_tokens": 8000}, server=server)
    assert 90_000 < meter.tokens <= 100_000


def test_ample_budget_lets_calls_go_side_by_side(tmp_path, server):
    meter = Meter(server, 100)
    run_task(tmp_path, POINT, DISC, set=EIGHT | {"budget.usd": 20, "search.generations": 2}, server=server)
    assert meter.most_at_once > 4


def test_budget_too_small_for_a_prompt_makes_no_call(tmp_path, server):
    run = run_task(tmp_path, POINT, DISC, set={"budget.tokens": 5}, server=server)
    assert (run.status, server.requests) == ("stopped", [])


def test_reply_that_the_budget_cut_off_is_asked_for_again_when_there_is_more(tmp_path, server):
    settings = EIGHT | {"search.generations": 1}
    Meter(server, 5000)
    whole = run_task(tmp_path / "a", POINT, DISC, set=settings, server=server)
    cut = run_task(tmp_path / "b", POINT, DISC, set=settings | {"budget.tokens": 3000}, server=server)
    assert (len(cut.programs), cut.usage["calls"], cut.usage["tokens"] <= 3000) == (1, 1, True)
    resumed = coevo.resume(cut, set={"budget.tokens": 10**6}, workers=1, quiet=True)
    assert (resumed.programs, resumed.usage["calls"]) == (whole.programs, whole.usage["calls"] + 1)


@pytest.mark.parametrize(
    ("usage", "tokens", "reasoning"),
    [
        ({"prompt_tokens": 300, "completion_tokens": 20, "total_tokens": 50_320}, 50_320, 50_000),
        ({"prompt_tokens": 300, "total_tokens": 900}, 900, 600),
        ({"prompt_tokens": 300, "completion_tokens": 20, "completion_tokens_details": {"reasoning_tokens": 4}}, 320, 4),
    ],
)
def test_all_that_is_billed_is_counted(tmp_path, server, usage, tokens, reasoning):
    server.script = lambda request: (200, completion(varied(request), usage=usage, system_fingerprint="fp_7"))
    spent = run_task(tmp_path, POINT, DISC, set=PRICES | {"budget.calls": 1}, server=server).usage
    assert (spent["tokens"], spent["reasoning_tokens"], spent["models"]) == (tokens, reasoning, {"scripted-1 fp_7": 1})
    assert spent["usd"] == pytest.approx((300 + 10 * (tokens - 300)) / 1e6)


def test_calls_that_time_out_count(tmp_path, server):
    server.script = lambda request: time.sleep(0.6 * (len(server.requests) > 1)) or varied(request)
    run = run_task(tmp_path, POINT, DISC, set=EIGHT | {"budget.calls": 8, "model.timeout": 0.3}, server=server)
    assert (run.status, run.usage["calls"], len(server.requests)) == ("stopped", 8, 8)
    assert (coevo.resume(run, workers=1, quiet=True).usage["calls"], len(server.requests)) == (8, 8)


@given(st.text())
def test_bound_on_a_prompts_tokens_is_at_least_half_its_bytes_and_all_its_digits(text):
    from coevo.models.budget import most_tokens

    assert most_tokens(text) > max(len(text.encode(errors="replace")) / 2, sum(map(str.isdigit, text)))


@pytest.fixture
def eight_in_flight(tmp_path, server):
    """A run's process whose calls have all arrived, and the event that lets them be answered."""
    together, answer = threading.Barrier(9, timeout=120), threading.Event()

    def script(request):
        if not answer.is_set():
            together.wait()
            answer.wait(120)
        return varied(request)

    server.script = script
    flags = ["--model=scripted", f"--base-url={server.url}", "--set=search.offspring=8", "--set=budget.calls=20"]
    arguments = command("run", write_task(tmp_path / "task", POINT, DISC), "--out", tmp_path / "run", *flags)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        together.wait()
        process.send_signal(signal.SIGINT)
        assert any("Waiting for the replies to 8 calls" in line for line in process.stderr)
        yield process, answer
        answer.set()


@pytest.mark.slow
def test_first_ctrl_c_stores_the_replies_in_flight(tmp_path, server, eight_in_flight):
    process, answer = eight_in_flight
    answer.set()
    assert (process.wait(60), coevo.open(tmp_path / "run").usage["calls"]) == (130, 8)
    resumed = coevo.resume(tmp_path / "run", quiet=True)
    assert resumed.usage["calls"] == len(server.requests)
    whole = run_task(tmp_path / "whole", POINT, DISC, set={"search.offspring": 8}, server=server)
    assert outcome(resumed.path) == outcome(whole.path)


@pytest.mark.slow
def test_second_ctrl_c_leaves_at_once_and_those_calls_still_count(tmp_path, server, eight_in_flight):
    process, answer = eight_in_flight
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), coevo.open(tmp_path / "run").status) == (130, "stopped")
    answer.set()
    coevo.resume(tmp_path / "run", set={"search.generations": 9}, quiet=True)
    assert len(server.requests) == 20


def test_purse_names_the_first_setting_that_ran_out():
    from coevo.config.settings import Budget
    from coevo.models.budget import Purse

    purse = Purse(Budget(calls=3, tokens=1000), {}, 0)
    assert (purse.refusal, purse.exhausted) == (None, None)
    purse.refuse("calls")
    purse.spend_out("tokens")
    assert (purse.refusal, purse.exhausted) == ("budget.calls = 3 was reached", "budget.calls")
