"""What holds for every method."""

import inspect
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from support import GAME, cli, outcome, versatile

import coevo
from coevo.config.locating import shipped_sweeps
from coevo.methods import METHODS

SMALL_JUDGE = {"search.judge": {"generations": 2, "offspring": 2, "votes": 2}}
CASES = {name: {"search.methods": [name]} for name in METHODS} | {"memetic": {"search.strategy": "memetic"}}
CASES["judge"] |= SMALL_JUDGE
CASES["profile"] |= {"task.objectives": ["x", "y", "cpu_seconds"], "search.generations": 2}
CASES["behaviour"] |= {"task.objectives": ["x", "y", "diversity"]}


def same(first, second):
    return all(first[key] == second[key] for key in ("programs", "front", "game"))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_task_is_resumed_and_replayed_to_the_same_result(name, run, server, tmp_path):
    settings = CASES[name]
    if name in ("ideas", "tactics"):
        run(settings | {"seed": 1})
        settings = settings | {"memory.write": False}
    cut = run(settings | {"budget.calls": 11})
    assert (cut.status, 10 <= cut.usage["calls"] <= 11) == ("stopped", True)
    assert same(outcome(coevo.replay(cut, tmp_path / "half", quiet=True).path), outcome(cut.path))
    resumed = coevo.resume(cut, set={"budget.calls": 999}, quiet=True)
    assert (resumed.status, resumed.usage["calls"]) == ("finished", len(server.requests))
    assert name == "memetic" or any(program["notes"] for program in resumed.programs)
    if name not in ("profile", "tactics"):  # times differ, and the gate's state depends on the budget
        assert outcome(run(settings).path) == outcome(resumed.path)
    (tmp_path / "memory.sqlite").unlink(missing_ok=True)
    [record] = coevo.export(resumed, record=True)
    again = coevo.replay(record, tmp_path / "again", quiet=True)
    assert (again.programs, again.usage, again.learned) == (resumed.programs, resumed.usage, resumed.learned)
    assert not (tmp_path / "memory.sqlite").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", [*CASES, "elitist"])
def test_steady_task_is_resumed_and_replayed_to_the_same_result(name, run, server, tmp_path):
    settings = CASES.get(name, {"search.strategy": name}) | {"search.schedule": "steady", "model.concurrency": 3}
    if name in ("ideas", "tactics"):
        run(CASES[name] | {"seed": 1})
    cut = run(settings | {"budget.calls": 11})
    assert (cut.status, 9 <= cut.usage["calls"] <= 11) == ("stopped", True)
    resumed = coevo.resume(cut, set={"budget.calls": 999}, quiet=True)
    assert (resumed.status, resumed.usage["calls"]) == ("finished", len(server.requests))
    assert name == "memetic" or any(program["notes"] for program in resumed.programs)
    again = coevo.replay(resumed, tmp_path / "again", quiet=True)
    assert (again.programs, again.learned) == (resumed.programs, resumed.learned)


