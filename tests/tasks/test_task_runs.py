import csv
import itertools
import json
import re
import sqlite3
from contextlib import closing

import pytest
from support import DISC, POINT, SMALL, cli, completion, fenced, fresh_cli, point, run_task, write_task

import coevo

PLAIN = {"search.initialise": 0, "search.operators": ["mutate"], "model.concurrency": 1}
NOISY = """
    import numpy as np
    def evaluate(candidate, seed, split):
        x, y = candidate.point()
        noise = np.random.default_rng([seed, abs(int(1e6 * x)), abs(int(1e6 * y))]).normal()
        print(split, seed, file=open("seeds.log", "a"))
        return {"score": noise + 100 * (split == "held-out"), "feedback": f"from {split}"}
"""


def replies(server, *texts):
    queue = itertools.cycle(texts)
    server.script = lambda request: next(queue)


def stored(run, query):
    with closing(sqlite3.connect(run.path / "run.sqlite")) as db:
        return db.execute(query).fetchall()


@pytest.fixture(scope="module")
def disc_run(tmp_path_factory):
    return run_task(
        tmp_path_factory.mktemp("é $x$"), POINT, DISC, set={"search.generations": 40, "search.population": 4}
    )


def test_front_is_the_brute_force_filter_of_every_valid_program(disc_run):
    points = {p["id"]: (p["objectives"]["x"], p["objectives"]["y"]) for p in disc_run.programs if p["valid"]}
    beaten = {id for id, a in points.items() for b in points.values() if b != a and b[0] >= a[0] and b[1] >= a[1]}
    assert [p["id"] for p in disc_run.front] == [id for id in points if id not in beaten]
    assert len(disc_run.front) > 4
    assert "outside the unit disc" in {p["reason"] for p in disc_run.programs}


def test_generations_track_best_mean_variance_and_hypervolume(disc_run):
    rows = disc_run.generations
    xs = [p["objectives"]["x"] for p in disc_run.programs if p["valid"] and p["generation"] == 1]
    mean = sum(xs) / len(xs)
    assert (rows[1]["mean"]["x"], rows[1]["best"]["x"]) == (pytest.approx(mean), max(*xs, 0.1))
    assert rows[1]["variance"]["x"] == pytest.approx(sum((x - mean) ** 2 for x in xs) / len(xs))
    volumes = [row["hypervolume"] for row in rows]
    assert volumes == sorted(volumes)
    area, (left, bottom) = 0, rows[-1]["reference"].values()
    for x, y in sorted((p["objectives"]["x"], p["objectives"]["y"]) for p in disc_run.front):
        area, left = area + (x - left) * (y - bottom), x
    assert volumes[-1] == pytest.approx(area)


@pytest.mark.slow
def test_workers_and_hash_seed_change_nothing(tmp_path, monkeypatch):
    write_task(tmp_path, POINT, DISC)
    shown = []
    for workers in "12":
        monkeypatch.setenv("PYTHONHASHSEED", workers)
        assert (
            fresh_cli(
                "run", tmp_path, "--out", tmp_path / workers, "--workers", workers, "--set=search.generations=8"
            ).returncode
            == 0
        )
        shown.append(json.loads(fresh_cli("show", tmp_path / workers, "--json").stdout))
    assert shown[0] == shown[1]


def test_noisy_front_is_scored_again_on_fresh_and_held_out_seeds(tmp_path, server):
    replies(server, *(fenced(point(i / 100, 0)) for i in range(40)))
    (baseline := tmp_path / "usual.py").write_text(point(7, 7))
    settings = {"search.offspring": 20, "search.generations": 2, "task.repeats": 2, "task.retests": 30}
    run = run_task(tmp_path, POINT, NOISY, {"score": "max"}, settings, server, baselines=[str(baseline)])
    [best] = run.front
    again = best["retest"]["score"]
    assert again["low"] < again["value"] < again["high"] < best["objectives"]["score"]
    assert [row["program"] for row in run.held_out] == [best["id"], "program-seed", "usual.py"]
    assert run.held_out[0]["objectives"]["score"]["value"] == pytest.approx(100, abs=1)
    calls = [line.split() for line in (tmp_path / "task/seeds.log").read_text().splitlines()]
    searched = {seed for _, seed in calls[: -3 * 60]}
    assert (len(searched), len({seed for _, seed in calls})) == (2, 62)
    assert not [r for r in server.requests if "held-out" in r["prompt"] or "return 7, 7" in r["prompt"]]


def test_undeclared_noise_is_noticed(tmp_path):
    run = run_task(tmp_path, POINT, "import os\ndef evaluate(c): return {'x': int.from_bytes(os.urandom(4)), 'y': 0}")
    assert {row["evaluations"] for row in run.fresh} == {10}


