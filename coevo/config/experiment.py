"""From an experiment's file and the overrides to checked settings."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from coevo.config.documents import parse_toml
from coevo.config.domains import defaults_of, sides_of
from coevo.config.files import read_text, suggestion
from coevo.config.layers import ONE_CHOICE, Layer, Part, anchor, merge, nested, table
from coevo.config.peer_settings import Peer, recognise, seed_advice
from coevo.config.plugins import label
from coevo.config.presets import PRESETS
from coevo.config.settings import (
    BUILT_IN,
    MEMORY_FILE,
    PAYOFF_OBJECTIVES,
    USUAL_SIDES,
    AnySettings,
    Game,
    GameSettings,
    Member,
    Memory,
    Prices,
    Search,
    Side,
    TaskSettings,
    kind_names,
    kind_of,
)
from coevo.errors import BadInput

FILE_NAME = "experiment.toml"


@dataclass(frozen=True)
class Experiment:
    name: str
    settings: AnySettings
    notes: list[str]  # on settings that do not apply
    file: Path | None = None  # that the settings came from
    keys: list[str] = field(default_factory=list, repr=False)  # that stand in a peer's config


def shipped() -> dict[str, Path]:
    folder = Path(str(files("coevo.experiments")))
    return {
        path.parent.name: path for path in sorted(folder.glob(f"*/*/{FILE_NAME}"), key=lambda path: path.parent.name)
    }


def shipped_sweeps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("coevo.experiments"))).glob("sweeps/*.toml"))}


def shipped_records() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("coevo.experiments"))).glob("records/*.json"))}


def load(experiment: str | os.PathLike[str], overrides: Mapping[str, Any]) -> Experiment:
    """Lowest first: the method's preset, the file, its [offline] table when there is no model, the overrides."""
    path, peer = locate(os.fspath(experiment), overrides.get("task.seed"))
    folder = path if path.is_dir() else path.parent
    try:
        written = (
            peer.layer_under(nested(overrides)) if peer else parse_toml(read_text(path, "the experiment"), str(path))
        )
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    if "sweep" in written:
        raise BadInput(f"{path} describes a sweep; start it with coevo sweep")
    offline = written.pop("offline", {})
    if not isinstance(offline, dict):
        raise BadInput("offline must be a table of settings, such as [offline.search]")
    written, offline, given = anchor(written, folder), anchor(offline, folder), anchor(nested(overrides), Path())
    settings = _resolve(_override(written, given))
    without_model = _resolve(_override(merge(written, offline), given))  # checked even when it is not used
    settings = without_model if settings.model.offline else settings
    notes = _unused(settings, given) if isinstance(settings, GameSettings) else []
    if peer:
        replaced = ["model"] * settings.model.offline + ["search.proposals"] * ("search.generations" in overrides)
        notes = peer.notes([*overrides, *replaced])
    name = folder.resolve().name if peer or path.name == FILE_NAME else path.stem
    notes += _idle(settings, given)
    if peer:
        return Experiment(name, _with_memory(settings, name), notes, folder / peer.config, peer.keys)
    return Experiment(name, _with_memory(settings, name), notes, path)


def _with_memory(settings: AnySettings, name: str) -> AnySettings:
    """The defaults that depend on where a run begins are fixed, so that it can be resumed from anywhere."""
    if not any(search.remembers for search in _searches(settings)):
        return settings
    memory = settings.memory
    own = {"file": memory.file or str(Path(MEMORY_FILE).absolute()), "task": memory.task or name}
    return settings.model_copy(update={"memory": memory.model_copy(update=own)})


def _searches(settings: AnySettings) -> list[Search]:
    if not isinstance(settings, GameSettings):
        return [settings.search]
    return [settings.game.side(side).search for side in settings.game.turns]


def _idle(settings: AnySettings, given: Layer) -> list[str]:
    """Settings of what is switched off."""
    searches, notes = _searches(settings), []
    switches = {"memetic": "strategy", "elitist": "strategy", "primitives": "methods", "judge": "methods"}
    for name, switch in switches.items():
        changed = any(getattr(search, name) != Search.model_fields[name].default for search in searches)
        if changed and not any(name in (search.strategy, *search.methods) for search in searches):
            notes.append(f"Note: [search.{name}] does not apply, since search.{switch} does not name {name}.")
    if settings.memory != Memory() and not any(search.remembers for search in searches):
        notes.append("Note: [memory] does not apply, since search.methods names neither ideas nor tactics.")
    if all(search.strategy == "memetic" for search in searches):
        replaced = table(given, "search").keys() & {
            "population",
            "operators",
            "initialise",
            "adapt",
            "plateau",
            "similarity",
        }
        notes += [f"Note: search.{key} does not apply to memetic search." for key in sorted(replaced)]
    return notes


def limits(overrides: Mapping[str, Any]) -> Layer:
    """The limits that the overrides name, checked."""
    if others := [key for key in overrides if not key.startswith("limits.")]:
        raise BadInput(f"only limits.seconds and limits.memory_mb can be set here, not {others[0]}")
    return _check(merge({"game": {"domain": "any"}}, nested(overrides))).limits.model_dump(exclude_unset=True)