@pytest.mark.slow
def test_run_that_fails_at_any_call_resumes_to_the_unbroken_run(run, server, tmp_path):
    run(CASES["tactics"] | {"seed": 1})
    settings = SMALL_JUDGE | {"search.methods": [name for name in METHODS if name != "profile"], "memory.write": False}
    unbroken = run(settings)
    server.script = lambda request: (401, "no") if len(server.requests) % 13 == 0 else versatile(request)
    with pytest.raises(coevo.RunFailed):
        run(settings | {"model.concurrency": 1})
    for _ in range(9):
        with suppress(coevo.RunFailed):
            coevo.resume(tmp_path / "run-2", workers=1, quiet=True)
    assert outcome(tmp_path / "run-2") == outcome(unbroken.path)
    assert len(server.requests) - len(server.requests) // 13 == unbroken.usage["calls"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "schedule"), [("nsga2", "generations"), ("memetic", "generations"), ("elitist", "steady")]
)
def test_all_work_together_on_both_sides_of_a_game(strategy, schedule, server, tmp_path):
    server.script = versatile
    settings = GAME | SMALL_JUDGE | {"game.rounds": 2, "memory.file": tmp_path / "memory.sqlite"}
    settings |= {"search.methods": list(METHODS), "search.strategy": strategy, "search.generations": 2}
    options = {"model": "m", "base_url": server.url, "quiet": True}
    # The run that fills the memory has no timed objective, which would leave it to chance whether a child improves.
    coevo.run("maze", tmp_path / "first", set=settings | {"search.methods": ["ideas", "tactics"]}, seed=1, **options)
    settings |= {"game.policy.objectives": ["payoff", "cpu_seconds", "diversity"], "output.report": strategy == "nsga2"}
    settings |= {"game.environment.objectives": ["failure", "cpu_seconds", "diversity"]}
    settings |= {"search.schedule": schedule, "model.concurrency": 2}
    server.requests.clear()
    cut = coevo.run("maze", tmp_path / "run", set=settings | {"budget.calls": 30}, **options)
    coevo.replay(cut, tmp_path / "half", quiet=True)
    game = coevo.resume(cut, set={"budget.calls": 999}, quiet=True)
    assert (game.status, game.usage["calls"]) == ("finished", len(server.requests))
    for role in ("policy", "environment"):
        noted = {key for program in game.programs if program["role"] == role for key in program["notes"]}
        assert noted >= {"ideas", "tactics", "judge", "profile", "genome", "distance"}, role
        assert game.learned[role]["primitives"]["library"]
        assert any(p["objectives"].get("diversity") for p in game.programs if p["role"] == role)
    shutil.rmtree(tmp_path / "first")
    assert coevo.replay(game, tmp_path / "again", quiet=True).programs == game.programs


@pytest.mark.parametrize("name", [name for name, kind in METHODS.items() if kind.needs_model])
def test_method_that_would_do_nothing_offline_is_refused(name, run):
    with pytest.raises(coevo.BadInput, match=f"{name} needs a model"):
        run(CASES[name], model=None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search.methods": ["primitive"]}, "did you mean 'primitives'"),
        ({"search.methods": ["profile"]}, "needs time as an objective"),
        ({"search.methods": ["ideas"], "memory.write": False}, "there is no memory at"),
        ({"search.methods": ["primitives"], "search.primitives.seeds": "missing.py"}, "missing.py does not exist"),
    ],
)
def test_bad_setting_is_named_before_any_call(settings, message, run, server):
    with pytest.raises(coevo.BadInput, match=message):
        run(settings)
    assert server.requests == []


def test_setting_of_a_method_that_is_off_gets_a_note():
    plan = coevo.run("starter", dry_run=True, set={"search.judge.votes": 3, "memory.count": 1}, quiet=True)
    assert [note.split()[1] for note in plan["notes"]] == ["[search.judge]", "[memory]"]


def test_dry_run_counts_the_methods_calls_and_leaves_no_memory(tmp_path):
    settings = {"search.methods": ["ideas", "judge", "prose"], "memory.file": tmp_path / "memory.sqlite"}
    plain, plan = (coevo.run("starter", dry_run=True, model="m", set=own, quiet=True) for own in ({}, settings))
    assert plan["estimate"]["calls"] == [2 * 96, plain["estimate"]["calls"][1] + 5 + 90 + 97]
    assert "Write no program yet" in plan["prompts"][0]["prompt"]
    assert list(tmp_path.iterdir()) == []


