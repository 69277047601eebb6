"""The settings that name files: they are made absolute, and are found again in stored settings, by their types."""

import json
import os
from pathlib import Path

import pytest

from coevo.config import copies
from coevo.config.experiment import load
from coevo.config.layers import nested
from coevo.config.locating import shipped, shipped_records
from coevo.config.plugins import file_of, is_plugin
from coevo.config.revising import revise
from coevo.config.settings import from_storage

# In these values, @ stands where a relative path starts.
SEARCH = {
    "strategy": "@strategy.py:S",
    "operators": {"mutate": 1, "@operator.py:f": 2},
    "methods": ["ideas", "@method.py:M"],
    "prompts": "@prompts",
    "primitives.seeds": "@primitives.py",
    "elitist.ratings": "@ratings.json",
    "elitist.weights": {"seed": 1, "x.py:f": 1},
}
COMMON = {f"search.{key}": value for key, value in SEARCH.items()} | {
    "memory.file": "@memory.sqlite",
    "model.name": "local:@a.gguf",
    "model.ensemble": [{"name": "local:@b.gguf", "operators": ["@operator.py:f"]}],
    "model.extra": {"seed": "x", "strategy": "x.py:f"},
}
SIDE = {"seed": "@seed.py", "files": ["@data"], "archive": "@selector.py:f"}
SIDE |= {f"search.{key}": value for key, value in SEARCH.items()}
EVERY_KEY = {
    "task": COMMON
    | {
        "task.seed": "@seed",
        "task.main": "main.py",
        "task.fixed": ["fixed.py"],
        "task.evaluator": "@trusted/evaluator.py",
        "task.files": ["@data", "@more"],
        "task.baselines": ["@baseline.py"],
        "task.objectives": {"seed": "max"},
        "task.options": {"seed": "x", "solver": "x.py:f"},
    },
    "game": COMMON
    | {f"game.{side}.{key}": value for side in ("hider", "seeker") for key, value in SIDE.items()}
    | {
        "game.domain": "@domain.py:Hide",
        "game.solver": "@solver.py:f",
        "game.held_out": ["named", "@suite/a.py", "@suite/b.py:f"],
        "game.options": {"benchmark": "@trusted/benchmark.py", "main": "main.py", "seed": "x", "fixed": ["f.py"]},
    },
    "learner": {"learner.problem": "@problem.py:P"},
}
DOMAIN = 'class Hide:\n    sides = ("hider", "seeker")\n'


def starting(start, kind):
    return json.loads(json.dumps(EVERY_KEY[kind]).replace("@", start))


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {as_toml(item)}' for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value)


def write(folder, settings):
    folder.mkdir(exist_ok=True)
    (folder / "domain.py").write_text(DOMAIN)
    (folder / "experiment.toml").write_text("".join(f"{key} = {as_toml(value)}\n" for key, value in settings.items()))
    return folder


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def under_keys(settings, keys):
    for key, value in settings.items():
        if key in keys:
            items = value if isinstance(value, list | dict) else [value]
            yield from (item for item in items if isinstance(item, str))
        elif isinstance(value, dict) and key not in ("model", "options", "objectives", "reference", "elitist"):
            yield from under_keys(value, keys)


def assert_found_as_by_key_names(settings):
    """Earlier releases told paths by the names of their keys, at any depth. The types must find the same."""
    inputs = under_keys(settings, ("seed", "seeds", "prompts", "evaluator", "files", "baselines"))
    seams = under_keys(settings, ("domain", "solver", "archive", "strategy", "operators", "methods", "problem"))
    plug_ins = [file_of(name) for name in seams if is_plugin(name)]
    game = settings.get("game", {})
    names = [*game.get("options", {}).values(), *(game.get("held_out") or ())]
    of_game = [file for file in map(file_of, names) if file and file.startswith("/")]
    code = [*under_keys(settings, ("evaluator",)), *plug_ins, *of_game]
    assert copies.plug_ins(settings) == plug_ins
    assert copies.named_paths(settings) == [Path(os.path.normpath(text)) for text in (*inputs, *plug_ins, *of_game)]
    assert copies.homes(settings) == sorted({os.path.normpath(Path(file).parent) for file in code})


@pytest.mark.parametrize("kind", EVERY_KEY)
def test_paths_in_the_file_start_from_its_folder(kind, tmp_path):
    settings = load(write(tmp_path, starting("", kind)), {}).settings.model_dump()
    assert holds(settings, nested(starting(f"{tmp_path}/", kind)))
    assert_found_as_by_key_names(settings)


@pytest.mark.parametrize("kind", EVERY_KEY)
def test_paths_in_overrides_start_from_the_working_folder(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "here", {}))
    settings = load(write(tmp_path / "there", starting("", kind)), starting("", kind)).settings.model_dump()
    assert holds(settings, nested(starting(f"{tmp_path}/here/", kind)))


@pytest.mark.parametrize("kind", EVERY_KEY)
@pytest.mark.parametrize("start", ["/elsewhere/./", "relative/"])
def test_stored_paths_come_back_unchanged(kind, start, tmp_path):
    loaded = load(write(tmp_path, starting("", kind)), {}).settings
    stored = json.loads(loaded.model_dump_json().replace(f"{tmp_path}/", start))
    assert from_storage(stored).model_dump() == stored
    assert revise(from_storage(stored), {}).model_dump() == stored
    assert_found_as_by_key_names(stored)


@pytest.mark.parametrize("name", shipped())
def test_files_of_shipped_experiments_are_found(name):
    assert_found_as_by_key_names(load(name, {}).settings.model_dump())


@pytest.mark.parametrize("name", shipped_records())
def test_files_are_found_in_settings_of_earlier_releases(name):
    assert_found_as_by_key_names(json.loads(shipped_records()[name].read_text())["settings"])


def test_files_are_found_in_settings_that_are_not_valid():
    settings = nested(starting("/", "task") | starting("/", "game") | starting("/", "learner"))
    settings["task"]["files"] = "/not/a/list"
    settings["search"]["operators"] = ["/operator.py:f", 3]
    assert_found_as_by_key_names(settings)


def test_only_files_are_granted(tmp_path):
    for name in ("data", "more", "baseline.py", "seed"):
        (tmp_path / name).touch()
    assert copies.granted(nested(starting(f"{tmp_path}/", "task"))) == [tmp_path / "data", tmp_path / "more"]
