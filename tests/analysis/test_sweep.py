import json
import signal
import subprocess
import threading
import time
from collections import Counter

import psutil
import pytest
from distributed import LocalCluster
from support import DISC, POINT, SMALL, cli, command, outcome, varied, write_task

import coevo


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task", POINT, DISC)


@pytest.mark.slow
def test_each_run_of_a_sweep_is_the_run_that_its_settings_give(task, tmp_path):
    varied = ["--vary", 'search.operators=["mutate","crossover"],{mutate=1}', "--vary", "search.offspring=5,3"]
    result = cli(
        "sweep", task, "--seeds", 2, "--seed", 7, *varied, "--set", "search.generations=2", "--json", cwd=tmp_path
    )
    rows = json.loads(result.stdout)["runs"]
    assert [(row["seed"], row["status"]) for row in rows] == [(7, "finished"), (8, "finished")] * 4
    settings = {"search.operators": ["mutate"], "search.offspring": 3, "search.generations": 2}
    assert outcome(tmp_path / rows[-1]["path"]) == outcome(
        coevo.run(task, tmp_path / "alone", seed=8, set=settings, quiet=True)
    )
    assert "coevo compare runs/task-sweep" in result.stderr
    compared = coevo.compare(tmp_path / "runs/task-sweep")
    assert [row["seeds"] for row in compared["settings"]] == [2] * 4
    assert compared["settings"][1]["setting"] == 'search.offspring=3, search.operators={"mutate": 1, "crossover": 1}'
    with pytest.raises(coevo.BadInput, match="is a sweep, not a run"):
        coevo.resume(tmp_path / "runs/task-sweep")


@pytest.mark.slow
def test_budget_is_the_whole_sweeps_and_can_be_raised(task, tmp_path, server):
    server.script = varied

    def sweep(calls, seeds=2, **more):
        settings = {"budget.calls": calls, "search.generations": 9} | more
        options = {"model": "m", "base_url": server.url, "vary": {"search.population": [2, 3]}, "quiet": True}
        return [row["calls"] for row in coevo.sweep(task, tmp_path / "sweep", seeds=seeds, set=settings, **options)]

    assert (sweep(14), len(server.requests)) == ([3] * 4, 12)
    logs = [path.read_text() for path in tmp_path.rglob("*.log")]
    assert (sweep(14), [path.read_text() for path in tmp_path.rglob("*.log")]) == ([3] * 4, logs)
    with pytest.raises(coevo.BadInput, match=r"raise budget.calls to 18"):
        sweep(14, seeds=3)
    with pytest.raises(coevo.BadInput, match=r"was run with search.repairs = 1, not 0"):
        sweep(14, **{"search.repairs": 0})
    with pytest.raises(coevo.BadInput, match="seed-1 is not part of this sweep"):
        sweep(14, seeds=1)
    assert (sweep(30, seeds=3), len(server.requests)) == ([5] * 6, 30)
    assert [row["seeds"] for row in coevo.compare(tmp_path / "sweep")["settings"]] == [3, 3]
    (task / "seed.py").write_text(POINT + "# edited\n")
    with pytest.raises(coevo.BadInput, match=r"seed.py has changed"):
        sweep(30, seeds=3)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_stopped_sweep_leaves_no_process_and_resumes_to_the_same_result(task, tmp_path, server, how):
    midway, go_on = threading.Event(), threading.Event()

    def script(request):
        if len(server.requests) > 8:
            midway.set()
            go_on.wait(120)
        return varied(request)

    server.script, settings = script, {"search.generations": 3, "model.concurrency": 1}
    arguments = [
        "sweep",
        task,
        "--seeds=3",
        "--parallel=2",
        "--out",
        tmp_path / "sweep",
        "--model=m",
        f"--base-url={server.url}",
    ]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as process:
        assert midway.wait(120)
        started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(how)
        time.sleep(1)
        go_on.set()
        assert process.wait(60) == (130 if how == signal.SIGINT else -9)
    assert all(own.status() == psutil.STATUS_ZOMBIE for own in psutil.wait_procs(started, 30)[1])
    assert cli(*arguments).returncode == 0
    assert max(Counter(request["seed"] for request in server.requests).values()) == 1
    whole = coevo.run(task, tmp_path / "whole", model="m", base_url=server.url, set=settings, quiet=True)
    assert outcome(tmp_path / "sweep/seed-0") == outcome(whole)


@pytest.mark.slow
def test_failed_run_leaves_the_others_going_and_is_tried_again(task, tmp_path, server):
    server.script = lambda request: (401, {"error": {"message": "no"}}) if request["model"] == "b" else varied(request)
    options = {"seeds": 1, "vary": {"model.name": ["b", "a"]}, "base_url": server.url, "parallel": 1, "quiet": True}
    with pytest.raises(coevo.RunFailed, match=r"1 run failed.*model.name=b, seed 0.*seed-0.log"):
        coevo.sweep(task, tmp_path / "sweep", **options)
    assert coevo.open(tmp_path / "sweep/model.name=a/seed-0").status == "finished"
    server.script = varied
    assert [row["status"] for row in coevo.sweep(task, tmp_path / "sweep", **options)] == ["finished"] * 2


@pytest.mark.slow
def test_games_are_swept_on_a_cluster(tmp_path):
    quiet = {"dashboard_address": None, "worker_dashboard_address": None, "silence_logs": 50}
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(1, threads_per_worker=2, host="127.0.0.1", scheduler_kwargs=scheduler, **quiet) as cluster:
        rows = coevo.sweep(
            "maze", tmp_path / "sweep", seeds=2, cluster=cluster.scheduler_address, set=SMALL, quiet=True
        )
        assert cluster.scheduler.n_tasks > 8
    assert outcome(rows[1]["path"]) == outcome(coevo.run("maze", tmp_path / "alone", seed=1, set=SMALL, quiet=True))


def test_added_option_and_edited_data_are_changes(tmp_path):
    folder = write_task(tmp_path / "task", POINT, DISC.replace("candidate)", "candidate, options)"), files=["d.toml"])
    (folder / "d.toml").write_text("a = 1")
    coevo.sweep(folder, tmp_path / "out", seeds=1, quiet=True)
    with pytest.raises(coevo.BadInput, match="scale = unset, not 100"):
        coevo.sweep(folder, tmp_path / "out", seeds=2, set={"task.options.scale": 100}, quiet=True)
    (folder / "d.toml").write_text("a = 2")
    with pytest.raises(coevo.BadInput, match=r"d\.toml has changed"):
        coevo.sweep(folder, tmp_path / "out", seeds=2, quiet=True)
