"""From what the user wrote to whole settings. A game's sides are filled in from its domain and its method's preset."""

from pathlib import Path

from coevo.config.domains import defaults_of, sides_of
from coevo.config.files import suggestion
from coevo.config.layers import Layer, merge, table
from coevo.config.plugins import label
from coevo.config.presets import PRESETS
from coevo.config.settings import BUILT_IN, PAYOFF_OBJECTIVES, AnySettings, Game, GameSettings, Side, kind_names
from coevo.config.validation import validate
from coevo.errors import BadInput


def complete(layer: Layer, folder: Path) -> AnySettings:
    """The checked settings of any kind of experiment.

    Args:
        layer: The experiment's file, with the overrides on top.
        folder: Where relative paths start from.

    Raises:
        BadInput: A setting is wrong.
    """
    _require_one_kind(layer)
    if "game" in layer:
        return _complete_game(layer, folder)
    return validate(layer, folder)


def _require_one_kind(layer: Layer) -> None:
    known = kind_names()
    present = [f"[{kind}]" for kind in known if kind in layer]
    if len(present) == 1:
        return
    rule = "an experiment has " + " or ".join(f"[{kind}]" for kind in known)
    if present:
        raise BadInput(f"{rule}, not both {' and '.join(present)}")
    hint = max((suggestion(key, known) for key in layer), default="")
    raise BadInput(f"{rule}, and this has neither{hint}")


def _complete_game(layer: Layer, folder: Path) -> GameSettings:
    """Lowest first, a side gets [search], the domain's defaults, the method's preset, and the table with its name."""
    bare = _validate_game(_without_sides(layer), folder).game
    sides = sides_of(bare.domain)
    defaults = defaults_of(bare.domain)
    preset = PRESETS[bare.method]
    if table(layer, "game").get("sides", sides) != sides:
        raise BadInput(f"game.sides is not for setting; those of {label(bare.domain)} are {' and '.join(sides)}")
    if lacking := preset.keys() - Game.model_fields.keys() - set(sides):
        wanted = " and ".join(f"a side named {side}" for side in sorted(lacking))
        raise BadInput(f"game.method: {bare.method} is for a game with {wanted}, and this has {' and '.join(sides)}")

    game: Layer = {"sides": sides}
    for side in reversed(sides):
        game[side] = {"search": table(layer, "search")}
    game = merge(merge(game, defaults), preset)
    settings = _validate_game(merge({"game": game}, layer), folder)
    for side in sides:
        _check_side(side, settings.game.side(side), defaults.get(side, {}))
    return settings


def _validate_game(layer: Layer, folder: Path) -> GameSettings:
    settings = validate(layer, folder)
    assert isinstance(settings, GameSettings)
    return settings


def _without_sides(layer: Layer) -> Layer:
    """Which tables under [game] are sides is not known until the domain is."""
    game = layer["game"]
    if not isinstance(game, dict):
        return layer
    kept = {key: value for key, value in game.items() if key in Game.model_fields or not isinstance(value, dict)}
    return {**layer, "game": kept}


def _check_side(name: str, side: Side, defaults: Layer) -> None:
    """A side has the objectives and the thresholds that its domain's defaults name."""
    offered = [*defaults.get("objectives", PAYOFF_OBJECTIVES), *BUILT_IN]
    if "payoff" in offered:
        offered += PAYOFF_OBJECTIVES
    for objective in side.objectives:
        if objective not in offered:
            choices = ", ".join(dict.fromkeys(offered))
            raise BadInput(
                f"game.{name}.objectives: {objective!r} is not one of {choices}{suggestion(objective, offered)}"
            )
    for threshold in ("min_failure", "min_novelty"):
        if getattr(side, threshold) is not None and threshold not in defaults:
            raise BadInput(f"unknown setting game.{name}.{threshold}; that side has no such objective")
