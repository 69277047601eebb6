import itertools
import json

import pytest
from support import cli, fenced, point, scorer, spec_of, write_files

import coevo
from coevo.config.experiment import load
from coevo.errors import Cause

SEED = "# EVOLVE-BLOCK-START\ndef point():\n    return 0.25, 0.5\n# EVOLVE-BLOCK-END\n"
LOADER = """
import importlib, os, sys
def point_of(path):
    sys.path.insert(0, os.path.dirname(path))
    return importlib.import_module(os.path.basename(path)[:-3]).point()
"""
CASCADE = """
from openevolve.evaluation_result import EvaluationResult
from loader import point_of
def evaluate(path):
    return {"x": point_of(path)[0], "y": point_of(path)[1], "flag": True, "name": "whole"}
def evaluate_stage1(path):
    x, y = point_of(path)
    print("stage one")
    if x < 0:
        return [{"error": "negative"}, {"timeout": True}, {"validity": 0.0, "combined_score": 9}][y]
    return {"combined_score": x, "x": x, "y": y}
def evaluate_stage2(path):
    return EvaluationResult({"combined_score": sum(point_of(path))}, {"advice": b"go right"})
"""
CONFIG = """
max_iterations: 6
random_seed: 3
checkpoint_interval: 5
llm:
  primary_model: first
  secondary_model: second
  secondary_model_weight: 1
  api_base: {url}
  api_key: made-up-key-in-a-config
  temperature: 0.3
prompt:
  system_message: Move the point outward.
evaluator:
  timeout: 20
  cascade_thresholds: [0.2, 5]
database:
  num_islands: 3
"""
SHINKA = """
import argparse
from shinka.core import run_shinka_eval
def aggregate(results):
    (x, y), _ = results
    print("hidden-7731")
    return {"combined_score": x + y, "public": {"x": x}, "private": {"y": y + 7731},
            "text_feedback": "go on", "extra_data": object()}
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--program_path")
    parser.add_argument("--results_dir")
    given = parser.parse_args()
    metrics, correct, error = run_shinka_eval(
        program_path=given.program_path, results_dir=given.results_dir, experiment_fn_name="point", num_runs=2,
        get_experiment_kwargs=lambda index: {}, aggregate_metrics_fn=aggregate,
        validate_fn=lambda result: (result[0] < 1, "too far right"),
    )
"""


def openevolve(path, evaluator=CASCADE, config=""):
    return write_files(
        path, {"initial_program.py": SEED, "evaluator.py": evaluator, "loader.py": LOADER, "config.yaml": config}
    )


def test_openevolve_task_runs_unchanged_and_says_what_it_used(tmp_path, tmp_path_factory, server):
    task, out, numbers = (
        openevolve(tmp_path, config=CONFIG.format(url=server.url)),
        tmp_path_factory.mktemp("run"),
        itertools.count(3),
    )
    server.script = lambda request: fenced(point(next(numbers) / 10, 0.5))
    before = sorted(task.iterdir())
    result = cli("run", task, "--out", out)
    assert result.returncode == 0, result.stderr
    used, ignored = (
        next(line for line in result.stderr.splitlines() if line.startswith(word)) for word in ("Used", "Ignored")
    )
    assert all(key in used for key in ("max_iterations", "llm.primary_model", "evaluator.cascade_thresholds"))
    assert all(key in ignored for key in ("checkpoint_interval", "database.num_islands", "llm.api_key"))
    assert "forge" not in result.stderr
    assert {(r["model"], r["temperature"]) for r in server.requests} == {("first", 0.3), ("second", 0.3)}
    assert len(server.requests) == 6
    assert all(
        text in "".join(r["prompt"] for r in server.requests)
        for text in ("Move the point outward.", "advice: go right")
    )
    assert [p["objectives"] for p in coevo.open(out).front] == [{"combined_score": pytest.approx(1.3)}]
    assert sorted(task.iterdir()) == before
    assert b"made-up-key" not in (out / "run.sqlite").read_bytes()


def test_any_metrics_become_a_pareto_search(tmp_path):
    flags = ["--set", "task.objectives=x,y:min", "--set", "search.generations=3", "--model", "offline"]
    assert (
        cli(
            "run", openevolve(tmp_path, config=CONFIG.format(url="unused")), "--out", tmp_path / "run", *flags
        ).returncode
        == 0
    )
    shown = json.loads(cli("show", tmp_path / "run", "--json").stdout)
    assert (shown["objectives"], len(shown["programs"])) == ({"program": {"x": "max", "y": "min"}}, 25)


@pytest.mark.parametrize(
    ("config", "x", "score"),
    [("", 0.25, 0.25), ("", 0.5, 1.5), ("evaluator: {cascade_evaluation: false}", 0.5, 0.75)],
)
def test_cascade_follows_the_thresholds(workers, tmp_path, config, x, score):
    assert scorer(workers, spec_of(openevolve(tmp_path, config=config)))(point(x, 1)).objectives == {
        "combined_score": score
    }