def test_failures_on_fresh_seeds_are_counted(tmp_path):
    evaluator = DISC.replace("(candidate):", "(candidate, seed, split):\n    assert split == 'train' or seed % 2")
    assert {row["failures"] for row in run_task(tmp_path, POINT, evaluator).held_out} == {5}


def test_run_starts_from_an_earlier_front_under_its_own_gates(disc_run, tmp_path):
    write_task(tmp_path, POINT, DISC.replace("    return", "    assert x <= y\n    return"))
    run = coevo.run(tmp_path, tmp_path / "run", from_=disc_run.path, quiet=True)
    inherited = [p for p in run.programs if p["operator"] == "from"]
    assert [(p["origin"]["program"], p["source"]) for p in inherited] == [
        (p["id"], p["source"]) for p in disc_run.front
    ]
    assert {p["origin"]["run"] for p in inherited} == {str(disc_run.path.resolve())}
    assert [p["valid"] for p in inherited] == [p["objectives"]["x"] <= p["objectives"]["y"] for p in disc_run.front]


def test_game_starts_from_an_earlier_game_and_not_from_a_task(small_run, disc_run, tmp_path):
    run = coevo.run("maze", tmp_path / "run", from_=small_run, set=SMALL, quiet=True)
    assert {p["role"] for p in run.programs if p["origin"] and p["valid"]} == {"policy", "environment"}
    with pytest.raises(coevo.BadInput, match=r"is a task on \.py files"):
        coevo.run("maze", tmp_path / "other", from_=disc_run, quiet=True)


@pytest.mark.parametrize(
    ("seed", "evaluator", "task", "message"),
    [
        (POINT, "def evaluate(candidate):\n    return undefined", {}, r"NameError.*evaluate\.py\", line 3"),
        (POINT, "import absent_module", {}, r"importing the evaluator.*absent_module"),
        (POINT, "def evalute(candidate): pass", {}, "did you mean 'evalute'"),
        (POINT, "def evaluate(candidate, sead): pass", {}, "sead"),
        (POINT, "def evaluate(candidate): return {'x': 1, 'yy': 1}", {}, "objective y; did you mean 'yy'"),
        (point(2, 2), DISC, {}, "outside the unit disc"),
        ("def point(:", DISC, {}, "syntax error"),
        ("# EVOLVE-BLOCK-START\n" + POINT, DISC, {}, "no EVOLVE-BLOCK-END"),
        ("import os\n" + POINT, DISC, {"imports": ["math"]}, "importing os is not allowed"),
        (POINT, DISC, {"preload": ["absent_module"]}, "cannot preload absent_module"),
        (POINT, DISC, {"files": ["sed.py"]}, "did you mean 'seed.py'"),
        (POINT, DISC, {"repeat": 2}, "did you mean 'repeats'"),
    ],
)
def test_broken_task_is_reported_before_any_call(tmp_path, server, seed, evaluator, task, message):
    write_task(tmp_path, seed, evaluator, **task)
    result = cli(
        "run", tmp_path, "--out", tmp_path / "run", "--workers=1", "--model=scripted", "--base-url", server.url
    )
    assert re.search(message, result.stderr, re.DOTALL), result.stderr
    assert (result.returncode, server.requests, (tmp_path / "run").exists()) == (2, [], False)


def test_unusable_replies_are_rejected_with_the_cause_and_repaired(tmp_path, server):
    absent = "<<<<<<< SEARCH\nreturn 5\n=======\nreturn 6\n>>>>>>> REPLACE"
    cut = (200, completion("```python\ndef point():\n", "length"))
    replies(
        server,
        absent,
        "Just prose.",
        cut,
        fenced("import os\n" + POINT),
        *(fenced(point(0.2, i / 9)) for i in range(4)),
    )
    run = run_task(tmp_path, POINT, DISC, set=PLAIN, server=server, imports=[])
    reasons = [p["reason"] for p in run.programs if not p["valid"]]
    for cause in ("not in the program", "neither a code block", "cut off", "importing os"):
        assert sum(cause in reason for reason in reasons) == 1
        assert any(cause in request["prompt"] for request in server.requests[4:])
    assert [p["valid"] for p in run.programs if p["operator"] == "repair"] == [True] * 4


def test_same_program_again_and_again_is_measured_once_and_ends_the_run(tmp_path, server):
    program = "def point():\n    {0} = 0.5  # {0}\n    return {0}, {0}\n"
    replies(server, *(fenced(program.format(name)) for name in ("a", "x", "other")))
    counting = DISC.replace("    x, y", "    open('count', 'a').write('.')\n    x, y")
    run = run_task(tmp_path, POINT, counting, set={"search.generations": 1000, "task.retests": 0}, server=server)
    assert (tmp_path / "task/count").read_text() == ".."
    assert (run.status, len(server.requests)) == ("stopped", 104)
    assert re.search("stalled.*duplicate", coevo.show(run)["reason"])