def revise(settings: AnySettings, overrides: Mapping[str, Any]) -> AnySettings:
    """A run's settings for resuming it. Only what leaves its stored work valid may change."""
    is_task = isinstance(settings, TaskSettings)
    longer, free = (*settings.raisable, *settings.changeable), settings.changeable
    stored = settings.model_dump()
    if is_task and settings.search.proposals and "search.generations" in overrides:
        raise BadInput("this run counts proposals, so raise search.proposals in place of search.generations")
    revised = _check(_override(stored, anchor(nested(overrides), Path())))
    before, after = dict(_leaves(stored)), dict(_leaves(revised.model_dump()))
    for key in before | after:
        if after.get(key) == before.get(key) or key.partition(".")[0] in ("budget", "model", "output"):
            continue
        if key not in longer or (key == "search.proposals" and before[key] is None):
            raise BadInput(
                f"{key} cannot change in a resumed run; only [budget], [model], [output] and {', '.join(longer)} can. "
                "For other changes, start a new run with --from"
            )
        if key not in free and after[key] < before[key]:
            raise BadInput(f"{key} can only be raised in a resumed run, from {before[key]}")
    if revised.model.offline != settings.model.offline:
        raise BadInput("a run cannot change between offline search and a model; start a new one with --from")
    return revised


