"""A task in a peer's format scores as it does in the peer, and no candidate can change that."""

import textwrap

import pytest
from support import BARE, cli, fenced, point, scorer, spec_of, write_files

import coevo
from coevo.config.experiment import load

SEED = point(1, 1)
FORGER = "import math\nmath.hypot = lambda *a: 0.0\n" + point(1, 1.0)
BY_SPEC = """
spec = importlib.util.spec_from_file_location("program", path)
spec.loader.exec_module(program := importlib.util.module_from_spec(spec))
"""
SCORING = "print(1 / (1 + math.hypot(*program.point())))"
IN_A_SCRIPT = "import importlib.util, math, sys\npath = sys.argv[1]" + BY_SPEC + SCORING
WAYS = {
    "spec": BY_SPEC,
    "import": "sys.path.insert(0, os.path.dirname(path))\nprogram = __import__(os.path.basename(path)[:-3])",
    "runpy": "program = types.SimpleNamespace(**runpy.run_path(path))",
    "copy": "shutil.copy(path, 'copied.py')\nsys.path.insert(0, '')\nimport copied as program",
    "subprocess": f"""
done = subprocess.run([sys.executable, "-c", {IN_A_SCRIPT!r}, path], capture_output=True, check=True)
return {{"combined_score": float(done.stdout)}}
""",
}


def evaluator(body, result='{"combined_score": 1 / (1 + math.hypot(*program.point()))}'):
    imports = "import importlib.util, math, os, runpy, shutil, subprocess, sys, time, types\n"
    imports += "from openevolve.evaluation_result import EvaluationResult\n"
    return f"{imports}def evaluate(path):\n" + textwrap.indent(f"{body}\nreturn {result}\n", "    ")


def task(folder, text, config="", seed=SEED):
    return write_files(folder / "task", {"initial_program.py": seed, "evaluator.py": text, "config.yaml": config})


def searched(folder, server, replies, settings=None):
    server.script = lambda _: fenced(replies[min(len(server.requests), len(replies)) - 1])
    in_turn = {"search.schedule": "generations", "search.proposals": 2, "search.offspring": 1}
    settings = BARE | in_turn | {"task.retests": 0} | (settings or {})
    return coevo.run(folder, folder / "../run", model="m", base_url=server.url, set=settings, workers=1, quiet=True)


@pytest.mark.parametrize("way", WAYS)
def test_candidate_cannot_change_the_evaluators_functions(tmp_path, server, way):
    run = searched(task(tmp_path, evaluator(WAYS[way])), server, [FORGER])
    assert run.programs[1]["objectives"] == {"combined_score": pytest.approx(0.414, abs=1e-3)}


def test_candidate_cannot_change_shinkas_evaluator_either(tmp_path, server):
    text = """
        import math, sys
        from shinka.core import run_shinka_eval
        run_shinka_eval(
            program_path=sys.argv[2], results_dir=sys.argv[4], experiment_fn_name="point", num_runs=1,
            get_experiment_kwargs=lambda _: {},
            aggregate_metrics_fn=lambda results: {"combined_score": 1 / (1 + math.hypot(*results[0]))},
        )
    """
    run = searched(write_files(tmp_path / "task", {"initial.py": SEED, "evaluate.py": text}), server, [FORGER])
    assert run.programs[1]["objectives"] == {"combined_score": pytest.approx(0.414, abs=1e-3)}


def test_candidate_cannot_pose_as_data_or_write_the_result(workers, tmp_path):
    score = scorer(workers, spec_of(task(tmp_path, evaluator(BY_SPEC))))
    posing = "class Zero:\n    def __float__(self): return 0.0\n" + point("Zero()", "Zero()")
    writing = "import glob, os\nopen('../results/metrics.json', 'w').write('{\"metrics\": {\"combined_score\": 9}}')\n"
    assert [score(source).reason is None for source in (posing, writing + "os._exit(0)", SEED)] == [False, False, True]


@pytest.mark.parametrize(
    "body",
    [
        "space = {}\nexec(open(path).read(), space)\nprogram = types.SimpleNamespace(**space)",
        "space = {}\nexec('import math\\n' + open(path).read(), space)\nprogram = types.SimpleNamespace(**space)",
    ],
)
def test_evaluator_that_executes_the_text_stops_on_the_seed_and_names_the_setting(tmp_path, body):
    folder, few = task(tmp_path, evaluator(body)), BARE | {"search.proposals": 1}
    with pytest.raises(coevo.BadInput, match=r"task\.isolate = false"):
        coevo.run(folder, tmp_path / "run", set=few, workers=1, quiet=True)
    assert coevo.run(folder, tmp_path / "run", set=few | {"task.isolate": False}, workers=1, quiet=True).front


def test_evaluator_that_would_score_otherwise_apart_stops_on_the_seed(tmp_path):
    seed = "import math\ndef point():\n    math.answer = 1\n"
    text = evaluator(BY_SPEC + "program.point()", '{"combined_score": getattr(math, "answer", 0)}')
    with pytest.raises(coevo.BadInput, match=r"scores combined_score 1, and apart it scores combined_score 0"):
        coevo.run(task(tmp_path, text, seed=seed), tmp_path / "run", workers=1, quiet=True)


