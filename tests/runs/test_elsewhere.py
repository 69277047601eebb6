"""Runs on a Dask cluster, in a Jupyter kernel, and without Landlock."""

import os
import shutil
import sys
import threading
import time

import pytest
from distributed import Client, LocalCluster
from jupyter_client.manager import KernelManager
from support import DISC, GAME, POINT, TASK, fenced, fresh_cli, outcome, point, run_task, varied, write_task

import coevo


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None, "silence_logs": 50}
    with LocalCluster(
        2, threads_per_worker=1, scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False}, **options
    ) as local:
        yield local


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["task", "game"])
def test_cluster_gives_the_same_result_with_no_shared_disk_though_a_worker_is_killed(tmp_path, server, cluster, kind):
    task = write_task(tmp_path / "task", POINT, "from rules import evaluate", files=["data.txt"])
    (task / "rules.py").write_text(
        "from coevo import Invalid\n" + DISC.replace("    if x", "    __import__('time').sleep(0.02)\n    if x")
    )
    (task / "data.txt").write_text("0.25")
    (task / "seed.py").write_text(point("float(open('data.txt').read())", 0))
    experiment, settings = (task, TASK) if kind == "task" else ("maze", GAME | {"game.held_out_episodes": 1})
    spy = f"open({str(tmp_path / 'escaped')!r}, 'w')\n"
    server.script = answer = lambda request: fenced(spy + POINT) if request["seed"] % 9 == 0 else varied(request)
    options = {"model": "m", "base_url": server.url, "set": settings, "quiet": True}
    alone = coevo.run(experiment, tmp_path / "alone", workers=1, **options)
    with Client(cluster, set_as_default=False) as client:
        victim = min(client.run(os.getpid).values())
    first, once = len(server.requests), threading.Lock()

    def script(request):
        # The worker that takes the victim's place can get the files only from the run.
        if len(server.requests) > first + 20 and once.acquire(blocking=False):
            shutil.rmtree(task)
            os.kill(victim, 9)
        return answer(request)

    server.script = script
    spread = coevo.run(experiment, tmp_path / "spread", cluster=cluster.scheduler_address, **options)
    assert (outcome(spread.path), once.locked()) == (outcome(alone.path), True)
    assert not (tmp_path / "escaped").exists()


@pytest.mark.slow
def test_steady_run_on_a_cluster_replays_on_one_machine(tmp_path, server, cluster):
    server.script = varied
    task, settings = write_task(tmp_path / "task", POINT, DISC), TASK | {"search.schedule": "steady"}
    options = {"model": "m", "base_url": server.url, "set": settings, "quiet": True}
    spread = coevo.run(task, tmp_path / "spread", cluster=cluster.scheduler_address, **options)
    assert (spread.status, len(spread.generations)) == ("finished", 13)
    assert coevo.replay(spread, tmp_path / "again", quiet=True).programs == spread.programs


@pytest.mark.slow
def test_run_in_a_jupyter_kernel_can_be_interrupted_and_resumed(tmp_path, server):
    server.script = varied
    whole, asked, interrupted = (
        run_task(tmp_path, POINT, DISC, set=TASK, server=server),
        threading.Event(),
        threading.Event(),
    )
    first = len(server.requests)

    def script(request):
        if len(server.requests) > first + 20:
            asked.set()
            interrupted.wait(120)
        return varied(request)

    server.script = script
    kernel = KernelManager(kernel_name="python3", connection_file=str(tmp_path / "kernel.json"))
    kernel.kernel_spec.argv[0] = sys.executable
    kernel.start_kernel(cwd=str(tmp_path))
    client = kernel.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        client.execute(
            f"import coevo; coevo.run('task', 'cell', model='scripted', base_url={server.url!r}, set={TASK!r})"
        )
        assert asked.wait(120)
        time.sleep(0.2)
        kernel.interrupt_kernel()
        time.sleep(0.2)
        interrupted.set()
        replies = iter(lambda: client.get_shell_msg(timeout=120), None)
        assert next(r for r in replies if r["msg_type"] == "execute_reply")["content"]["ename"] == "KeyboardInterrupt"
        assert coevo.open(tmp_path / "cell").status == "stopped"
        assert (
            client.execute_interactive("coevo.resume('cell')", timeout=120, output_hook=id)["content"]["status"] == "ok"
        )
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert outcome(tmp_path / "cell") == outcome(whole.path)


def test_without_landlock_a_task_is_still_confined_and_says_what_it_lacks(tmp_path, server):
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden/nono_py.py").write_text("raise ImportError")
    (secret := tmp_path / "secret").write_text("kept")
    attempts = [
        f"open({str(secret)!r})",
        f"open({str(secret)!r}, 'w')",
        "__import__('socket').socket()",
        "__import__('os').fork()",
    ]
    server.script = lambda request: fenced(f"{attempts.pop()}\n{POINT}")
    task, environment = (
        write_task(tmp_path / "task", POINT, DISC),
        os.environ | {"PYTHONPATH": str(tmp_path / "hidden")},
    )
    model = [
        "--model=m",
        f"--base-url={server.url}",
        "--set=search.repairs=0",
        "--set=output.figures=false",
        "--set=output.report=false",
    ]
    result = fresh_cli("run", task, "--out", tmp_path / "run", *model, env=environment)
    assert (result.returncode, "no Landlock" in result.stderr, secret.read_text()) == (0, True, "kept")
    assert [p["reason"][:15] for p in coevo.open(tmp_path / "run").programs[1:]] == ["PermissionError"] * 4
    commands = write_task(
        tmp_path / "c", "true\n", "def evaluate(c, shell): shell.run(['sh', shell.file])", file="seed.sh"
    )
    refused = fresh_cli("run", commands, "--out", tmp_path / "other", env=environment)
    assert (refused.returncode, "cannot confine commands" in refused.stderr) == (2, True)
