import json

import pytest
import yaml
from support import DISC, POINT, cli, write_task

import coevo
from coevo.config.documents import MAX_DEPTH, check_nesting

DEPTHS = [60, 400, 5000]  # past the limit; too deep for later steps; too deep to parse


def array(depth):
    return "[" * depth + "]" * depth


def assert_refused(done, cause="nested too deeply"):
    assert done.returncode == 2
    assert cause in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task", POINT, DISC)


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("form", ["array", "inline table", "dotted key", "heading"])
def test_deep_experiment_file_is_refused(task, form, depth):
    line = {
        "array": f"x = {array(depth)}",
        "inline table": "x = " + "{a = " * depth + "1" + "}" * depth,
        "dotted key": "a." * depth + "x = 1",
        "heading": "[task.options." + "a." * depth + "x]",
    }[form]
    with (task / "experiment.toml").open("a") as file:
        file.write(f"[task.options]\n{line}\n")
    assert_refused(cli("run", task, "--dry-run"))


@pytest.mark.parametrize("depth", DEPTHS)
def test_deep_flag_is_refused(task, depth):
    assert_refused(cli("run", task, "--dry-run", f"--set=task.options.x={array(depth)}"))
    assert_refused(cli("run", task, "--dry-run", f"--set=task.options{'.a' * depth}=1"))
    assert_refused(cli("sweep", task, "--seeds=1", f"--vary=task.options.x=1,{array(depth)}", cwd=task.parent))


@pytest.mark.parametrize("depth", [*DEPTHS, 1500])
@pytest.mark.parametrize("part", ["set", "vary"])
def test_deep_sweep_file_is_refused(task, part, depth):
    file = task.parent / "deep.toml"
    for line in (f"task.options.x = {array(depth)}", f"task.options{'.a' * depth} = [1]"):
        file.write_text(f'[sweep]\nexperiment = "task"\nseeds = 1\n[sweep.{part}]\n{line}\n')
        assert_refused(cli("sweep", file, cwd=task.parent))


@pytest.mark.parametrize("number", ["9" * 5000, "0x" + "f" * 5000], ids=["decimal", "hexadecimal"])
def test_huge_integer_is_refused(task, number):
    assert_refused(cli("run", task, "--dry-run", f"--set=search.population={number}"), "too many digits")


def test_setting_that_holds_itself_is_refused(task):
    loop = []
    loop.append(loop)
    with pytest.raises(coevo.BadInput, match="nested too deeply"):
        coevo.run(task, dry_run=True, set={"task.options.x": loop})
    with pytest.raises(coevo.BadInput, match="nested too deeply"):
        coevo.sweep(task, task.parent / "out", seeds=1, vary={"task.options.x": [loop]})


def test_deepest_settings_run_and_replay(tmp_path):
    task = write_task(tmp_path / "task", POINT, DISC.replace("(candidate)", "(candidate, options)"))
    deepest = json.loads(array(MAX_DEPTH - 3))
    run = coevo.run(task, tmp_path / "run", set={"task.options.x": deepest}, workers=1, quiet=True)
    assert run.settings["task"]["options"]["x"] == deepest
    assert cli("export", run.path, "--record", "--out", tmp_path / "record.json").returncode == 0
    assert cli("replay", tmp_path / "record.json", cwd=tmp_path).returncode == 0


def test_yaml_aliases_cannot_make_a_cycle_or_a_bomb():
    with pytest.raises(coevo.BadInput, match="the config is nested too deeply"):
        check_nesting(yaml.safe_load("&a [*a, *a]"), "the config")
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(coevo.BadInput, match="more than the limit of 1,000 values"):
        check_nesting(yaml.safe_load("\n".join(["a0: &a0 [1]", *levels])), "the config", most_values=1000)