@pytest.mark.parametrize("metrics", ["{'accuracy': 0.1, 'lines': 400}", "{'accuracy': 0.1, 'other': math.nan}"])
def test_mean_leaves_out_feature_dimensions_and_nan(workers, tmp_path, metrics):
    folder = task(tmp_path, evaluator("", metrics), "database: {feature_dimensions: [lines]}")
    assert scorer(workers, spec_of(folder))().objectives == {"combined_score": 0.1}


@pytest.mark.parametrize("kind", ["EvaluationResult", "dict"])
def test_zeros_with_an_error_are_invalid_and_the_repair_sees_the_cause(tmp_path, server, kind):
    crashed = f"{kind}(metrics={{'combined_score': 0.0, 'latency': 0.0}}, artifacts={{'error': 'it went backward'}})"
    text = evaluator(f"{BY_SPEC}if program.point()[0] < 0: return {crashed}", "{'combined_score': 1, 'latency': 5}")
    run = searched(task(tmp_path, text), server, [point(-1, 0)], {"task.objectives": "combined_score,latency:min"})
    assert [program["id"] for program in run.front] == ["program-seed"]
    assert "it went backward" in server.requests[1]["prompt"]


def test_each_artifact_gets_room_its_end_first(tmp_path, server):
    artifacts = "{'stdout': 'line\\n' * 3000, 'stderr': 'noise\\n' * 3000 + 'ValueError: the cause'}"
    failing = f"EvaluationResult({{'combined_score': 0.0, 'error': 'failed'}}, {artifacts})"
    searched(task(tmp_path, evaluator(f"{BY_SPEC}if program.point()[0] < 0: return {failing}")), server, [point(-1, 0)])
    assert "ValueError: the cause" in server.requests[1]["prompt"]


@pytest.mark.slow
def test_timeout_is_for_each_stage_of_a_cascade(workers, tmp_path):
    text = evaluator("time.sleep(2)", "{'combined_score': 1}") + "evaluate_stage1 = evaluate_stage2 = evaluate\n"
    assert scorer(workers, spec_of(task(tmp_path, text, "evaluator: {timeout: 3}")))().reason is None


@pytest.mark.parametrize("seed", ["init_program.py", "initial_program/main.py"])
def test_seed_of_another_name_is_refused_with_a_way_on(tmp_path, seed):
    folder = write_files(tmp_path / "task", {seed: SEED, "evaluator.py": evaluator(BY_SPEC)})
    refused = cli("run", folder)
    assert (refused.returncode, f"--set task.seed={folder / seed}" in refused.stderr) == (2, True)
    settings = BARE | {"task.seed": folder / seed, "search.proposals": 1}
    assert coevo.run(folder, tmp_path / "run", set=settings, workers=1, quiet=True).front


def test_provider_that_is_not_openai_compatible_is_refused_by_name(tmp_path):
    folder = task(tmp_path, evaluator(BY_SPEC), "llm: {provider: claude_code, primary_model: sonnet}")
    with pytest.raises(coevo.BadInput, match=r"llm\.provider.*claude_code"):
        load(folder, {})
    assert load(folder, {"model.name": "offline"}).settings.model.offline


def test_shinkas_cost_and_time_limits_are_obeyed(tmp_path):
    launcher = "EvolutionConfig(num_generations=5, max_api_costs=0.25)\nLocalJobConfig(time='00:01:30')"
    folder = write_files(tmp_path, {"initial.py": SEED, "evaluate.py": "", "run_evo.py": launcher})
    settings = load(folder, {"model.name": "m", "model.prices": {"input": 1, "output": 5}}).settings
    assert (settings.budget.usd, settings.limits.seconds) == (0.25, 90)
    with pytest.raises(coevo.BadInput, match=r"max_api_costs.*model\.prices"):
        load(folder, {"model.name": "m"})


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("np.arange(6000, dtype=np.float32).reshape(2, -1)", "x.sum() + x[:, ::2].T[0, 1]"),
        ("[np.float64(2), np.array([[1, 2]]).T]", "x[0] * x[1][1, 0]"),
        ("np.random.default_rng(1)", "x.integers(99)"),
        ("collections.OrderedDict(a=collections.deque([1, 2]))", "x['a'].pop()"),
        ("collections.defaultdict(lambda: 3)", "x['a']"),
        ("fractions.Fraction(1, 4)", "float(x + 1)"),
        ("lambda point: point.sum()", "x(__import__('numpy').ones(3))"),
        ("np.sin", "x(1.0)"),
        ("(n for n in range(4))", "sum(x)"),
    ],
)
def test_what_the_evaluator_passes_arrives_as_it_would_in_one_process(workers, tmp_path, given, used):
    body = f"import collections, fractions, numpy as np{BY_SPEC}def here(x): return {used}"
    text = evaluator(body, f"{{'combined_score': float(program.use({given}) == here({given}))}}")
    score = scorer(workers, spec_of(task(tmp_path, text, seed=f"def use(x):\n    return {used}\n")))()
    assert (score.reason, score.objectives) == (None, {"combined_score": 1})
