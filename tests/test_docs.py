import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from coevo.environments.gymnasium._options import Options
from coevo.experiments.replay.experiment import LearnerSettings
from coevo.experiments.replay.settings import Buffer
from support import BARE, SMALL, SMALL_FLAGS, cli, fresh_cli, run_task

import coevo
from coevo.commands.cli import commands
from coevo.config.experiment import load
from coevo.config.schema import dotted_keys
from coevo.config.settings import GameSettings, TaskSettings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BARE_FLAGS = ["--set=output.figures=false", "--set=output.report=false"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_every_setting_is_documented():
    page, keys = (ROOT / "docs/experiments.md").read_text(), dotted_keys(GameSettings) + dotted_keys(TaskSettings)
    leaves = [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]
    assert [key for key in leaves if f"`{re.sub(r'^game[.](policy|environment)[.]', '', key)}`" not in page] == []


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall("(?m)^#+ (.*)", page)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        assert not anchor or anchor in anchors(target.read_text()), f"{file}#{anchor}"


def test_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_the_flags_and_settings_that_the_page_gives_them(page):
    known = {key for kind in (GameSettings, TaskSettings, LearnerSettings) for key in dotted_keys(kind)}
    for name, rest in re.findall(r"(?m)(?:^|`|\.\.\. )coevo ([a-z]+)([^`#\n]*)", page.read_text()):
        if name in commands.commands:
            flags = {flag for parameter in commands.commands[name].params for flag in parameter.opts}
            assert set(re.findall(r"--[a-z-]+", rest)) <= flags, f"coevo {name}{rest}"
            for key in re.findall(r"--(?:set|vary) '?([a-z_.]+)=", rest):
                assert key in known or key.rpartition(".")[0].endswith(("options", "objectives", "prices")), key


@pytest.mark.slow
def test_readmes_next_steps_run(tmp_path, server):
    short = {"run": ["--set=search.generations=1", "--set=search.offspring=2", *BARE_FLAGS]}
    short["sweep"] = [*short["run"], "--seeds=2"]
    for line in filter(None, re.sub("#.*", "", blocks("../README.md", "sh")[1]).splitlines()):
        words = shlex.split(line.partition("coevo ")[2].replace("URL", server.url))
        flags = SMALL_FLAGS if words[:2] in (["run", "maze"], ["run", "my-game"]) else short.get(words[0], ())
        result = cli(*words, *flags, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert server.requests
    for path in ("tables/comparison.tex", "runs/sizes/figures/front.pdf", "runs/my-game-0/run.sqlite"):
        assert (tmp_path / path).stat().st_size


def test_experiment_example_loads(tmp_path):
    (path := tmp_path / "example.toml").write_text(blocks("experiments.md", "toml")[0])
    game = load(path, {}).settings.game
    assert (game.policy.search.generations, game.environment.search.generations) == (20, 1)


@pytest.mark.slow
def test_python_example_runs(tmp_path):
    (script := tmp_path / "example.py").write_text(
        "".join(blocks("commands.md", "python")) + "print(rows[-1]['policy'])"
    )
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.endswith("mine\n"), result.stderr


def test_maze_examples_play_together(tmp_path):
    for name, source in zip(("policy.py", "doors.py"), blocks("maze.md", "python"), strict=True):
        (tmp_path / name).write_text(source)
    assert coevo.evaluate(tmp_path / "policy.py", on=tmp_path / "doors.py", episodes=10)[0]["success"] == 1


def test_window_example_solves_the_layout_of_the_docs(tmp_path):
    (tmp_path / "policy.py").write_text(blocks("maze-partial.md", "python")[0])
    (tmp_path / "layout.txt").write_text(blocks("maze.md", "text")[0])
    row, _ = coevo.evaluate(tmp_path / "policy.py", domain="maze-partial", on=tmp_path / "layout.txt", episodes=1)
    assert row["success"] == 1


def test_packing_examples_play_together(tmp_path):
    for name, source in zip(("policy.py", "sizes.py"), blocks("packing.md", "python"), strict=True):
        (tmp_path / name).write_text(source)
    row, *_ = coevo.evaluate(tmp_path / "policy.py", domain="packing", on=tmp_path / "sizes.py", episodes=2)
    assert (row["faults"], row["steps"]) == (0, 1000)


def test_plug_in_example_runs(tmp_path):
    (tmp_path / "experiment.toml").write_text(blocks("extending.md", "toml")[0])
    (tmp_path / "mine.py").write_text(blocks("extending.md", "python")[0])
    run = coevo.run(tmp_path, tmp_path / "run", set=SMALL | {"search.offspring": 12}, quiet=True)
    assert "mine.py:mirror" in {program["operator"] for program in run.programs}
    assert all(run.game["environment_weights"])


@pytest.mark.slow
def test_first_task_goes_from_new_to_a_plotted_front(tmp_path):
    first, *rest = "".join(blocks("first-task.md", "sh")).splitlines()
    assert fresh_cli(*shlex.split(first)[1:], cwd=tmp_path).returncode == 0
    texts = blocks("first-task.md", "python") + blocks("first-task.md", "toml")
    for name, text in zip(("seed.py", "evaluate.py", "experiment.toml"), texts, strict=True):
        assert (tmp_path / "coins" / name).exists()
        (tmp_path / "coins" / name).write_text(text)
    for line in rest:
        result = fresh_cli(*shlex.split(line)[1:], cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert len({program["objectives"]["kinds"] for program in coevo.open(tmp_path / "runs/coins").front}) >= 4
    for path in ("runs/coins/figures/front.png", "figures/more/front.png", "best/front.csv"):
        assert (tmp_path / path).stat().st_size


@pytest.mark.slow
def test_first_game_goes_from_new_to_an_exported_mixture(tmp_path):
    short = ["--set=search.generations=2", "--set=game.held_out_episodes=1", *BARE_FLAGS]
    for line in "".join(blocks("first-game.md", "sh")).splitlines():
        words = shlex.split(line)[1:]
        result = cli(*words, *(short if words[0] == "run" else ()), cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert coevo.open(tmp_path / "runs/mazes").game["round"] == 5
    assert "def act(" in (tmp_path / "meta_policy.py").read_text()


@pytest.mark.slow
def test_first_method_changes_the_search_and_is_compared(tmp_path):
    (tmp_path / "restless.py").write_text(blocks("first-method.md", "python")[0])
    short = ["--set=search.generations=4", "--set=search.schedule=generations", "--set=task.retests=0", *BARE_FLAGS]
    for line in "".join(blocks("first-method.md", "sh")).splitlines():
        words = shlex.split(line.replace("--seeds 5", "--seeds 2"))[1:]
        result = cli(*words, *(short if words[0] in ("run", "sweep") else ()), cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    run = coevo.open(tmp_path / "runs/restless")
    assert "leap" in {program["operator"] for program in run.programs}
    assert all(-1 <= program["notes"]["gain"] <= 1 for program in run.programs[1:])
    assert min(run.learned["program"]["restless"].values()) >= 3


def test_selector_example_archives_the_front(tmp_path):
    (tmp_path / "experiment.toml").write_text(blocks("extending.md", "toml")[1])
    (tmp_path / "mine.py").write_text(blocks("extending.md", "python")[2])
    run = coevo.run(tmp_path, tmp_path / "run", set=SMALL | {"search.offspring": 24}, quiet=True)
    front = [program["id"] for program in run.front if program["role"] == "policy" and program["generation"]]
    assert 0 < len(front) <= 3
    assert sorted(run.game["policies"][1:]) == sorted(front)


def test_blotto_example_comes_to_a_mixture_that_beats_any_single_program(tmp_path):
    (tmp_path / "experiment.toml").write_text(blocks("domains.md", "toml")[1])
    (tmp_path / "blotto.py").write_text(blocks("domains.md", "python")[1])
    run = coevo.run(tmp_path, tmp_path / "run", set=BARE | {"game.rounds": 3}, quiet=True)
    assert (run.status, run.sides, run.payoff[0, 0]) == ("finished", ("attacker", "defender"), 3)
    assert any(max(map(min, game["payoff"])) < game["value"] - 0.1 for game in run.history)


@pytest.mark.slow
def test_documented_plug_ins_meet_the_protocols_under_strict_mypy(tmp_path):
    sources = [
        blocks("first-method.md", "python")[0]
        + "\ndef method(setup: MethodSetup) -> Method:\n    return Restless(setup)",
        blocks("extending.md", "python")[2] + "\nselector: Selector = whole_front",
        blocks("domains.md", "python")[1] + "\ndef domain(spec: DomainSpec) -> Domain:\n    return Blotto(spec)",
    ]
    for number, source in enumerate(sources):
        imports = "from coevo.protocols import Domain, Method, Selector"
        (tmp_path / f"mine_{number}.py").write_text(f"{imports}\n{source}\n")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *tmp_path.glob("*.py")]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_duel_example_ends_in_a_mixture(tmp_path):
    for name, source in zip(("game.py", "seed.py"), blocks("duel.md", "python"), strict=True):
        (tmp_path / name).write_text(source)
    (tmp_path / "experiment.toml").write_text(blocks("duel.md", "toml")[0])
    run = coevo.run(tmp_path, tmp_path / "run", set=BARE | {"game.rounds": 2}, quiet=True)
    assert sum(map(bool, run.game["policy_weights"])) > 1


@pytest.mark.slow
def test_openspiel_examples_run(tmp_path):
    for line in blocks("openspiel.md", "sh")[0].splitlines():
        short = ["--set=game.rounds=2", *BARE_FLAGS] if " run " in line else []
        assert cli(*shlex.split(line)[1:], *short, cwd=tmp_path).returncode == 0
    script = [sys.executable, "-c", blocks("openspiel.md", "python")[0]]
    printed = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert float(printed.split()[0]) == pytest.approx(coevo.open(tmp_path / "runs/kuhn").summary[0]["exploitability"])
    (tmp_path / "experiment.toml").write_text(blocks("openspiel.md", "toml")[0])
    assert "exploitability" in coevo.run(tmp_path, tmp_path / "run", set=SMALL, quiet=True).game


def test_evaluator_of_a_c_program_runs(tmp_path):
    seed = '#include <stdio.h>\nint main(void) { int a, b; scanf("%d %d", &a, &b); printf("%d", a * b); }\n'
    run = run_task(tmp_path, seed, blocks("tasks.md", "python")[0], {"error": "min"}, file="seed.c")
    assert run.program("program-seed")["objectives"] == {"error": 5}


@pytest.mark.slow
def test_run_is_resumed_replayed_and_previewed_as_documented(tmp_path):
    for line in "".join(blocks("runs.md", "sh")).splitlines():
        result = cli(*shlex.split(line)[1:], cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert len(coevo.open(tmp_path / "runs/again").programs) == 49
    (path := tmp_path / "example.toml").write_text('game.domain = "maze"\n' + blocks("runs.md", "toml")[0])
    assert load(path, {"model.name": "m"}).settings.budget.usd == 5


def test_ensemble_example_loads(tmp_path):
    (path := tmp_path / "example.toml").write_text('game.domain = "maze"\n' + blocks("models.md", "toml")[0])
    assert load(path, {}).settings.model.label() == "small + medium + large"


@pytest.mark.parametrize("domain", ["navigation", "driving"])
def test_domains_examples_play_together(tmp_path, domain):
    for name, source in zip(("policy.py", "levels.py"), blocks(f"{domain}.md", "python"), strict=True):
        (tmp_path / name).write_text(source)
    [row] = coevo.evaluate(tmp_path / "policy.py", domain=domain, on=tmp_path / "levels.py", episodes=10, workers=1)
    assert row["success"] == 1


def test_gymnasium_examples_run(tmp_path):
    coevo.new(tmp_path, from_="cartpole")
    (tmp_path / "experiment.toml").write_text("".join(blocks("gymnasium.md", "toml")[:2]))
    (tmp_path / "score.py").write_text(blocks("gymnasium.md", "python")[0])
    run = coevo.run(tmp_path, tmp_path / "run", set=SMALL, quiet=True)
    assert run.program("environment-seed")["source"].startswith("def build(rng)")
    page = (ROOT / "docs/gymnasium.md").read_text()
    assert [name for name in Options.model_fields if f"| `{name}`" not in page] == []


@pytest.mark.slow
def test_sweep_comparison_and_own_figure_go_as_documented(tmp_path):
    for line in blocks("comparing.md", "sh")[0].splitlines():
        result = cli(*shlex.split(line)[1:], *BARE_FLAGS * ("sweep" in line), cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    subprocess.run([sys.executable, "-c", blocks("figures.md", "python")[0]], cwd=tmp_path, check=True)
    for path in ("tables/comparison.tex", "runs/sizes/figures/front.pdf", "search.pdf"):
        assert (tmp_path / path).stat().st_size


@pytest.mark.slow
def test_skill_is_evolved_promoted_packed_and_restored_as_documented(tmp_path):
    for line in blocks("skills.md", "sh")[0].splitlines():
        words = shlex.split(line, comments=True)[1:]
        steady = ["--set=task.objectives=accuracy,size", "--set=task.retests=2", *BARE_FLAGS] * (words[0] == "run")
        result = cli(*words, *steady, cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr
    assert len(list(tmp_path.glob("runs/skill/export/*.tar"))) == 1


@pytest.mark.slow
def test_replay_buffer_example_evolves_and_the_learners_settings_are_documented(capsys):
    exec(blocks("learner.md", "python")[0], {})
    assert float(capsys.readouterr().out) > 8
    page = (ROOT / "docs/learner.md").read_text()
    keys = [key for key in dotted_keys(LearnerSettings) if re.fullmatch(r"learner[.](?!buffer[.]|ppo$).*", key)]
    assert [key for key in (*keys, *Buffer.model_fields) if f"`{key}`" not in page] == []
