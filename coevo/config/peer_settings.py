"""An OpenEvolve or ShinkaEvolve folder, read as an experiment."""

import ast
import contextlib
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from coevo.config.documents import check_nesting
from coevo.config.files import read_text
from coevo.config.layers import Layer, nested, table
from coevo.errors import BadInput

_MODEL_KEYS = {"api_base": "base_url", "temperature": "temperature", "max_tokens": "max_tokens"}
_OPENEVOLVE = {
    "max_iterations": "search.proposals",
    "random_seed": "seed",
    "prompt.system_message": "task.description",
    "prompt.num_top_programs": "search.examples",
    "evaluator.timeout": "limits.seconds",
    "evaluator.cascade_thresholds": "task.cascade",
    "database.feature_dimensions": "task.feature_dimensions",
    "llm.timeout": "model.timeout",
    "llm.retries": "model.retries",
    "llm.top_p": "model.extra.top_p",
    "llm.reasoning_effort": "model.extra.reasoning_effort",
    **{f"llm.{theirs}": f"model.{ours}" for theirs, ours in _MODEL_KEYS.items()},
}
_SHINKA = {
    "task_sys_msg": "task.description",
    "num_generations": "search.proposals",
    "max_api_costs": "budget.usd",
    "time": "limits.seconds",
}
# Those that serve OpenAI's protocol, given an `api_base`.
_COMPATIBLE = ("azure", "deepseek", "gemini", "llama.cpp", "mistral", "ollama", "openrouter", "vllm", "xai")
# Their evaluators run inside the limits too, and neither peer limits memory.
_DEFAULTS = {"task.objectives": {"combined_score": "max"}, "limits.seconds": 300, "limits.memory_mb": 4096}


@dataclass(frozen=True)
class Peer:
    name: str
    config: str  # the file that the settings come from
    layer: Layer
    used: Mapping[str, str]  # their key -> ours
    ignored: list[str]
    keys: list[str] = field(default_factory=list, repr=False)  # that stand in the config as they are
    provider: str = ""  # one of its models' that we cannot call

    def layer_under(self, given: Layer) -> Layer:
        """Its settings. Raises BadInput at those that cannot be obeyed together with the overrides."""
        model = table(given, "model")
        if self.provider and "name" not in model:
            raise BadInput(
                f"llm.provider in {self.config} is {self.provider!r}, and coevo calls only OpenAI-compatible servers; "
                "choose one with --model NAME and --base-url URL"
            )
        if "budget" not in self.layer or "prices" in model or "ensemble" in model:
            return self.layer
        if str(model.get("name", "offline")).partition(":")[0] not in ("offline", "manual", "local"):
            raise BadInput(
                f"max_api_costs in {self.config} needs the prices of {model['name']}, in dollars for a million tokens: "
                "add, say, --set model.prices.input=1 --set model.prices.output=5"
            )
        return {key: value for key, value in self.layer.items() if key != "budget"}  # these cost nothing

    def notes(self, overridden: list[str]) -> list[str]:
        """`overridden` are our keys, or tables, that the command line sets."""
        beaten = [
            theirs
            for theirs, ours in self.used.items()
            if f"{ours}.".startswith(tuple(f"{key}." for key in overridden))
        ]
        described = "description" in self.layer["task"] or {"task.description", "model"} & set(overridden)
        groups = {
            "Used": [key for key in self.used if key not in beaten],
            "Overridden": beaten,
            "Ignored": self.ignored,
        }
        return [
            f"This is a task of {self.name}'s, with settings from {self.config or 'no file'}.",
            *(f"{title}: {', '.join(keys)}" for title, keys in groups.items() if keys),
            *([] if described else ["No description was found, so a model sees only the code; set task.description."]),
        ]


def recognise(path: Path, seed: object = None) -> Peer | None:
    """`path` is a folder, or one of several YAML files in it. `seed` is the user's choice of one, if any."""
    folder, config = (path, None) if path.is_dir() else (path.parent, path)
    for evaluator, stem, read in (
        ("evaluator.py", "initial_program", _openevolve),
        ("evaluate.py", "initial", _shinka),
    ):
        if (folder / evaluator).is_file() and (own := _seed(folder, stem) or seed):
            return read(folder, str(own), config)
    return None


