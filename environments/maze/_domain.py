"""The domain `maze`, which is one of two classes, by what its policies see."""

from typing import Any

from coevo.errors import BadInput
from coevo.game import DomainSpec

from ._full import OPTIONS, FullMaze
from ._partial import PartialMaze
from ._window import Window

_VIEWS = range(3, 32, 2)


class Maze(FullMaze):
    """Grid mazes with MiniGrid's rules: walls, lava, keys, doors, balls and boxes."""

    def __new__(cls, spec: DomainSpec) -> Any:
        window = _window_of(spec)
        return PartialMaze(spec, window) if window else super().__new__(cls)


def _window_of(spec: DomainSpec) -> Window | None:
    spec.accept(OPTIONS)
    if not spec.options:
        return None
    if "view" not in spec.options:
        raise BadInput("game.options.see_through_walls needs game.options.view; without it policies see the whole grid")
    size = spec.options["view"]
    see_through_walls = spec.options.get("see_through_walls", True)
    if type(size) is not int or size not in _VIEWS:
        raise BadInput(f"game.options.view must be an odd number from {_VIEWS[0]} to {_VIEWS[-1]}, not {size!r}")
    if not isinstance(see_through_walls, bool):
        raise BadInput("game.options.see_through_walls must be true or false")
    return Window(size, see_through_walls)
