import json
import random
import resource
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress

import psutil
import pytest
from support import (
    DISC,
    GAME,
    POINT,
    TASK,
    ScriptedServer,
    cli,
    command,
    fenced,
    fresh_cli,
    outcome,
    point,
    run_task,
    varied,
    write_task,
)

import coevo
from coevo.records import stream


def flags(settings):
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def paid(folder):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{folder}/run.sqlite?mode=ro", uri=True)) as db:
        return {slot for (slot,) in db.execute("SELECT slot FROM calls WHERE n >= 0")}
    return set()


def _all_end(processes):
    for _ in range(300):
        with suppress(psutil.NoSuchProcess):
            if not [left for left in processes if left.is_running() and left.status() != psutil.STATUS_ZOMBIE]:
                return True
        time.sleep(0.1)
    return False


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["task", "game"])
def test_run_killed_at_twenty_random_moments_equals_the_unbroken_run(tmp_path, server, kind):
    experiment, settings = (write_task(tmp_path / "task", POINT, DISC), TASK) if kind == "task" else ("maze", GAME)
    server.script = varied
    unbroken = coevo.run(experiment, tmp_path / "unbroken", model="m", base_url=server.url, set=settings, quiet=True)
    slots = {int(stream(0, p["id"]).integers(2**31)): p["id"] for p in unbroken.programs}
    folder, rng, asked = tmp_path / "broken", random.Random(kind), threading.Event()
    server.script = lambda request: asked.set() or time.sleep(0.15) or varied(request)
    again = []
    for kill in range(21):
        stored, before = paid(folder), len(server.requests)
        start = [
            "run",
            experiment,
            "--out",
            folder,
            "--model=m",
            f"--base-url={server.url}",
            "--set=model.concurrency=2",
            *flags(settings),
        ]
        arguments = ["resume", folder] if (folder / "run.sqlite").exists() else start
        asked.clear()
        with subprocess.Popen(
            command(*arguments, "--workers=1"), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            if kill < 20:
                # A few kills fall while it starts, and the rest while it asks, measures or stores.
                assert kill % 5 == 0 or asked.wait(120)
                time.sleep(rng.uniform(0, 2 if kill % 5 == 0 else 0.3))
                family = psutil.Process(process.pid).children(recursive=True)
                process.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
            errors = process.communicate()[1]
        assert (process.returncode == 0) == (kill == 20), errors
        assert _all_end(family)
        again += [slot for request in server.requests[before:] if (slot := slots[request["seed"]]) in stored]
    assert again == []
    assert outcome(folder) == outcome(unbroken.path)


@pytest.mark.slow
@pytest.mark.parametrize("calls", [0, 3, 8, 20])
def test_raised_budget_gives_the_unbroken_run_at_another_address(tmp_path, server, calls):
    server.script, settings = varied, TASK | {"search.generations": 4}
    whole = run_task(tmp_path / "a", POINT, DISC, set=settings, server=server)
    server.requests.clear()
    cut = run_task(tmp_path / "b", POINT, DISC, set=settings | {"budget.calls": calls}, server=server)
    assert (cut.status, len(server.requests), coevo.resume(cut, quiet=True).usage["calls"]) == ("stopped", calls, calls)
    with ScriptedServer() as other:
        other.script = varied
        coevo.resume(cut, base_url=other.url, set={"budget.calls": 999}, quiet=True)
    assert (outcome(cut.path), len(other.requests)) == (outcome(whole.path), whole.usage["calls"] - calls)


@pytest.mark.slow
def test_game_cut_by_its_budget_goes_on_as_the_unbroken_one(tmp_path, server):
    server.script, options = varied, {"model": "m", "base_url": server.url, "quiet": True}
    whole = coevo.run("maze", tmp_path / "a", set=GAME | {"game.rounds": 2}, **options)
    cut = coevo.run("maze", tmp_path / "b", set=GAME | {"game.rounds": 1, "budget.calls": 14}, **options)
    assert outcome(coevo.resume(cut, set={"budget.calls": 999, "game.rounds": 2}, quiet=True).path) == outcome(
        whole.path
    )
    assert len(coevo.open(cut.path).cells) == len(whole.cells)  # none was played twice


@pytest.mark.slow
@pytest.mark.parametrize(("key", "first", "second"), [("search.generations", 3, 6), ("search.proposals", 7, 18)])
def test_finished_offline_run_can_be_made_longer(tmp_path, key, first, second):
    objectives, quiet = {"x": "max", "diversity": "max"}, {"output.figures": False, "output.report": False}
    whole, short = (run_task(tmp_path / str(n), POINT, DISC, objectives, quiet | {key: n}) for n in (second, first))
    assert outcome(coevo.resume(short, set={key: second}, quiet=True).path) == outcome(whole.path)


@pytest.mark.slow
def test_minutes_are_counted_across_resumes(tmp_path):
    run = run_task(tmp_path, POINT, DISC, set=TASK | {"search.generations": 10**6, "budget.minutes": 0.02})
    assert "budget.minutes" in coevo.show(run)["reason"]
    assert coevo.resume(run, quiet=True).programs == run.programs
    assert len(coevo.resume(run, set={"budget.minutes": 0.1}, quiet=True).programs) > len(run.programs)


def test_dollars_without_prices_are_refused(tmp_path, server):
    with pytest.raises(coevo.BadInput, match=r"model\.prices"):
        run_task(tmp_path, POINT, DISC, set={"budget.usd": 1}, server=server)


def test_edited_files_are_named_and_the_runs_own_copies_used(cut, tmp_path):
    (tmp_path / "task/evaluate.py").write_text("def evaluate(candidate): return {'x': 5, 'y': 5}")
    result = cli("resume", cut.path, "--set", "budget.calls=99")
    assert (result.returncode, "evaluate.py" in result.stderr, "seed.py" in result.stderr) == (0, True, False)
    assert all(p["objectives"]["x"] < 1 for p in coevo.open(cut.path).front)
    assert {path.name for path in (cut.path / "experiment").iterdir()} == {"evaluate.py", "seed.py"}


@pytest.mark.parametrize(
    "change",
    [{"search.offspring": 3}, {"seed": 1}, {"search.generations": 1}, {"model.name": "offline"}, {"budget.call": 1}],
)
def test_settings_that_stored_work_depends_on_cannot_change(cut, change):
    before = (cut.path / "run.sqlite").read_bytes()
    with pytest.raises(coevo.BadInput, match=next(iter(change)).partition(".")[0]):
        coevo.resume(cut, set=change)
    assert (cut.path / "run.sqlite").read_bytes() == before


@pytest.mark.slow
def test_second_writer_is_refused_while_reading_works(cut, server):
    asked, seen = threading.Event(), threading.Event()
    server.script = lambda request: asked.set() or (seen.wait(120) and varied(request))
    with subprocess.Popen(command("resume", cut.path, "--set=budget.calls=99"), stdout=subprocess.DEVNULL) as first:
        assert asked.wait(120)
        second, shown, plotted = cli("resume", cut.path), coevo.show(cut.path), cli("plot", cut.path)
        seen.set()
    assert (second.returncode, "another process" in second.stderr) == (2, True)
    assert (shown["status"], plotted.returncode, first.returncode) == ("running", 0, 0)


@pytest.mark.slow
def test_full_disk_stops_the_run_and_loses_no_stored_reply(tmp_path, server):
    server.script = varied
    whole = run_task(tmp_path, POINT, DISC, set=TASK, server=server)
    limit = [
        "run",
        tmp_path / "task",
        "--out",
        tmp_path / "full",
        "--model=scripted",
        f"--base-url={server.url}",
        *flags(TASK),
    ]
    full = fresh_cli(*limit, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    assert (full.returncode, "cannot write to the run" in full.stderr, "Traceback" in full.stderr) == (1, True, False)
    stored, before = len(paid(tmp_path / "full")), len(server.requests)
    assert outcome(coevo.resume(tmp_path / "full", quiet=True).path) == outcome(whole.path)
    assert len(server.requests) - before == whole.usage["calls"] - stored < whole.usage["calls"]


@pytest.mark.slow
@pytest.mark.parametrize("trouble", [(429, "busy"), (503, "busy"), None, "hang"])
def test_lasting_trouble_is_retried_and_then_leaves_a_resumable_run(tmp_path, server, trouble):
    def script(request):
        if len(server.requests) <= 3:
            return varied(request)
        return time.sleep(1.5) if trouble == "hang" else trouble

    server.script, settings = (
        script,
        {"model.retries": 1, "model.timeout": 1, "model.concurrency": 1, "search.generations": 2},
    )
    with pytest.raises(coevo.RunFailed):
        run_task(tmp_path, POINT, DISC, set=TASK | settings, server=server)
    assert (len(server.requests), len(paid(tmp_path / "run"))) == (5, 3)
    server.script = varied
    assert coevo.resume(tmp_path / "run", set={"model.timeout": 60}, quiet=True).status == "finished"


def test_replies_in_flight_are_stored_when_another_call_fails(tmp_path, server):
    together = threading.Barrier(4, timeout=60)
    server.script = lambda request: (401, "no") if together.wait() == 0 else time.sleep(0.5) or varied(request)
    with pytest.raises(coevo.RunFailed, match="401"):
        run_task(tmp_path, POINT, DISC, server=server)
    assert len(paid(tmp_path / "run")) == 3


@pytest.mark.slow
def test_ctrl_c_works_during_a_long_retry_after(tmp_path, server):
    asked = threading.Event()
    server.script = lambda request: asked.set() or (429, "later", ("Retry-After", "200"))
    arguments = [
        "run",
        write_task(tmp_path, POINT, DISC),
        "--out",
        tmp_path / "run",
        "--model=m",
        f"--base-url={server.url}",
    ]
    with subprocess.Popen(
        command(*arguments, "--set=model.concurrency=1"), stderr=subprocess.PIPE, text=True
    ) as process:
        assert asked.wait(120)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert "coevo resume" in process.communicate(timeout=60)[1]
    assert (process.returncode, len(server.requests), coevo.open(tmp_path / "run").status) == (130, 1, "stopped")


@pytest.mark.slow
def test_worker_that_dies_is_replaced(tmp_path):
    dying = DISC.replace(
        "    if x",
        "    import os\n    if x > .1 and not os.path.exists('died'): os._exit(open('died', 'w').write('.'))\n    if x",
    )
    assert outcome(run_task(tmp_path / "a", POINT, dying, set=TASK).path) == outcome(
        run_task(tmp_path / "b", POINT, DISC, set=TASK).path
    )
    assert (tmp_path / "a/task/died").exists()


def test_key_is_nowhere_in_the_run_even_if_a_file_holds_it(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "made-up-for-this-test")
    server.script = lambda request: fenced(f"# {key}\n" + point(0.5, 0.5))
    run = run_task(tmp_path, POINT, f"# {key}\n{DISC}", server=server)
    coevo.export(run, record=True)
    assert not [path for path in run.path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


@pytest.mark.slow
def test_dry_run_shows_prompts_and_an_estimate_and_leaves_nothing(tmp_path, server):
    prices = ["--set=model.prices.input=2", "--set=model.prices.output=8"]
    result = cli("run", "maze", "--dry-run", "--model=m", f"--base-url={server.url}", *prices, cwd=tmp_path)
    assert all(text in result.stdout for text in ("def build(rng)", "def act(obs)", "Calls: 96 to 192", "Cost: $"))
    assert (server.requests, list(tmp_path.iterdir())) == ([], [])
    server.script = varied
    first = coevo.run(write_task(tmp_path, POINT, DISC), model="m", dry_run=True, quiet=True)["prompts"]
    coevo.run(
        tmp_path,
        tmp_path / "run",
        model="m",
        base_url=server.url,
        set={"output.figures": False, "output.report": False},
        quiet=True,
    )
    assert first and {row["prompt"] for row in first} <= {request["prompt"] for request in server.requests}
