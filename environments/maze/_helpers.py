"""Optional helpers for policies. Each answers one question about an observation, or takes one step.

Their signatures are the grammar of offline search, and their docstrings go into prompts.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, get_args

from . import _rules as rules
from ._routes import Routes, cell_set, offset
from ._rules import DONE, Action

Observation = Mapping[str, Any]
Thing = Literal["goal", "target", "key", "ball", "box", "closed door", "locked door", "empty"]
Anything = Literal[Thing, "wall", "lava"]
OnArrival = Literal[Action.FORWARD, Action.PICKUP, Action.DROP, Action.TOGGLE]
Portable = Literal["key", "ball", "box"]


def facing(obs: Observation, thing: Anything) -> bool:
    """Whether the cell ahead holds such a thing. "target" is the object to pick up."""
    scene = _scene_of(obs)
    ahead = scene.index(obs) + offset(obs["direction"], scene.stride)
    return ahead >= 0 and bool(scene.cells(thing) >> ahead & 1)


def carrying(obs: Observation, thing: Portable) -> bool:
    """Whether the agent holds such an object."""
    if thing not in ("key", "ball", "box"):
        raise ValueError(f"{thing!r} cannot be carried: use key, ball or box")
    return bool(rules.KINDS[obs["carrying"][0]] == thing)


def reachable(obs: Observation, thing: Thing, avoid_lava: bool = False) -> bool:
    """Whether the agent can walk up to such a thing without opening or moving anything."""
    scene = _scene_of(obs)
    return scene.routes(thing, avoid_lava).distance(scene.index(obs), obs["direction"]) is not None


def go_to(obs: Observation, thing: Thing, then: OnArrival = Action.FORWARD, avoid_lava: bool = False) -> Action:
    """One turn or step on a shortest walk to the nearest such thing; `then` once facing it; DONE if out of reach."""
    scene = _scene_of(obs)
    routes = scene.routes(thing, avoid_lava)
    cell = scene.index(obs)
    direction = obs["direction"]
    distance = routes.distance(cell, direction)
    if distance is None:
        return DONE
    if distance == 0:
        return then
    return routes.first_action(cell, direction, distance)


HELPERS = (facing, carrying, reachable, go_to)


def policy_names(helpers: bool) -> dict[str, object]:
    """What a policy finds in its globals."""
    names: dict[str, object] = dict(Action.__members__)
    if helpers:
        names |= {helper.__name__: helper for helper in HELPERS}
    return names


class _Scene:
    """One image, with the sets of cells and the routes that have been asked for."""

    def __init__(self, pixels: bytes, height: int, target: tuple[int, int]) -> None:
        self._kinds = pixels[0::3]
        self._colours = pixels[1::3]
        self._states = pixels[2::3]
        self._target = target
        self.stride = height
        self._cells: dict[str, int] = {}
        self._routes: dict[tuple[str, bool], Routes] = {}
        open_doors = cell_set(self._kinds, rules.DOOR) & cell_set(self._states, rules.OPEN)
        self._free = cell_set(self._kinds, rules.EMPTY, rules.FLOOR) | open_doors

    def index(self, obs: Observation) -> int:
        """The agent's cell."""
        x, y = obs["position"]
        return int(x * self.stride + y)

    def cells(self, thing: str) -> int:
        """The set of cells that hold such a thing."""
        if thing not in self._cells:
            self._cells[thing] = self._find(thing)
        return self._cells[thing]

    def routes(self, thing: str, avoid_lava: bool) -> Routes:
        routes = self._routes.get((thing, avoid_lava))
        if routes is None:
            free = self._free if avoid_lava else self._free | self.cells("lava")
            routes = Routes(self.cells(thing), free, self.stride)
            self._routes[thing, avoid_lava] = routes
        return routes

    def _find(self, thing: str) -> int:
        if thing not in _THINGS:
            raise ValueError(f"unknown thing {thing!r}: use one of {', '.join(_THINGS)}")
        if thing == "target":
            kind, colour = self._target
            if not kind:
                return 0
            return cell_set(self._kinds, kind) & cell_set(self._colours, colour)
        if thing.endswith("door"):
            return cell_set(self._states, rules.STATES.index(thing.split()[0]))
        return cell_set(self._kinds, rules.KINDS.index(thing))


_THINGS = get_args(Anything)
_cached_scene = lru_cache(maxsize=4096)(_Scene)  # an image changes rarely, so routes are found once for many steps


def _scene_of(obs: Observation) -> _Scene:
    image = obs["image"]
    return _cached_scene(image.astype("uint8", copy=False).tobytes(), image.shape[1], tuple(obs["target"]))