def seed_advice(folder: Path) -> str:
    """The end of a message, for a folder that has a peer's evaluator and no seed under the usual name."""
    if not any((folder / name).is_file() for name in ("evaluator.py", "evaluate.py")):
        return ""
    likely = [path for pattern in ("init*", "seed*", "program*") for path in sorted(folder.glob(pattern))]
    files = [file for path in likely for file in ([path] if path.is_file() else sorted(path.rglob("*.*")))]
    guess = min(files, key=lambda file: (file.stem != "main", file.stem == "__init__"), default=folder / "FILE")
    return f". If the file to evolve has another name, or is in a folder, add --set task.seed={shlex.quote(str(guess))}"


def _seed(folder: Path, stem: str) -> str | None:
    found = sorted(
        path.name
        for path in folder.glob(f"{stem}.*")
        if path.is_file() and re.fullmatch(r"\.(?!bak|orig|pyc|o$)\w+", path.name[len(stem) :])
    )
    return min(found, key=lambda name: not name.endswith(".py"), default=None)


def _openevolve(folder: Path, seed: str, config: Path | None) -> Peer:
    config = config or min(
        folder.glob("config*.y*ml"), key=lambda path: (path.stem != "config", path.name), default=None
    )
    theirs = dict(_leaves(_yaml(config))) if config else {}
    ours = {**_DEFAULTS, "task.format": "openevolve", "task.seed": seed, "task.evaluator": "evaluator.py"}
    ours |= {"task.cascade": [0.5, 0.75, 0.9], "task.feature_dimensions": ["complexity", "diversity"]}
    used = {key: _OPENEVOLVE[key] for key in theirs if key in _OPENEVOLVE}
    ours |= {own: theirs[key] for key, own in used.items()}
    if "evaluator.cascade_evaluation" in theirs:
        used["evaluator.cascade_evaluation"] = "task.cascade"
        ours["task.cascade"] = ours["task.cascade"] if theirs["evaluator.cascade_evaluation"] else []
    if (folder / (name := f"initial_program{theirs.get('file_suffix')}")).is_file():
        used["file_suffix"], ours["task.seed"] = "task.seed", name
    with contextlib.suppress(KeyError, OSError):  # the message may be the name of a template
        if (
            template := folder
            / str(theirs["prompt.template_dir"])
            / f"{ours.get('task.description', 'system_message')}.txt"
        ).is_file():
            used["prompt.template_dir"], ours["task.description"] = (
                "task.description",
                read_text(template, "the template"),
            )
    if variable := _variable(theirs.get("llm.api_key")):
        used["llm.api_key"], ours["model.key_variable"] = "model.key_variable", variable
    ours["model.ensemble"], strays = _models(theirs)
    used |= {
        key: "model.name" for key in theirs if re.fullmatch(r"llm\.(models|(primary|secondary)_model(_weight)?)", key)
    }
    used |= {"llm.provider": "model.name"} if "llm.provider" in theirs else {}
    advice = {"llm.api_key": "llm.api_key (set OPENAI_API_KEY)"}
    ignored = [advice.get(key, key) for key in theirs if key not in used] + strays
    given = [theirs.get("llm.api_key"), *(model.get("api_key") for model in theirs.get("llm.models", []))]
    keys = [str(key).strip() for key in given if key and not _variable(key)]
    return Peer("OpenEvolve", config.name if config else "", nested(ours), used, ignored, keys, _provider(theirs))


def _provider(theirs: Layer) -> str:
    """The first that is not an OpenAI-compatible server."""
    for model in theirs.get("llm.models") or [{}]:
        provider = str(model.get("provider") or theirs.get("llm.provider") or "openai")
        has_address = model.get("api_base") or theirs.get("llm.api_base")
        if provider.lower() != "openai" and not (provider.lower() in _COMPATIBLE and has_address):
            return provider
    return ""


