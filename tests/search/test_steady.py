"""The schedule `steady`. No test is timed: a reply or a score is held back until something else has happened."""

import itertools
import json
import random
import signal
import subprocess
import threading
import time

import pytest
from support import DISC, GAME, POINT, TASK, command, fenced, outcome, point, run_task, varied, write_task

import coevo

STEADY = TASK | {"search.schedule": "steady", "search.generations": 5, "model.concurrency": 4, "task.retests": 0}


def jittery(request):
    time.sleep(random.Random(request["seed"] + 1).choice([0, 0, 0.01, 0.05]))
    return varied(request)


def distinct(request):
    return fenced(point(request["seed"] / 2**32, 0.5))


def replays_exactly(run, folder):
    [record] = coevo.export(run, out=folder.with_suffix(".json"), record=True)
    again = coevo.replay(record, folder, quiet=True)
    keys = ("programs", "front", "game", "generations")
    return all(outcome(again.path)[key] == outcome(run.path)[key] for key in keys)


def test_one_slow_reply_holds_up_no_other_slot(tmp_path, server):
    calls, all_asked = itertools.count(), threading.Event()

    def script(request):
        number = next(calls)
        if number == 29:
            all_asked.set()
        return distinct(request) if number or all_asked.wait(60) else "It waited in vain."

    server.script = script
    run = run_task(tmp_path, POINT, DISC, set=STEADY, server=server)
    assert (run.status, [program["valid"] for program in run.programs]) == ("finished", [True] * 31)
    assert [row["proposals"] for row in run.generations] == [1, 6, 6, 6, 6, 6]
    assert any(parent != "program-seed" for program in run.programs for parent in program["parents"])


def test_offspring_do_not_cap_the_calls_in_flight_and_concurrency_does(tmp_path, server):
    together, lock, in_flight = threading.Barrier(12), threading.Lock(), [0]

    def script(request):
        with lock:
            in_flight.append(in_flight[-1] + 1)
        together.wait(60)
        with lock:
            in_flight.append(in_flight[-1] - 1)
        return distinct(request)

    server.script = script
    settings = STEADY | {"search.offspring": 2, "search.generations": 18, "model.concurrency": 12}
    run = run_task(tmp_path, POINT, DISC, set=settings, server=server)
    assert (max(in_flight), run.usage["calls"], run.status) == (12, 36, "finished")


def test_one_slow_measurement_holds_up_no_other_slot(tmp_path, server):
    calls, release = itertools.count(), tmp_path / "release"
    waiting = f"import os, time\ndef wait():\n    while not os.path.exists({str(release)!r}): time.sleep(0.01)\n"

    def script(request):
        number = next(calls)
        if number == 29:
            release.touch()
        return distinct(request) if number else fenced(point(0, 0))

    server.script = script
    folder = write_task(
        tmp_path / "task", POINT, waiting + DISC.replace("    if x", "    x or wait()\n    if x"), timeout=60
    )
    run = coevo.run(folder, tmp_path / "run", set=STEADY, workers=2, model="m", base_url=server.url, quiet=True)
    assert [program["valid"] for program in run.programs] == [True] * 31


def test_model_does_not_run_far_ahead_of_the_workers(tmp_path, server):
    log = tmp_path / "measured"
    slow = DISC.replace("    if x", f"    __import__('time').sleep(0.02); open({str(log)!r}, 'a').write('.')\n    if x")
    ahead = []
    server.script = lambda request: ahead.append(len(server.requests) - len(log.read_text()) + 1) or distinct(request)
    run_task(tmp_path, POINT, slow, set=STEADY, server=server)
    assert max(ahead) <= 2 * 4


def test_replay_has_the_same_prompts_and_programs(tmp_path, server):
    server.script = jittery
    run = run_task(tmp_path, POINT, DISC, set=STEADY | {"search.plateau": 1}, server=server)
    assert {"repair", "mutate", "crossover", "initialise"} <= {program["operator"] for program in run.programs}
    assert any("duplicate" in (program["reason"] or "") for program in run.programs)
    assert replays_exactly(run, tmp_path / "again")
    again = coevo.open(tmp_path / "again")
    assert all(again.transcripts(program["id"]) == run.transcripts(program["id"]) for program in run.programs)


def test_offline_run_replays_and_goes_on_when_it_is_made_longer(tmp_path):
    run = run_task(tmp_path, POINT, DISC, set=STEADY)
    before = run.programs
    longer = coevo.resume(run, set={"search.generations": 7}, quiet=True)
    assert (len(before), len(longer.programs), longer.programs[:31]) == (31, 43, before)
    assert replays_exactly(longer, tmp_path / "again")


def test_proposals_count_repairs_and_can_be_raised(tmp_path, server):
    server.script = jittery
    run = run_task(tmp_path, POINT, DISC, set=STEADY | {"search.proposals": 17}, server=server)
    before = run.programs
    assert (run.status, len(before) - 1, len(server.requests)) == ("finished", 17, 17)
    assert any(program["operator"] == "repair" for program in before)
    longer = coevo.resume(run, set={"search.proposals": 30}, quiet=True)
    assert (len(longer.programs) - 1, len(server.requests)) == (30, 30)
    assert all(program in longer.programs for program in before)
    assert replays_exactly(longer, tmp_path / "again")


