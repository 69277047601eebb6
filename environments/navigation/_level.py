"""The level that a generator builds. It lives in the confined child; `_layout` checks what comes out."""

from typing import Annotated, Any

from . import _rules as rules

Side = Annotated[int, range(7, 17)]  # the range is where offline search looks; any size within the limits is legal
_ROUNDING = 1e-9


class Level:
    """An empty walled arena from (0, 0) to (width, height); each side from 2 to 40."""

    def __init__(self, width: Side, height: Side) -> None:
        self.width = float(width)
        self.height = float(height)
        if not (rules.MIN_SIDE <= self.width <= rules.MAX_SIDE and rules.MIN_SIDE <= self.height <= rules.MAX_SIDE):
            raise ValueError(f"a level of {width}x{height} is outside the size limits of 2x2 to 40x40")
        self.max_steps: int | None = None  # for a level that the user brings
        self._boxes: list[rules.Box] = []
        self._ends: dict[str, complex] = {}  # "start" and "goal"
        self._openings: list[rules.Box] = []  # what the builders keep free

    def add_rectangle(self, x0: float, y0: float, x1: float, y1: float) -> None:
        """An obstacle between two opposite corners, inside the arena and at least 0.01 thick. There may be 100, and
        they may overlap."""
        self._check(x0, y0)
        self._check(x1, y1)
        if min(abs(x1 - x0), abs(y1 - y0)) < rules.MIN_THICKNESS - _ROUNDING:
            raise ValueError(f"the rectangle from ({x0:g}, {y0:g}) to ({x1:g}, {y1:g}) is thinner than 0.01")
        if len(self._boxes) == rules.MAX_BOXES:
            raise ValueError(f"the size limits allow {rules.MAX_BOXES} rectangles")
        self._boxes.append((float(min(x0, x1)), float(min(y0, y1)), float(max(x0, x1)), float(max(y0, y1))))

    def set_start(self, x: float, y: float) -> None:
        """Where the disc's centre starts. It needs a clearance above 0.25 in the finished level."""
        self._ends["start"] = self._check(x, y)

    def set_goal(self, x: float, y: float) -> None:
        """The centre of the goal, which needs the same clearance."""
        self._ends["goal"] = self._check(x, y)

    def clearance(self, x: float, y: float) -> float:
        """The distance from a point to the nearest rectangle or edge."""
        point = complex(x, y)
        size = complex(self.width, self.height)
        return min(abs(point - rules.nearest(point, box)) for box in (*self._boxes, *rules.borders(size)))

    def _check(self, x: float, y: float) -> complex:
        if not (-_ROUNDING <= x <= self.width + _ROUNDING and -_ROUNDING <= y <= self.height + _ROUNDING):
            raise ValueError(f"({x:g}, {y:g}) is out of range in a level of {self.width:g}x{self.height:g}")
        return complex(x, y)

    def _plain(self) -> dict[str, Any]:
        ends = {name: [point.real, point.imag] for name, point in self._ends.items()}
        return {"size": [self.width, self.height], "boxes": self._boxes, "max_steps": self.max_steps, **ends}
