"""The world's measures and its geometry. Points and moves are complex numbers."""

from collections.abc import Iterable
from math import inf, sqrt

RADIUS = 0.25  # of the disc
SPEED = 0.5  # the longest move
GOAL_RADIUS = 0.4
MIN_SIDE = 2
MAX_SIDE = 40
MAX_BOXES = 100
MIN_THICKNESS = 0.01

ALMOST_ZERO = 1e-30  # stands in for a divisor of 0
CLOSING = 1e-12  # a move closes in on a box if its dot product with the way there is at least this

Box = tuple[float, float, float, float]  # x0, y0, x1, y1


def step_limit(size: complex) -> int:
    return round(10 * (size.real + size.imag))


def borders(size: complex) -> list[Box]:
    """The edges of the arena, as boxes outside it."""
    width = size.real
    height = size.imag
    return [
        (-1, -1, 0, height + 1),
        (width, -1, width + 1, height + 1),
        (-1, -1, width + 1, 0),
        (-1, height, width + 1, height + 1),
    ]


def nearest(point: complex, box: Box) -> complex:
    """The box's point that is nearest to this one."""
    x0, y0, x1, y1 = box
    x = point.real
    if x < x0:
        x = x0
    elif x > x1:
        x = x1
    y = point.imag
    if y < y0:
        y = y0
    elif y > y1:
        y = y1
    return complex(x, y)


def contact(point: complex, move: complex, boxes: Iterable[Box]) -> float:
    """The share of a move after which the disc first touches a box; above 1 if it never does. It is exact.

    Policies spend most of their time here, so it avoids calls, even to `min` and `max`.
    """
    x = point.real
    y = point.imag
    dx = move.real
    dy = move.imag
    # The bounds of all that the disc sweeps.
    left, right = (x + dx - RADIUS, x + RADIUS) if dx < 0 else (x - RADIUS, x + dx + RADIUS)
    bottom, top = (y + dy - RADIUS, y + RADIUS) if dy < 0 else (y - RADIUS, y + dy + RADIUS)
    rate_x = 1 / (dx or ALMOST_ZERO)
    rate_y = 1 / (dy or ALMOST_ZERO)
    first = inf
    for x0, y0, x1, y1 in boxes:
        if x0 >= right or x1 <= left or y0 >= top or y1 <= bottom:
            continue
        # From here on the disc starts at the origin.
        x0 -= x
        x1 -= x
        y0 -= y
        y1 -= y

        # The centre must stay out of the box grown by the radius, whose corners are round. First take them as square:
        # the centre is inside while it is between the sides on both axes.
        enter_x = (x0 - RADIUS) * rate_x
        leave_x = (x1 + RADIUS) * rate_x
        if dx < 0:
            enter_x, leave_x = leave_x, enter_x
        enter_y = (y0 - RADIUS) * rate_y
        leave_y = (y1 + RADIUS) * rate_y
        if dy < 0:
            enter_y, leave_y = leave_y, enter_y
        enter = enter_y if enter_y > enter_x else enter_x
        if enter < 0:
            enter = 0.0
        if enter >= leave_x or enter >= leave_y or enter >= first or enter >= 1:
            continue

        # The distance to a box is convex along a line, so a disc that is not closing in now never will.
        closing = 0.0
        if x0 > 0:
            closing = x0 * dx
        elif x1 < 0:
            closing = x1 * dx
        if y0 > 0:
            closing += y0 * dy
        elif y1 < 0:
            closing += y1 * dy
        if closing < CLOSING:
            continue

        # If it enters beside a corner, what it meets is the circle around that corner, or nothing.
        if not (x0 <= enter * dx <= x1 or y0 <= enter * dy <= y1):
            corner_x = x0 if enter * dx < x0 else x1
            corner_y = y0 if enter * dy < y0 else y1
            along = corner_x * dx + corner_y * dy
            length_squared = dx * dx + dy * dy
            clearance = corner_x * corner_x + corner_y * corner_y - RADIUS * RADIUS
            discriminant = along * along - length_squared * clearance
            if not (discriminant > 0 and along > 0):
                continue
            enter = max(0.0, (along - sqrt(discriminant)) / length_squared)
        if enter < first:
            first = enter
    return first