def test_openevolves_signs_of_failure_are_invalid(workers, tmp_path):
    score = scorer(workers, spec_of(openevolve(tmp_path), {"limits.seconds": 2}))
    for source, reason, cause in [
        (point(-1, 0), "negative", Cause.OTHER),
        (point(-1, 1), "own limit", Cause.TIMEOUT),
        (point(-1, 2), "validity is 0", Cause.OTHER),
        (point("1 / 0", 0), "ZeroDivisionError", Cause.OTHER),
        ("import os\nos._exit(0)", "no result", Cause.OTHER),
        ("while True: pass", "ran out of time", Cause.TIMEOUT),
    ]:
        rejected = score(source)
        assert reason in rejected.reason
        assert rejected.cause is cause


def test_evaluator_may_start_processes_and_write_files(workers, tmp_path):
    evaluator = """
        import concurrent.futures, multiprocessing, pathlib, shutil, subprocess, sys, tempfile
        import numpy as np
        from loader import point_of
        def evaluate(path):
            with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
                x, y = pool.submit(point_of, path).result()
            shared = multiprocessing.Value("d", 2.0)
            with tempfile.TemporaryDirectory() as folder:
                shutil.copy2(path, folder + "/mine.py")
                command = [sys.executable, "-c", "import mine, numpy; print(mine.point()[1])"]
                printed = subprocess.run(command, cwd=folder, capture_output=True, start_new_session=True, check=True)
            pathlib.Path(__file__).with_name("log.txt").write_text("done")
            return {"combined_score": np.float32(x + float(printed.stdout) * shared.value)}
    """
    score = scorer(workers, spec_of(openevolve(tmp_path, evaluator)))()
    assert (score.reason, score.objectives) == (None, {"combined_score": 1.25})


def test_candidate_reaches_neither_the_host_nor_keys(workers, tmp_path):
    task = write_files(openevolve(tmp_path, config=CONFIG.format(url="unused")), {".env": "KEY=made-up"})
    score = scorer(workers, spec_of(task))
    for code in (
        f"open({str(task / '.env')!r})",
        f"open({str(task / 'config.yaml')!r})",
        f"open({str(task / 'evaluator.py')!r}, 'w')",
    ):
        assert "PermissionError" in score(f"{code}\n{SEED}").reason
    assert "task.files" in score(f"open('config.yaml')\n{SEED}").reason
    assert score(f"open('loader.py', 'w')\n{SEED}").reason is None
    assert score().reason is None


def test_shinka_task_runs_unchanged_and_keeps_private_metrics_from_prompts(tmp_path, server):
    launcher = "TEXT = 'Move the point outward.'\n1 / 0\n"
    launcher += "EvolutionConfig(task_sys_msg=TEXT, num_generations=12, llm_models=['a'])"
    task = write_files(tmp_path, {"initial.py": SEED, "evaluate.py": SHINKA, "run_evo.py": launcher})
    queue = itertools.chain([point(2, 0), point("1 / 0", 0)], (point(i / 20, 1 - i / 20) for i in itertools.count()))
    server.script = lambda request: fenced(next(queue))
    assert load(task, {}).settings.search.schedule == "steady"
    settings = {"task.objectives": ["x", "y"], "search.schedule": "generations"}  # so that a repair gets its turn
    run = coevo.run(task, tmp_path / "run", model="scripted", base_url=server.url, set=settings, quiet=True)
    assert {p["reason"] for p in run.programs} == {None, "too far right\ngo on", "ZeroDivisionError: division by zero"}
    assert run.program("program-seed")["objectives"] == {"x": 0.25, "y": 7731.5}
    prompts = "".join(request["prompt"] for request in server.requests)
    assert (len(server.requests), "773" in prompts) == (12, False)
    assert all(text in prompts for text in ("Move the point outward.", "go on", "x: 0.25"))
    assert load(task, {}).notes[-1] == "Ignored: llm_models (pass --model)"


def test_evaluator_may_compile_and_run_a_candidate_in_c(workers, tmp_path):
    evaluator = """
        import json, subprocess, sys
        _, _, program, _, results = sys.argv
        output = subprocess.check_output(f"gcc {program} -o a.out && ./a.out", shell=True)
        json.dump({"combined_score": int(output)}, open(results + "/metrics.json", "w"))
        json.dump({"correct": True, "error": None}, open(results + "/correct.json", "w"))
    """
    task = write_files(
        tmp_path, {"initial.c": '#include <stdio.h>\nint main(void) { printf("42"); }\n', "evaluate.py": evaluator}
    )
    assert scorer(workers, spec_of(task))().objectives == {"combined_score": 42}


def test_bad_yaml_is_named_without_quoting_it(tmp_path):
    with pytest.raises(coevo.BadInput, match=r"not valid YAML.*line 2") as raised:
        load(openevolve(tmp_path, config="llm:\n  api_key: made-up: x"), {})
    assert "made-up" not in str(raised.value)
