"""The world's measures and its geometry. Points and moves are complex numbers."""

from collections.abc import Iterable
from math import inf, sqrt

RADIUS, SPEED, GOAL_RADIUS = 0.25, 0.5, 0.4
MIN_SIDE, MAX_SIDE, MAX_BOXES = 2, 40, 100
MIN_THICKNESS = 0.01
Box = tuple[float, float, float, float]  # x0, y0, x1, y1


def step_limit(size: complex) -> int:
    return round(10 * (size.real + size.imag))


def borders(size: complex) -> list[Box]:
    """The edges of the arena, as boxes outside it."""
    w, h = size.real, size.imag
    return [(-1, -1, 0, h + 1), (w, -1, w + 1, h + 1), (-1, -1, w + 1, 0), (-1, h, w + 1, h + 1)]


def nearest(point: complex, box: Box) -> complex:
    """The box's point that is nearest to this one."""
    x, y, (x0, y0, x1, y1) = point.real, point.imag, box
    return complex(x0 if x < x0 else x1 if x > x1 else x, y0 if y < y0 else y1 if y > y1 else y)


def contact(point: complex, move: complex, boxes: Iterable[Box]) -> float:
    """The share of a move after which the disc first touches a box; above 1 if it never does. It is exact."""
    x, y, dx, dy, first = point.real, point.imag, move.real, move.imag, inf
    left, right = (x + dx - RADIUS, x + RADIUS) if dx < 0 else (x - RADIUS, x + dx + RADIUS)
    bottom, top = (y + dy - RADIUS, y + RADIUS) if dy < 0 else (y - RADIUS, y + dy + RADIUS)
    rate_x, rate_y = 1 / (dx or 1e-30), 1 / (dy or 1e-30)
    for x0, y0, x1, y1 in boxes:  # policies spend most of their time here, so it avoids calls
        if x0 >= right or x1 <= left or y0 >= top or y1 <= bottom:
            continue
        # The centre must stay out of the box grown by the radius, whose corners are round. First take them as square.
        x0, y0, x1, y1 = x0 - x, y0 - y, x1 - x, y1 - y
        enter, leave = (x0 - RADIUS) * rate_x, (x1 + RADIUS) * rate_x
        near, far = (y0 - RADIUS) * rate_y, (y1 + RADIUS) * rate_y
        enter, leave = (leave, enter) if dx < 0 else (enter, leave)
        near, far = (far, near) if dy < 0 else (near, far)
        enter = 0.0 if enter < 0 > near else near if near > enter else enter
        if enter >= leave or enter >= far or enter >= first or enter >= 1:
            continue
        # The distance to a box is convex along a line, so a disc that is not closing in now never will.
        if (x0 if x0 > 0 else x1 if x1 < 0 else 0) * dx + (y0 if y0 > 0 else y1 if y1 < 0 else 0) * dy < 1e-12:
            continue
        if not (x0 <= enter * dx <= x1 or y0 <= enter * dy <= y1):
            corner_x, corner_y = x0 if enter * dx < x0 else x1, y0 if enter * dy < y0 else y1
            along, length = corner_x * dx + corner_y * dy, dx * dx + dy * dy
            square = along * along - length * (corner_x * corner_x + corner_y * corner_y - RADIUS * RADIUS)
            enter = max(0.0, (along - sqrt(square)) / length) if square > 0 < along else inf
        first = enter if enter < first else first
    return first