def test_edit_outside_the_markers_is_dropped_and_the_model_is_told(tmp_path, server):
    seed = "SCALE = 1\n# EVOLVE-BLOCK-START\ndef point():\n    return 0.1 * SCALE, 0.1\n# EVOLVE-BLOCK-END\n"
    replies(server, fenced(seed.replace("= 1", "= 9")), fenced(seed.replace("= 1", "= 9").replace("0.1 *", "0.2 *")))
    run = run_task(tmp_path, seed, DISC, set=PLAIN | {"search.offspring": 1}, server=server)
    assert "changes outside the EVOLVE-BLOCK markers are dropped" in server.requests[1]["prompt"]
    assert run.front[0]["source"] == seed.replace("0.1 *", "0.2 *")


def test_proposals_cap_counts_repairs(tmp_path, server):
    replies(server, "Just prose.")
    run = run_task(tmp_path, POINT, DISC, set={"search.proposals": 11}, server=server)
    assert (run.status, len(server.requests)) == ("finished", 11)


@pytest.mark.slow
def test_ensemble_draws_by_weight_and_operator_as_the_temperature_falls(tmp_path, server):
    numbers = itertools.count(1)
    server.script = lambda request: (
        200,
        completion(fenced(point((n := next(numbers)) / 1000, 0.5 - n / 1000)), model=request["model"]),
    )
    members = [{"name": "often", "weight": 4}, {"name": "seldom"}, {"name": "large", "operators": ["crossover"]}]
    settings = {"model.ensemble": members, "model.temperature": 1.0, "model.final_temperature": 0.2}
    write_task(tmp_path, POINT, DISC)
    run = coevo.run(
        tmp_path,
        tmp_path / "run",
        base_url=server.url,
        quiet=True,
        set=settings | {"search.offspring": 24, "search.generations": 5},
    )
    calls = stored(run, "SELECT operator, model, generation, temperature FROM calls JOIN programs ON slot = id")
    assert all((operator == "crossover") == (model == "large") for operator, model, *_ in calls)
    models = [model for _, model, *_ in calls]
    assert models.count("often") > 2 * models.count("seldom") > 0 < models.count("large")
    assert sorted({call[2:] for call in calls}) == [(1, 1.0), (2, 0.8), (3, 0.6), (4, 0.4), (5, 0.2)]
    assert {request["temperature"] for request in server.requests} == {1.0, 0.8, 0.6, 0.4, 0.2}
    first, second = run.generations[1:3]
    assert second["gain_per_token"] == pytest.approx((second["hypervolume"] - first["hypervolume"]) / (24 * 110))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([{"name": "a", "operators": ["crosover"]}], "did you mean"),
        ([{"name": "a", "operators": ["mutate"]}], "no model serves"),
    ],
)
def test_ensemble_must_fit_the_operators(tmp_path, members, message):
    with pytest.raises(coevo.BadInput, match=message):
        run_task(tmp_path, POINT, DISC, set={"model.ensemble": members})


def long_reply(x, y):
    return fenced(point(x, y) + "".join(f"padding_{i} = {i}\n" for i in range(60)))


@pytest.mark.parametrize(("context", "examples"), [(32768, True), (1024, False)])
def test_prompts_show_good_and_failed_examples_that_fit(tmp_path, server, context, examples):
    replies(
        server,
        long_reply(0.2, 0.6),
        long_reply(0.6, 0.2),
        long_reply(0.4, 0.4),
        long_reply("print('hi' + 'nt') or 1 / 0", 0),
    )
    run_task(
        tmp_path,
        POINT,
        DISC,
        set=PLAIN | {"search.generations": 2, "search.repairs": 0, "model.context": context},
        server=server,
    )
    for prompt in [request["prompt"] for request in server.requests[4:]]:
        assert ("ZeroDivisionError" in prompt and "hint\n```" in prompt and prompt.count("# Another") == 2) == examples
        assert len(prompt) < 3 * context


def test_prompt_that_the_server_finds_too_long_is_sent_again_shorter(tmp_path, server):
    numbers = itertools.count(1)
    refusal = 400, {"error": {"message": "This model's maximum context length is 512 tokens."}}
    server.script = lambda r: (
        refusal if len(r["prompt"]) > 2500 else long_reply((n := next(numbers)) / 20, 0.7 - n / 20)
    )
    run = run_task(tmp_path, POINT, DISC, set=PLAIN | {"search.generations": 2}, server=server)
    assert all(p["valid"] for p in run.programs)
    assert len(server.requests) > run.usage["calls"] == 8


