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
    for box in boxes:
        x0, y0, x1, y1 = box
        if x0 >= right or x1 <= left or y0 >= top or y1 <= bottom:
            continue
        # The distance to a box is convex along a line, so a disc that is not closing in now never will.
        away = point - nearest(point, box)
        if away.real * dx + away.imag * dy > -1e-12:
            continue
        # The centre must stay out of the box grown by the radius, whose corners are round. First take them as square.
        enter, leave = 0.0, 1.0
        if dx:
            near, far = (x0 - RADIUS, x1 + RADIUS) if dx > 0 else (x1 + RADIUS, x0 - RADIUS)
            enter, leave = max(enter, (near - x) / dx), min(leave, (far - x) / dx)
        if dy:
            near, far = (y0 - RADIUS, y1 + RADIUS) if dy > 0 else (y1 + RADIUS, y0 - RADIUS)
            enter, leave = max(enter, (near - y) / dy), min(leave, (far - y) / dy)
        if enter >= leave or enter >= first:
            continue
        corner = nearest(entry := point + enter * move, box)
        if corner.real != entry.real and corner.imag != entry.imag:
            away, length = point - corner, dx * dx + dy * dy
            along = away.real * dx + away.imag * dy
            square = along * along - length * (away.real**2 + away.imag**2 - RADIUS**2)
            enter = max(0.0, (-along - sqrt(square)) / length) if square > 0 > along else inf
        first = min(first, enter)
    return first


def reach(point: complex, move: complex, boxes: Iterable[Box]) -> complex:
    """The move as far as it goes. It ends a hair short of a contact, so that rounding never puts the disc inside."""
    share = contact(point, move, boxes)
    return move if share > 1 else move * max(0.0, share - 1e-6 / abs(move))