def test_own_method_advises_every_operator_and_hears_the_results(run, prompts, tmp_path):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    (tmp_path / "mine.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "bare.py").write_text("def bare(parents, rng, ask):\n    return ask('Go.')\n")
    operators = ["mutate", f"{tmp_path}/bare.py:bare"]
    run({"search.methods": [f"{tmp_path}/mine.py:Streak"], "search.operators": operators, "search.repairs": 0})
    assert {prompt[:3] for prompt in prompts("have failed in a row")} == {"Go.", "# T"}


@pytest.mark.parametrize("name", ["behaviour", "judge", "primitives", "prose"])
def test_built_in_method_gets_no_more_than_a_plug_in(name, run, tmp_path):
    """Its own source, as the user's file, gives the same run."""
    kind = METHODS[name]
    (tmp_path / "mine.py").write_text(inspect.getsource(inspect.getmodule(kind)))
    names = [f"{tmp_path}/mine.py:{kind.__name__}"]
    if name == "prose":
        names.insert(0, "behaviour")
    built_in, plugged_in = run(CASES[name]), run(CASES[name] | {"search.methods": names})
    assert any(program["notes"] for program in built_in.programs)
    assert (plugged_in.programs, plugged_in.learned) == (built_in.programs, built_in.learned)


def test_plain_method_may_have_names_that_are_hooks_of_the_base_class(run, prompts, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n"
        "    name, state, plan, finish, operators = 7, {}, 'Go north.', None, 3\n"
        "    def advise(self, parents, rng): return self.plan\n"
        "    def learn(self, child, parent, gain): self.state[child.id] = gain\n"
    )
    assert run({"search.methods": [f"{tmp_path}/mine.py:Mine"]}).status == "finished"
    assert prompts("Go north.")


def test_fault_in_a_hook_is_blamed_on_its_line(run, tmp_path):
    source = "from coevo.protocols import BaseMethod\nclass Mine(BaseMethod):\n    def review(self, results): {}[1]\n"
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(coevo.RunFailed, match=r"mine.py:Mine raised KeyError: 1 \(line 3\)") as failure:
        run({"search.methods": [f"{tmp_path}/mine.py:Mine"]})
    assert "start a new run, with --from" in failure.value.__notes__[0]


@pytest.mark.parametrize("through_the_journal", [True, False])
def test_what_may_differ_replays_only_through_the_journal(through_the_journal, run, tmp_path):
    token = "self.context.journal.once('token', secrets.token_hex)" if through_the_journal else "secrets.token_hex()"
    (tmp_path / "mine.py").write_text(
        "import dataclasses, secrets\n"
        "from coevo.protocols import BaseMethod\n"
        "class Mine(BaseMethod):\n"
        f"    def begin(self, context): self.mark = '# ' + {token}\n"
        "    def plan(self, orders, rng):\n"
        "        return [dataclasses.replace(order, finish=lambda source: source + self.mark) for order in orders]\n"
    )
    original = run({"search.methods": [f"{tmp_path}/mine.py:Mine"], "search.generations": 1})
    if through_the_journal:
        assert coevo.replay(original, tmp_path / "again", quiet=True).programs == original.programs
    else:
        with pytest.raises(coevo.RunFailed, match=r"through `journal\.once`"):
            coevo.replay(original, tmp_path / "again", quiet=True)


SWEEPS_OF_GAMES = {"game-methods", "covolve-population", "leduc-responses", "leduc-payoff-alone", "rrps-payoff-alone"}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(shipped_sweeps().keys() - SWEEPS_OF_GAMES))
def test_shipped_sweep_holds_its_method_against_plain_nsga2_at_equal_budget(name, run, tmp_path, monkeypatch):
    from coevo.analysis.sweeps.definition import define
    from coevo.analysis.sweeps.plan import plan_variants

    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/memory.sqlite").touch()
    definition = define(name, None, {}, {"model.name": "m", "search.offspring": 1})
    plain, *others = plan_variants(definition, workers=1)
    assert definition.seeds == 10
    assert name not in plain.label
    assert name in others[-1].label
    assert {(arm.preview["proposals"], *arm.budget.items()) for arm in others} == {
        (plain.preview["proposals"], *plain.budget.items())
    }
    assert "coevo sweep" in cli("run", name).stderr
