"""Reading an OpenEvolve folder. `theirs` are its settings and `ours` what they become, both by dotted key."""

import contextlib
import re
from pathlib import Path

from coevo.config.files import read_text
from coevo.config.layers import nested
from coevo.config.peer import DEFAULTS, Peer, read_yaml
from coevo.errors import BadInput
from coevo.records import Row

EVALUATOR = "evaluator.py"
SEED_STEM = "initial_program"

_MODEL_KEYS = {"api_base": "base_url", "temperature": "temperature", "max_tokens": "max_tokens"}
_MEMBER_KEYS = {"name": "name", "weight": "weight", **_MODEL_KEYS}
_KEYS = {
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
_NAMES_MODELS = re.compile(r"llm\.(models|(primary|secondary)_model(_weight)?)")
_USUAL_WEIGHTS = {"llm.primary_model": 1.0, "llm.secondary_model": 0.2}
_ADVICE = {"llm.api_key": "llm.api_key (set OPENAI_API_KEY)"}
# The providers that serve OpenAI's protocol, given an `api_base`.
_COMPATIBLE = ("azure", "deepseek", "gemini", "llama.cpp", "mistral", "ollama", "openrouter", "vllm", "xai")


def read(folder: Path, seed: str, config: Path | None) -> Peer:
    """The task in `folder`, with this seed file, and with `config` or else the YAML file of the usual name."""
    if config is None:
        config = min(folder.glob("config*.y*ml"), key=lambda path: (path.stem != "config", path.name), default=None)
    theirs = read_yaml(config) if config else {}
    ours = DEFAULTS | {
        "task.format": "openevolve",
        "task.seed": seed,
        "task.evaluator": EVALUATOR,
        "task.cascade": [0.5, 0.75, 0.9],
        "task.feature_dimensions": ["complexity", "diversity"],
    }
    used = {}

    def take(their_key: str, our_key: str, value: object) -> None:
        used[their_key] = our_key
        ours[our_key] = value

    for key, value in theirs.items():
        if key in _KEYS:
            take(key, _KEYS[key], value)
    if "evaluator.cascade_evaluation" in theirs:
        thresholds = ours["task.cascade"] if theirs["evaluator.cascade_evaluation"] else []
        take("evaluator.cascade_evaluation", "task.cascade", thresholds)
    suffixed_seed = f"{SEED_STEM}{theirs.get('file_suffix')}"
    if (folder / suffixed_seed).is_file():
        take("file_suffix", "task.seed", suffixed_seed)
    if template := _template(folder, theirs):
        take("prompt.template_dir", "task.description", read_text(template, "the template"))
    if variable := _variable(theirs.get("llm.api_key")):
        take("llm.api_key", "model.key_variable", variable)

    models = _models(theirs)
    members = [_member(model) for model in models]
    ours["model.ensemble"] = [member for member in members if member.get("weight") != 0]
    used.update({key: "model.name" for key in theirs if _NAMES_MODELS.fullmatch(key)})
    if "llm.provider" in theirs:
        used["llm.provider"] = "model.name"

    ignored = [_ADVICE.get(key, key) for key in theirs if key not in used] + _ignored_in(models)
    api_keys = [theirs.get("llm.api_key"), *(model.get("api_key") for model in models)]
    written_out = [str(key).strip() for key in api_keys if key and not _variable(key)]
    return Peer(
        "OpenEvolve", config.name if config else "", nested(ours), used, ignored, written_out, _provider(theirs)
    )


def _template(folder: Path, theirs: Row) -> Path | None:
    """The file with the system message, if that setting is the name of a template."""
    if "prompt.template_dir" not in theirs:
        return None
    name = theirs.get("prompt.system_message", "system_message")
    template = folder / str(theirs["prompt.template_dir"]) / f"{name}.txt"
    with contextlib.suppress(OSError):  # a whole message is too long for a file's name
        if template.is_file():
            return template
    return None


def _models(theirs: Row) -> list[Row]:
    listed = theirs.get("llm.models", [])
    if not (isinstance(listed, list) and all(isinstance(model, dict) for model in listed)):
        raise BadInput("llm.models must be a list of tables, each with a name")
    return listed + [
        {"name": theirs[key], "weight": theirs.get(f"{key}_weight", weight)}
        for key, weight in _USUAL_WEIGHTS.items()
        if key in theirs
    ]


def _member(model: Row) -> Row:
    """One of their models, as a member of our ensemble."""
    member = {_MEMBER_KEYS[key]: value for key, value in model.items() if key in _MEMBER_KEYS and value is not None}
    if variable := _variable(model.get("api_key")):
        member["key_variable"] = variable
    return member


def _ignored_in(models: list[Row]) -> list[str]:
    ignored = []
    for model in models:
        taken = {*_MEMBER_KEYS, "provider"}
        if _variable(model.get("api_key")):
            taken.add("api_key")
        ignored += [f"llm.models.{key}" for key in model if key not in taken]
    return list(dict.fromkeys(ignored))


def _provider(theirs: Row) -> str:
    """The first provider that is not an OpenAI-compatible server, or nothing."""
    for model in theirs.get("llm.models") or [{}]:
        provider = str(model.get("provider") or theirs.get("llm.provider") or "openai")
        has_address = model.get("api_base") or theirs.get("llm.api_base")
        if provider.lower() != "openai" and not (provider.lower() in _COMPATIBLE and has_address):
            return provider
    return ""


def _variable(api_key: object) -> str | None:
    """The name in `${NAME}`. A key is taken only in that form, since a run stores its settings."""
    found = re.fullmatch(r"\$\{(\w+)\}", str(api_key))
    return found[1] if found else None
