"""Reading a ShinkaEvolve folder. Its settings stand in a YAML file, or in a launch script, which is read, not run."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coevo.config.files import read_text
from coevo.config.layers import nested
from coevo.config.peer import DEFAULTS, Peer, read_yaml
from coevo.errors import BadInput
from coevo.records import Row

EVALUATOR = "evaluate.py"
SEED_STEM = "initial"

_SCRIPTS = "run_evo*.py"
_KEYS = {  # by the last part of their key, whichever table it stands in
    "task_sys_msg": "task.description",
    "num_generations": "search.proposals",
    "max_api_costs": "budget.usd",
    "time": "limits.seconds",
}


def read(folder: Path, seed: str, config: Path | None) -> Peer:
    """The task in `folder`, with this seed file, and with `config` or else the first file that has settings."""
    config = config or _find_config(folder)
    theirs = _settings_in(config) if config else {}
    unset = _KEYS.keys() - {_last_part(key) for key, value in theirs.items() if value is not None}
    for script in sorted(folder.glob(_SCRIPTS)):  # which may add to a YAML file's settings
        theirs |= {key: value for key, value in _keywords(script) if key in unset and value}

    ours = DEFAULTS | {"task.format": "shinka", "task.seed": seed, "task.evaluator": EVALUATOR}
    used = {}
    ignored = []
    for key, value in theirs.items():
        name = _last_part(key)
        if name in _KEYS and value is not None:
            used[key] = _KEYS[name]
            ours[_KEYS[name]] = _seconds(value) if name == "time" else value
        elif name == "llm_models":
            ignored.append(f"{key} (pass --model)")
        else:
            ignored.append(key)
    return Peer("ShinkaEvolve", config.name if config else "", nested(ours), used, ignored)


def _find_config(folder: Path) -> Path | None:
    for file in [*sorted(folder.glob("*.y*ml")), *sorted(folder.glob(_SCRIPTS))]:
        if any(_last_part(key) in _KEYS for key in _settings_in(file)):
            return file
    return None


def _settings_in(file: Path) -> Row:
    return dict(_keywords(file)) if file.suffix == ".py" else read_yaml(file)


def _last_part(key: str) -> str:
    return key.rpartition(".")[2]


def _seconds(time: object) -> int:
    if isinstance(time, int):  # YAML reads 1:00:00 as 3600
        return time
    parts = re.fullmatch(r"(\d{1,6}):(\d{1,6}):(\d{1,6})", str(time).strip())
    if not parts:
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
    given = []
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Config"):
            given += [(keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg]
    given += [("task_sys_msg", value) for target, value in assigned.items() if "task_sys_msg" in target]
    for name, value in given:
        try:
            yield name, ast.literal_eval(assigned.get(ast.unparse(value), value))
        except (ValueError, TypeError):
            yield name, None