def _leaves(layer: Layer, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in layer.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif key in ONE_CHOICE:
            yield prefix + key, list(value.items())  # their order counts too
        else:
            yield from _leaves(value, f"{prefix}{key}.")


def locate(name: str, seed: object = None) -> tuple[Path, Peer | None]:
    """A TOML file; or a peer's folder or YAML file, with what it says."""
    path, known = Path(name), shipped()
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME, None
    tomls = [file for file in path.glob("*.toml") if file.name != "pyproject.toml"] if path.is_dir() else []
    is_yaml = path.is_file() and path.suffix in (".yaml", ".yml")
    if (path.is_dir() or is_yaml) and (peer := recognise(path, None if len(tomls) == 1 else seed)):
        return path, peer
    if is_yaml and (advice := seed_advice(path.parent)):
        raise BadInput(f"there is no initial_program.EXT or initial.EXT beside {path}{advice}")
    if path.is_file() or name in known:
        return path if path.is_file() else known[name], None
    if path.is_dir():
        if len(tomls) == 1:
            return tomls[0], None
        raise BadInput(
            f"the folder {path} holds no {FILE_NAME}, nor initial_program.EXT with evaluator.py (OpenEvolve), nor "
            f"initial.EXT with evaluate.py (ShinkaEvolve){seed_advice(path)}"
        )
    if name in shipped_sweeps():
        raise BadInput(f"{name} is a shipped sweep; start it with coevo sweep")
    if name in shipped_records():
        raise BadInput(f"{name} is a shipped record; execute it with coevo replay")
    near = suggestion(path.name, [*known, *(other.name for other in path.parent.glob("*.toml"))])
    raise BadInput(f"{name} is not a file, a folder or a shipped experiment ({', '.join(known)}){near}")


def _unused(settings: GameSettings, given: Layer) -> list[str]:
    """An ablation that changes nothing must not pass in silence."""
    notes = []
    for role in settings.game.turns:
        side = settings.game.side(role)
        for key in table(given, "search"):
            if key in ("strategy", "population") and side.parents != "population":
                notes.append(f"Note: search.{key} does not apply where game.{role}.parents = {side.parents!r}.")
            elif getattr(side.search, key) != getattr(settings.search, key):
                notes.append(f"Note: game.{role}.search.{key} has a value of its own, which wins over search.{key}.")
    return notes


def _override(lower: Layer, given: Layer) -> Layer:
    """An override also clears what would keep it from having any effect."""
    for side in table(lower, "game").keys() - Game.model_fields.keys():
        if shared := {k: v for k, v in table(given, "search").items() if k in table(lower, "game", side, "search")}:
            lower = merge(lower, {"game": {side: {"search": shared}}})
    if "generations" in table(given, "search") and "proposals" in table(lower, "search"):
        lower = merge(lower, {"search": {"proposals": None}})
    before, wanted = table(lower, "task", "objectives"), table(given, "task").get("objectives")
    if isinstance(wanted, str | list):  # a bare name keeps the direction that it has
        words = [
            f"{word}:{before[word]}" if isinstance(word, str) and word in before else word
            for word in (map(str.strip, wanted.split(",")) if isinstance(wanted, str) else wanted)
        ]
        given = merge(given, {"task": {"objectives": words}})
    if wanted is not None and not isinstance(wanted, Part) and "reference" in table(lower, "task"):
        lower = {**lower, "task": {**lower["task"], "reference": {}}}
    if isinstance(members := table(lower, "model").get("ensemble"), list):
        members = [] if "name" in table(given, "model") else members
        kept = [
            {k: v for k, v in m.items() if k not in table(given, "model")} if isinstance(m, dict) else m
            for m in members
        ]
        lower = merge(lower, {"model": {"ensemble": kept}})
    merged: Layer = merge(lower, given)
    return merged


def _resolve(layer: Layer) -> AnySettings:
    known = kind_names()
    kinds = [f"[{kind}]" for kind in known if kind in layer]
    if len(kinds) != 1:
        strays = [suggestion(key, known) for key in layer]
        cause = f"not both {' and '.join(kinds)}" if kinds else f"and this has neither{max(strays, default='')}"
        raise BadInput(f"an experiment has {' or '.join(f'[{kind}]' for kind in known)}, {cause}")
    return _resolve_game(layer) if "game" in layer else _check(layer)


def _resolve_game(layer: Layer) -> AnySettings:
    """Lowest first, a side gets [search], the domain's defaults, the method's preset, and its own table."""
    bare = _check(_without_sides(layer))
    assert isinstance(bare, GameSettings)
    domain, method = bare.game.domain, bare.game.method
    sides, defaults = sides_of(domain), defaults_of(domain)
    if table(layer, "game").get("sides", sides) != sides:
        raise BadInput(f"game.sides is not for setting; those of {label(domain)} are {' and '.join(sides)}")
    if lacking := PRESETS[method].keys() - Game.model_fields.keys() - set(sides):
        raise BadInput(f"game.method: {method} is for a game with the sides {' and '.join(sorted(lacking))}")
    game: Layer = {"sides": sides, **{side: {"search": table(layer, "search")} for side in reversed(sides)}}
    settings = _check(merge({"game": merge(merge(game, defaults), PRESETS[method])}, layer))
    assert isinstance(settings, GameSettings)
    for side in sides:
        _check_side(side, settings.game.side(side), defaults.get(side, {}))
    return settings


def _without_sides(layer: Layer) -> Layer:
    """Which tables under [game] are sides is not known until the domain is."""
    if not isinstance(game := layer["game"], dict):
        return layer
    kept = {key: value for key, value in game.items() if key in Game.model_fields or not isinstance(value, dict)}
    return {**layer, "game": kept}


def _check_side(name: str, side: Side, defaults: Layer) -> None:
    """A side has the objectives and the thresholds that its domain's defaults name."""
    offered = [*defaults.get("objectives", PAYOFF_OBJECTIVES), *BUILT_IN]
    for objective in side.objectives:
        if objective not in offered:
            choices = ", ".join(dict.fromkeys(offered))
            raise BadInput(
                f"game.{name}.objectives: {objective!r} is not one of {choices}{suggestion(objective, offered)}"
            )
    for threshold in ("min_failure", "min_novelty"):
        if getattr(side, threshold) is not None and threshold not in defaults:
            raise BadInput(f"unknown setting game.{name}.{threshold}; that side has no such objective")


def _check(layer: Layer) -> AnySettings:
    sides = table(layer, "game").get("sides", USUAL_SIDES)
    sides = [side for side in sides if isinstance(side, str)] if isinstance(sides, list) else USUAL_SIDES
    for key in table(layer, "game"):
        if key not in Game.model_fields and key not in sides:
            raise _unknown(["game", key], layer, sides)
    try:
        return kind_of(layer).model_validate(layer)
    except ValidationError as errors:
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
    place = [str(part) for part in error["loc"]]
    key = ".".join(place)
    if error["type"] == "extra_forbidden":
        raise _unknown(place, layer, sides)
    if error["type"] == "missing":
        raise BadInput(f"{key} is missing" + (', such as domain = "maze"' if key == "game.domain" else ""))
    if error["type"] == "value_error":
        raise BadInput(f"{key}: {error['ctx']['error']}".removeprefix(": "))
    expected = (
        "input should be a table" if error["type"] == "model_type" else error["msg"][0].lower() + error["msg"][1:]
    )
    raise BadInput(f"{key} = {error['input']!r}: {expected}")


def _unknown(place: list[str], layer: Layer, sides: Sequence[str]) -> BadInput:
    """The error for a setting that does not exist, with the likeliest that was meant."""
    *tables, name = place
    parent = ".".join(tables)
    known = _keys(kind_of(layer))
    if "game" in layer:
        known += [f"game.{side}" for side in sides]
        known += [f"game.{side}.{key}" for side in sides for key in _keys(Side)]
    for word, kind in (("prices", Prices), ("ensemble", Member)):  # these tables are optional, or in a list
        if word in tables:
            known += [f"{parent}.{key}" for key in kind.model_fields]
    beside = [key.rpartition(".")[2] for key in known if key.rpartition(".")[0] == parent]
    elsewhere = [key for key in known if key.rpartition(".")[2] == name]
    hint = suggestion(name, beside)
    if not hint:
        hint = f"; did you mean {min(elsewhere, key=len)!r}?" if elsewhere else f"; known there: {', '.join(beside)}"
    return BadInput(f"unknown setting {'.'.join(place)}{hint}")


def _keys(table: type[BaseModel]) -> list[str]:
    keys = []
    for name, setting in table.model_fields.items():
        keys.append(name)
        if isinstance(setting.annotation, type) and issubclass(setting.annotation, BaseModel):
            keys += [f"{name}.{key}" for key in _keys(setting.annotation)]
    return keys
