"""MiniGrid's cells and actions, and what an action does to a cell.

A cell is one integer: kind in bits 0-3, colour in 4-6, a door's state in 7-8, and a box's contents from bit 9.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

UNSEEN, EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA = range(10)
KINDS = ("unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava")
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
OPEN, CLOSED, LOCKED = range(3)
STATES = ("open", "closed", "locked")
PORTABLE = (KEY, BALL, BOX)
AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))  # by direction
NOTHING = 0  # in place of a cell: empty hands, an empty box, no target

KIND_BITS = 0xF
LOOK_BITS = 0x7F  # kind and colour, by which a target is named
VISIBLE_BITS = 0x1FF  # all but a box's contents

MIN_SIDE = 3
MAX_SIDE = 31  # of a generated level
MAX_PLAYED_SIDE = 127  # of one from elsewhere


class Action(IntEnum):
    LEFT = 0
    RIGHT = 1
    FORWARD = 2
    PICKUP = 3
    DROP = 4
    TOGGLE = 5
    DONE = 6


LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE, DONE = Action


def encode(kind: int, colour: int = 0, state: int = 0, contents: int = NOTHING) -> int:
    return kind | colour << 4 | state << 7 | contents << 9


GREY_WALL = encode(WALL, COLOURS.index("grey"))


def kind_of(cell: int) -> int:
    return cell & KIND_BITS


def colour_of(cell: int) -> int:
    return cell >> 4 & 7


def state_of(cell: int) -> int:
    """OPEN, CLOSED or LOCKED for a door, and 0 for anything else."""
    return cell >> 7 & 3


def contents_of(cell: int) -> int:
    """The object in a box, or NOTHING."""
    return cell >> 9


def is_or_holds(cell: int, thing: int) -> bool:
    """Whether the cell has the kind and colour of `thing`, or is a box with it inside."""
    return cell & LOOK_BITS == thing or cell >> 9 == thing


def decode(cell: int) -> tuple[int, int, int, int]:
    """Kind, colour, state and contents."""
    return cell & KIND_BITS, cell >> 4 & 7, cell >> 7 & 3, cell >> 9


def image(cells: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """MiniGrid's encoding, which does not show what is in a box."""
    return np.stack([cells & KIND_BITS, cells >> 4 & 7, cells >> 7 & 3], axis=-1).astype(np.uint8)


def can_enter(cell: int) -> bool:
    kind, _, state, _ = decode(cell)
    return kind in (EMPTY, FLOOR, GOAL, LAVA) or (kind == DOOR and state == OPEN)


def interact(action: int, cell: int, held: int) -> tuple[int, int]:
    """The cell ahead and the object carried after `action`."""
    kind, colour, state, contents = decode(cell)
    if action == PICKUP and kind in PORTABLE and not held:
        return EMPTY, cell
    if action == DROP and kind == EMPTY and held:
        return held, NOTHING
    if action == TOGGLE and kind == BOX:
        return (EMPTY if contents == NOTHING else contents), held
    if action == TOGGLE and kind == DOOR and (state != LOCKED or held == encode(KEY, colour)):
        return encode(DOOR, colour, CLOSED if state == OPEN else OPEN), held
    return cell, held


def name(cell: int) -> str:
    """A cell in words, such as "locked red door"."""
    kind, colour, state, contents = decode(cell)
    if kind == DOOR:
        return f"{STATES[state]} {COLOURS[colour]} door"
    if kind in PORTABLE:
        thing = f"{COLOURS[colour]} {KINDS[kind]}"
        return f"{thing} holding a {name(contents)}" if contents else thing
    return KINDS[kind] if cell else "nothing"
