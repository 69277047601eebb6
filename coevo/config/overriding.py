"""Putting the user's overrides on top of a layer, and clearing from it what would keep them from having any effect."""

from typing import Any

from coevo.config.layers import Layer, Part, merge, table
from coevo.config.settings import Game


def override(lower: Layer, given: Layer) -> Layer:
    """`lower` with the overrides `given` on top."""
    lower = _pass_search_to_sides(lower, given)
    lower = _clear_proposals(lower, given)
    lower = _clear_reference(lower, given)
    lower = _clear_ensemble(lower, given)
    merged: Layer = merge(lower, _with_known_directions(given, lower))
    return merged


def _pass_search_to_sides(lower: Layer, given: Layer) -> Any:
    """An override of `search.KEY` also replaces the value that a side has for it."""
    for side in table(lower, "game").keys() - Game.model_fields.keys():
        of_side = table(lower, "game", side, "search")
        shared = {key: value for key, value in table(given, "search").items() if key in of_side}
        if shared:
            lower = merge(lower, {"game": {side: {"search": shared}}})
    return lower


def _clear_proposals(lower: Layer, given: Layer) -> Any:
    """A number of proposals would win over a number of generations."""
    if "generations" in table(given, "search") and "proposals" in table(lower, "search"):
        return merge(lower, {"search": {"proposals": None}})
    return lower


def _clear_reference(lower: Layer, given: Layer) -> Layer:
    """The reference point belongs to the objectives that are being replaced."""
    objectives = table(given, "task").get("objectives")
    if objectives is None or isinstance(objectives, Part) or "reference" not in table(lower, "task"):
        return lower
    return {**lower, "task": {**lower["task"], "reference": {}}}


def _clear_ensemble(lower: Layer, given: Layer) -> Any:
    """A model's name replaces the ensemble, and any other key of [model] replaces the members' values."""
    members = table(lower, "model").get("ensemble")
    if not isinstance(members, list):
        return lower
    overridden = table(given, "model")
    kept = [] if "name" in overridden else [_without(member, overridden) for member in members]
    return merge(lower, {"model": {"ensemble": kept}})


def _without(member: object, keys: Layer) -> object:
    if not isinstance(member, dict):  # validation will say so
        return member
    return {key: value for key, value in member.items() if key not in keys}


def _with_known_directions(given: Layer, lower: Layer) -> Any:
    """An objective that is given by its bare name keeps the direction that it has."""
    words = table(given, "task").get("objectives")
    if isinstance(words, str):
        words = [word.strip() for word in words.split(",")]
    if not isinstance(words, list):
        return given
    known = table(lower, "task", "objectives")
    directed = [f"{word}:{known[word]}" if isinstance(word, str) and word in known else word for word in words]
    return merge(given, {"task": {"objectives": directed}})