def _models(theirs: Layer) -> tuple[list[Layer], list[str]]:
    """The ensemble, and the keys of its members that mean nothing here."""
    listed = theirs.get("llm.models", [])
    if not (isinstance(listed, list) and all(isinstance(model, dict) for model in listed)):
        raise BadInput("llm.models must be a list of tables, each with a name")
    listed = listed + [
        {"name": theirs[key], "weight": theirs.get(f"{key}_weight", weight)}
        for key, weight in (("llm.primary_model", 1.0), ("llm.secondary_model", 0.2))
        if key in theirs
    ]
    known, members, strays = {"name": "name", "weight": "weight", **_MODEL_KEYS}, [], []
    for model in listed:
        member = {known[key]: value for key, value in model.items() if key in known and value is not None}
        if variable := _variable(model.get("api_key")):
            member["key_variable"] = variable
        taken = [*known, "provider", *(["api_key"] if variable else [])]
        strays += [f"llm.models.{key}" for key in model if key not in taken]
        members += [member] if member.get("weight") != 0 else []
    return members, list(dict.fromkeys(strays))


def _variable(key: object) -> str | None:
    """A key is taken only as `${NAME}`, since a run stores its settings."""
    return found[1] if (found := re.fullmatch(r"\$\{(\w+)\}", str(key))) else None


def _shinka(folder: Path, seed: str, config: Path | None) -> Peer:
    """Its settings stand in a YAML file, or as keywords in a launch script, which is read and not run."""
    theirs: Layer = {}
    files = [config] if config else [*sorted(folder.glob("*.y*ml")), *sorted(folder.glob("run_evo*.py"))]
    for file in files:
        found = dict(_keywords(file) if file.suffix == ".py" else _leaves(_yaml(file)))
        if config or any(key.rpartition(".")[2] in _SHINKA for key in found):
            theirs, config = found, file
            break
    named = {key.rpartition(".")[2] for key, value in theirs.items() if value is not None}
    for script in sorted(folder.glob("run_evo*.py")):  # which may add to a YAML file's settings
        theirs |= {key: value for key, value in _keywords(script) if key in _SHINKA.keys() - named and value}
    used = {
        key: _SHINKA[name] for key in theirs if (name := key.rpartition(".")[2]) in _SHINKA and theirs[key] is not None
    }
    ours = {**_DEFAULTS, "task.format": "shinka", "task.seed": seed, "task.evaluator": "evaluate.py"}
    ours |= {own: _seconds(theirs[key]) if own == "limits.seconds" else theirs[key] for key, own in used.items()}
    ignored = [key + " (pass --model)" * (key.rpartition(".")[2] == "llm_models") for key in theirs if key not in used]
    return Peer("ShinkaEvolve", config.name if config else "", nested(ours), used, ignored)


def _seconds(time: object) -> int:
    if isinstance(time, int):  # YAML reads 1:00:00 as 3600
        return time
    if not (parts := re.fullmatch(r"(\d{1,6}):(\d{1,6}):(\d{1,6})", str(time).strip())):
        raise BadInput(f"the evaluation's time is {time!r}, and should be hh:mm:ss")
    hours, minutes, seconds = map(int, parts.groups())
    return 3600 * hours + 60 * minutes + seconds


def _keywords(script: Path) -> Iterator[tuple[str, Any]]:
    """The keywords of its `...Config(...)` calls, and its `task_sys_msg`. A value that is not a literal is None."""
    try:
        nodes = list(ast.walk(ast.parse(read_text(script, "the launch script"))))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadInput(f"{script} is not valid Python: {error}") from None
    assigned = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    given = [
        (word.arg, word.value)
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Config")
        for word in node.keywords
        if word.arg
    ]
    given += [("task_sys_msg", value) for target, value in assigned.items() if "task_sys_msg" in target]
    for name, value in given:
        try:
            yield name, ast.literal_eval(assigned.get(ast.unparse(value), value))
        except (ValueError, TypeError):
            yield name, None


def _yaml(path: Path) -> Layer:
    try:
        content = yaml.safe_load(read_text(path, "the config")) or {}
    except yaml.YAMLError as error:
        place = getattr(error, "problem_mark", None)  # not the whole message, which quotes a line that may hold a key
        cause = f"{getattr(error, 'problem', 'unreadable')} (line {place.line + 1})" if place else "it is unreadable"
        raise BadInput(f"{path} is not valid YAML: {cause}") from None
    except (RecursionError, ValueError):
        raise BadInput(f"{path} is nested too deeply, or holds a number or date that cannot be read") from None
    check_nesting(content, str(path))
    if not isinstance(content, dict):
        raise BadInput(f"{path} must hold a table of settings")
    return content


def _leaves(table: Layer, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and not prefix:
            yield from _leaves(value, f"{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value