@pytest.mark.parametrize(("limit", "amount", "calls"), [("calls", 0, 0), ("calls", 9, 9), ("tokens", 2500, None)])
def test_budget_holds_and_a_raised_one_loses_nothing(tmp_path, server, limit, amount, calls):
    server.script = jittery
    cut = run_task(tmp_path, POINT, DISC, set=STEADY | {f"budget.{limit}": amount}, server=server)
    before = cut.programs
    assert (cut.status, cut.reason) == ("stopped", f"budget.{limit} = {amount} was reached")
    assert cut.usage[limit] <= amount
    assert len(before) - 1 == len(server.requests) == (len(before) - 1 if calls is None else calls)
    assert replays_exactly(cut, tmp_path / "half")
    assert coevo.resume(cut, quiet=True).usage[limit] <= amount
    resumed = coevo.resume(cut, set={f"budget.{limit}": 10**7}, quiet=True)
    assert (resumed.status, len(resumed.programs) - 1) == ("finished", len(server.requests))
    assert sum(program["operator"] != "repair" for program in resumed.programs) == 31
    assert all(program in resumed.programs for program in before)
    assert replays_exactly(resumed, tmp_path / "again")


def test_budget_that_just_suffices_is_no_stop(tmp_path, server):
    server.script = distinct
    assert run_task(tmp_path, POINT, DISC, set=STEADY | {"budget.calls": 30}, server=server).status == "finished"


def test_search_gives_up_on_a_model_that_writes_no_programs(tmp_path, server):
    server.script = lambda request: "No."
    run = run_task(tmp_path, POINT, DISC, set=STEADY | {"search.generations": 1000}, server=server)
    assert (run.status, "stalled" in run.reason, len(server.requests) < 120) == ("stopped", True, True)


def test_failed_call_ends_the_run_and_a_resume_asks_only_for_what_is_missing(tmp_path, server):
    server.script = lambda request: (401, "no") if len(server.requests) == 11 else distinct(request)
    with pytest.raises(coevo.RunFailed):
        run_task(tmp_path, POINT, DISC, set=STEADY | {"model.concurrency": 1}, server=server)
    resumed = coevo.resume(tmp_path / "run", set={"model.concurrency": 3}, quiet=True)
    assert (resumed.status, len(resumed.programs), len(server.requests)) == ("finished", 31, 31)


def test_evaluator_that_asks_the_model(tmp_path, server):
    server.script = lambda request: request["prompt"][4:] if request["prompt"][:4] == "Say " else distinct(request)
    evaluator = "def evaluate(candidate, ask):\n    return {'x': float(ask(f'Say {candidate.point()[0]}'))}\n"
    settings = STEADY | {"search.generations": 2, "budget.calls": 12}
    cut = run_task(tmp_path, POINT, evaluator, {"x": "max"}, set=settings, server=server)
    assert (cut.status, len(server.requests)) == ("stopped", 12)
    run = coevo.resume(cut, set={"budget.calls": 99}, quiet=True)
    assert (len(run.programs), len(server.requests)) == (13, 25)
    assert all(str(program["objectives"]["x"]) in program["source"] for program in run.programs)
    assert replays_exactly(run, tmp_path / "again")


def test_method_that_invents_slots_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from coevo.protocols import BaseMethod\n"
        "class Twice(BaseMethod):\n"
        "    needs_model = False\n"
        "    def plan(self, orders, rng): return orders * 2\n"
    )
    with pytest.raises(coevo.BadInput, match="`plan` must keep to the given slots"):
        run_task(tmp_path, POINT, DISC, set=STEADY | {"search.methods": [f"{tmp_path}/mine.py:Twice"]})


@pytest.mark.parametrize(("settings", "noted"), [({}, True), ({"search.offspring": 16}, False), (STEADY, False)])
def test_run_says_when_the_offspring_cap_the_concurrency(tmp_path, capfd, settings, noted):
    folder = write_task(tmp_path, POINT, DISC)
    coevo.run(folder, dry_run=True, model="m", set=settings | {"model.concurrency": 16})
    said = " ".join(capfd.readouterr().err.split())
    assert ("search.offspring = 4 caps the calls in flight below model.concurrency = 16" in said) == noted


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["task", "game"])
def test_kills_lose_nothing_and_the_run_still_replays(tmp_path, server, kind):
    experiment, settings = (write_task(tmp_path / "task", POINT, DISC), STEADY | {"search.generations": 10})
    if kind == "game":
        experiment, settings = "maze", GAME | {"search.schedule": "steady", "model.concurrency": 4}
    folder, rng, asked = tmp_path / "run", random.Random(kind), threading.Semaphore(0)
    server.script = lambda request: asked.release() or jittery(request)
    arguments = ["run", experiment, "--out", folder, "--model=m", f"--base-url={server.url}"]
    arguments += [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    for _ in range(4):
        while asked.acquire(blocking=False):
            pass
        with subprocess.Popen(command(*arguments, "--workers=1"), stderr=subprocess.DEVNULL) as process:
            assert all(asked.acquire(timeout=120) for _ in range(rng.randint(5, 10)))
            process.send_signal(signal.SIGKILL)
        killed = coevo.open(folder)
        kept = {program["id"]: program["source"] for program in killed.programs}
        unanswered = len(server.requests) - killed.usage["calls"]
        arguments = ["resume", folder]
    coevo.replay(killed, tmp_path / "half", quiet=True)
    run = coevo.resume(folder, quiet=True)
    assert (run.status, len(server.requests) - run.usage["calls"]) == ("finished", unanswered)
    assert unanswered <= 4 * 4
    assert kept.items() <= {program["id"]: program["source"] for program in run.programs}.items()
    assert replays_exactly(run, tmp_path / "again")