@pytest.mark.parametrize(("plateau", "generations"), [(2, {3, 5}), (0, set())])
def test_plateau_asks_for_new_ideas(tmp_path, server, plateau, generations):
    numbers = itertools.count(1)
    server.script = lambda request: fenced(point(0, -next(numbers) / 100))
    run = run_task(tmp_path, POINT, DISC, set={"search.generations": 5, "search.plateau": plateau}, server=server)
    assert {p["generation"] for p in run.programs if p["operator"] == "explore"} == generations
    assert sum("radically different" in request["prompt"] for request in server.requests) == 2 * len(generations)


@pytest.mark.parametrize(("adapt", "low", "high"), [(True, 0.7, 0.9), (False, 0.5, 0.5)])
def test_operators_are_chosen_by_their_recent_success(tmp_path, adapt, low, high):
    (own := tmp_path / "own.py").write_text(
        "def good(parents, rng, ask): return f'def point(): return {(x := rng.random())}, {(1 - x) * 0.9}'\n"
        "def bad(parents, rng, ask): return f'def point(): return 0, {-rng.random()}'\n"
    )
    settings = {"search.operators": [f"{own}:good", f"{own}:bad"], "search.adapt": adapt, "search.initialise": 0}
    run = run_task(tmp_path, POINT, DISC, set=settings | {"search.offspring": 12, "search.generations": 8})
    assert low <= run.generations[-1]["weights"]["own.py:good"] <= high


def test_diversity_is_reported_against_one_fixed_set(tmp_path):
    evaluator = "def evaluate(c): return {'x': c.point()[0], 'features': [1, abs(c.point()[1])]}"
    run = run_task(tmp_path, POINT, evaluator, {"x": "max", "diversity": "max"}, {"search.generations": 6})
    valid = {p["id"]: p for p in run.programs if p["valid"]}
    heights = {id: abs(eval(p["source"].partition("return")[2])[1]) for id, p in valid.items()}
    for id, y in heights.items():
        fixed = [other for key, other in heights.items() if key != id and valid[key]["generation"] <= 1]
        nearest = sorted(abs(y - other) / (2 + y + other) for other in fixed)[:3]
        assert valid[id]["objectives"]["diversity"] == pytest.approx(sum(nearest) / len(nearest))


def test_plain_text_is_searched_offline(tmp_path):
    evaluator = "def evaluate(c): return {'x': len({'red', 'green'} & set(c.source.split()))}"
    run = run_task(
        tmp_path,
        "paint it red and then green\n",
        evaluator,
        {"x": "max", "size": "min"},
        {"search.generations": 40},
        file="seed.txt",
    )
    assert {"x": 2, "size": 2} in [p["objectives"] for p in run.front]


def test_export_keeps_text_as_text_and_saves_artifacts(tmp_path):
    evaluator = """
        def evaluate(candidate):
            x, y = candidate.point()
            if x > 0.1:
                raise Invalid("=SUM(A1)")
            return {"x": x, "y": y, "artifacts": {"x.txt": str(x)}}
    """
    run = run_task(tmp_path, POINT, evaluator, set={"search.generations": 5})
    names = {path.name for path in coevo.export(run)}
    assert names >= {"front.csv", "generations.csv", *(f"{p['id']}.py" for p in run.front)}
    assert "'=SUM(A1)" in {
        row["reason"] for row in csv.DictReader((run.path / "export/programs.csv").read_text().splitlines())
    }
    assert (run.path / "artifacts/program-seed/x.txt").read_text() == "0.1"


def test_penalty_as_large_as_a_float_goes_is_still_reported(tmp_path):
    evaluator = "def evaluate(c): return {'x': 1.7e308 * (-1) ** len(c.source), 'y': -1.7e308 * (-1) ** len(c.source)}"
    run = run_task(tmp_path, POINT, evaluator, set={"search.generations": 3})
    assert json.loads(cli("show", run.path, "--json").stdout)["status"] == "finished"


def test_new_copies_an_experiment_and_overwrites_nothing(tmp_path):
    assert [path.name for path in coevo.new(tmp_path / "mine", from_="bin-packing")][:2] == [
        "best_fit.py",
        "evaluate.py",
    ]
    with pytest.raises(coevo.BadInput, match="already exists"):
        coevo.new(tmp_path / "mine")


def test_operator_that_gives_up_costs_no_call(tmp_path, server):
    (tmp_path / "mine.py").write_text("import coevo\ndef shy(parents, rng, ask):\n    raise coevo.Invalid('no idea')\n")
    run = run_task(tmp_path, POINT, DISC, set=PLAIN | {"search.operators": [f"{tmp_path}/mine.py:shy"]}, server=server)
    assert ([program["reason"] for program in run.programs[1:]], server.requests) == (["no idea"] * 4, [])
