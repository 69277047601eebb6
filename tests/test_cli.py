import json
import subprocess
import sys
from importlib.metadata import version

import pytest
from support import ROOM, SMALL_FLAGS, WALKER, cli, drawn, fresh_cli


def strict_json(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_run_reports_on_the_right_streams_and_never_overwrites(tmp_path):
    first, second = (fresh_cli("run", "maze", *SMALL_FLAGS, cwd=tmp_path) for _ in range(2))
    assert "4 proposals by offline search (no LLM)" in first.stderr
    assert "Round 1/1" in first.stderr
    assert "Game value" in first.stdout
    assert "Round" not in first.stdout
    assert (first.returncode, second.returncode) == (0, 0)
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["maze-0", "maze-0-2"]


def test_json_has_the_documented_keys(small_run, tmp_path):
    shown = strict_json(cli("show", small_run.path, "--json"))
    assert (shown["status"], shown["usage"]["calls"], shown["usage"]["tokens"]) == ("finished", 0, 0)
    assert {"id", "role", "parents", "operator", "valid", "reason", "objectives", "source"} <= shown["programs"][
        0
    ].keys()
    assert set(shown["front"]) <= {program["id"] for program in shown["programs"] if program["valid"]}
    (table := tmp_path / "payoff.csv").write_text("\n".join(",".join(map(str, row)) for row in shown["game"]["payoff"]))
    solution = strict_json(cli("solve", table, "--json"))
    assert all(solution[key] == shown["game"][key] for key in ("value", "gap", "environment_weights"))
    assert solution["policy_weights"] @ small_run.payoff == pytest.approx(
        shown["game"]["policy_weights"] @ small_run.payoff
    )
    results = strict_json(cli("evaluate", small_run.path, "--on", "MiniGrid-Empty-5x5-v0", "--episodes", 2, "--json"))[
        "results"
    ]
    assert {"policy", "environment", "episodes", "success", "low", "high", "steps"} <= results[0].keys()


@pytest.mark.slow
def test_other_commands_print_their_results(small_run, tmp_path):
    assert "95% Wilson" in fresh_cli("show", small_run.path).stdout
    assert (
        fresh_cli("export", small_run.path, "--program", "policy-seed").stdout
        == small_run.program("policy-seed")["source"]
    )
    drawn = fresh_cli("plot", small_run.path, "--out", tmp_path, "--format", "svg,svg").stdout.splitlines()
    assert sorted(drawn) == sorted(map(str, tmp_path.iterdir()))
    assert {line.rpartition(".")[2] for line in drawn} == {"svg", "csv"}
    assert (
        fresh_cli("report", small_run.path, "--out", tmp_path / "r.html", "--animate", 0).stdout
        == f"{tmp_path}/r.html\n"
    )
    assert (
        "Animation: "
        in fresh_cli("evaluate", small_run.path, "--on", "environment-seed", "--episodes", 1, "--gif").stdout
    )
    assert (small_run.path / "gifs/environment-seed.gif").exists()
    assert "experiment  maze" in fresh_cli("list").stdout
    doctor = fresh_cli("doctor", "maze")
    assert (doctor.returncode, "the seeds pass" in doctor.stdout) == (0, True)


def test_programs_text_cannot_drive_the_terminal(tmp_path):
    (policy := tmp_path / "p.py").write_text("def act(obs):\n    raise ValueError('\\x1b[2J[bold]\\ud800')\n")
    result = cli("evaluate", policy, "--on", "MiniGrid-Empty-5x5-v0", "--episodes", 1)
    assert "ValueError: \\x1b[2J[bold]" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run mase", "did you mean 'maze'"),
        ("run broken.toml", "not valid TOML"),
        ("run empty.toml", "[task] or [game]"),
        ("run maze --out .", "is not an empty folder"),
        ("run maze --out policy.py/run", "cannot write a run to policy.py/run"),
        ("run maze --set game.rounds", "KEY=VALUE"),
        ("run maze --set game.domain=mace", "did you mean 'maze'"),
        ("run maze --set game.solver=nash", "game.solver"),
        ("run maze --set game.environment.seed=walled.py", "unsolvable"),
        ("run maze --set game.policy.seed=room.py", "no function `act`"),
        ("run maze --generations 3", "Settings go in --set"),
        ("run cartpole --set game.options.environment=room.py:Mine", "no subclass of gymnasium.Env"),
        ("run maze --set game.held_out=aimless.py", "game.held_out: "),
        ("run maze --seed x", "--seed"),
        ("run maze --workers 0", "workers"),
        ("run maze --model gpt", "OPENAI_API_KEY"),
        ("run maze --model gpt --base-url nowhere", "base URL"),
        ("run maze --model local:absent.gguf", "absent.gguf does not exist"),
        ("run maze --base-url unused", "needs --model"),
        ("evaluate policy.py --set game.rounds=1", "only limits"),
        pytest.param("show " + "x" * 300, "too long", id="long name"),
        ("rnu maze", "rnu"),
        ("show .", "not a run"),
        ("plot absent", "does not exist"),
        ("report .", "not a run"),
        ("compare absent", "does not exist"),
        ("compare . --reference size", "OBJECTIVE=VALUE"),
        ("sweep maze", "--seeds"),
        ("sweep maze --seeds 0", "seeds must be 1 or more"),
        ("sweep maze --seeds 2 --vary game.rounds", "KEY=A,B"),
        ("sweep maze --seeds 2 --vary game.round=1,2", "did you mean 'rounds'"),
        ("sweep maze --seeds 2 --vary game.rounds=1,x", "with game.rounds=x"),
        ("sweep maze --seeds 2 --vary game.rounds=1,1", "the same settings"),
        ("sweep maze --seeds 2 --vary seed=1,2", "what --seeds counts"),
        ("sweep maze --seeds 3 --set budget.calls=2", "too little for 3 runs"),
        ("sweep maze --seeds 2 --out .", "not a sweep or an empty folder"),
        ("evaluate policy.py --on MiniGrid-Empty-5x5-v0 --gif room.py/a.gif", "cannot write"),
        ("solve absent.csv", "absent.csv does not exist"),
        ("evaluate polcy.py", "did you mean 'policy.py'"),
        ("evaluate room.py", "no function `act`"),
        ("evaluate policy.py --episodes 0", "episodes"),
        ("evaluate policy.py --on MiniGrid-DorKey-5x5-v0", "did you mean 'MiniGrid-DoorKey-5x5-v0'"),
        ("evaluate policy.py --on MiniGrid-Fetch-5x5-N2-v0", "Fetch-5x5-N2-v0 has rules of its own"),
        ("evaluate policy.py --on aimless.py --seed 4", "seed 4: the level has neither a goal"),
        ("doctor broken.toml", "not valid TOML"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(tmp_path, arguments, message):
    files = {"policy.py": WALKER, "room.py": ROOM, "walled.py": drawn(">#G"), "broken.toml": "[game", "empty.toml": ""}
    files["aimless.py"] = drawn(">#.")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = cli(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    assert message in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(files)


def test_package_has_its_version_and_its_analysis_without_a_further_import():
    code = "import coevo; print(coevo.__version__, coevo.analysis.front.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [version("coevo"), "front"]


def test_start_up_imports_nothing_heavy():
    heavy = ("numpy", "pydantic", "pymoo", "openai")
    code = f"import sys, coevo.commands.cli; print([m for m in {heavy} if m in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
