"""Finding a plan that solves a level.

The search is over errands: walk to something and pick it up, open it, or drop what is carried. It follows the errand
that a relaxed level suggests, and tries all others when that leads nowhere, so running out of errands is a proof.
"""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from coevo.errors import Invalid

from . import _rules as rules
from ._layout import Layout
from ._routes import Routes, beside, cell_set, flood, members, offset
from ._rules import BOX, DOOR, DROP, EMPTY, FORWARD, KEY, LOCKED, LOOK, PICKUP, PORTABLE, TOGGLE

MAX_ERRANDS = 3000


@dataclass(frozen=True)
class Plan:
    actions: bytes
    events: tuple[tuple[int, int, int, int], ...]  # (x, y, action, the cell before it) for each errand


class _Errand(NamedTuple):
    ends: int
    action: int
    directions: tuple[int, ...] = (0, 1, 2, 3)


class _State(NamedTuple):
    obstacles: dict[int, int]  # objects, and doors that are not open
    held: int
    cell: int
    direction: int
    plan: Plan


def solve(layout: Layout, limit: int) -> Plan:
    """A plan of at most `limit` actions, not always the shortest. Raises Invalid, saying which way it failed."""
    world = _World(layout)
    order = itertools.count(0, -1)  # among equals, the latest first
    queue: list[tuple[int, int, _State, Iterator[_Errand]]] = []
    fewest: dict[object, int] = {}
    too_long = False

    def reach(state: _State, detours: int) -> None:
        key = (frozenset(state.obstacles.items()), state.held, state.cell, state.direction)
        if len(state.plan.actions) < fewest.get(key, limit) and (colours := world.keys_in_order(state)) is not None:
            fewest[key] = len(state.plan.actions)
            heapq.heappush(queue, (detours + 1, next(order), state, world.all_errands(state)))
            heapq.heappush(queue, (detours, next(order), state, world.advice(state, colours)))

    reach(world.start, 0)
    for _ in range(MAX_ERRANDS):
        while queue and (errand := next(queue[0][3], None)) is None:
            heapq.heappop(queue)
        if not queue or errand is None:
            break
        detours, _, state, _ = queue[0]
        if after := world.run(state, errand):
            won = errand.action == FORWARD or (layout.target and after.held & LOOK == layout.target)
            if won and len(after.plan.actions) <= limit:
                return after.plan
            if len(after.plan.actions) >= limit:
                too_long = True
            else:
                reach(after, detours)
    else:
        within = f" within {limit} steps" if too_long else ""
        raise Invalid(f"the solver gave up on finding a solution{within}; the level may or may not have one")
    if too_long:
        raise Invalid(f"no solution within {limit} steps, which the step limit of {layout.max_steps} calls for")
    raise Invalid(f"unsolvable: no actions {'pick up the target' if layout.target else 'reach the goal'}")


class _World:
    """What never changes in a level, and the errands that a state allows."""

    def __init__(self, layout: Layout) -> None:
        cells, kinds, (x, y, direction) = layout.cells, layout.kinds, layout.agent
        self.stride, self.target = layout.size[1], layout.target
        self.goals = cell_set(kinds, rules.GOAL)
        self.ground = cell_set(kinds, EMPTY, rules.FLOOR, DOOR, *PORTABLE)
        self.no_dropping = cell_set(kinds, rules.FLOOR, DOOR)
        things = {index: cells.item(index) for index in members(cell_set(kinds, DOOR, *PORTABLE))}
        obstacles = {index: cell for index, cell in things.items() if not rules.can_enter(cell)}
        self.start = _State(obstacles, rules.NOTHING, x * self.stride + y, direction, Plan(b"", ()))

    def run(self, state: _State, errand: _Errand) -> _State | None:
        route = Routes(errand.ends, self._free(state), self.stride, errand.directions).walk(state.cell, state.direction)
        if route is None:
            return None
        actions, cell, direction = route
        ahead = cell + offset(direction, self.stride)
        obstacles = dict(state.obstacles)
        before = obstacles.pop(ahead, EMPTY)
        after, held = rules.interact(errand.action, before, state.held)
        if not rules.can_enter(after):
            obstacles[ahead] = after
        event = (*divmod(ahead, self.stride), errand.action, before)
        plan = Plan(state.plan.actions + actions + bytes([errand.action]), (*state.plan.events, event))
        return _State(obstacles, held, cell, direction, plan)

    def keys_in_order(self, state: _State) -> list[int] | None:
        """The key colours that could be had in turn if hands were never full; None if even then the task fails."""
        colours = [state.held >> 4 & 7] if state.held & 15 == KEY else []
        while True:
            region = flood(1 << state.cell, self._passable(state, colours), self.stride)
            inside = [state.held, *(cell for index, cell in state.obstacles.items() if region >> index & 1)]
            found = {thing >> 4 & 7 for cell in inside for thing in (cell, cell >> 9) if thing & 15 == KEY}
            if not (new := sorted(found.difference(colours))):
                break
            colours += new
        if self.target:
            return colours if any(self.target in (cell & LOOK, cell >> 9) for cell in inside) else None
        return colours if beside(region, self.stride) & self.goals else None

    def advice(self, state: _State, colours: list[int]) -> Iterator[_Errand]:
        """The errand that deals with the first obstacle on the way, or on the way to its key."""
        wanted = self.target
        while True:
            ends = self._holding(state, wanted) if wanted else self.goals
            nearest = self._first_obstacle(state, ends, colours)
            if nearest is None:  # what we want is inside the box in our hands
                yield from self._put_down(state)
                return
            if nearest not in state.obstacles:
                yield _Errand(ends, FORWARD)
                return
            cell = state.obstacles[nearest]
            kind, colour, lock, contents = rules.decode(cell)
            if kind == DOOR and lock == LOCKED and state.held != rules.encode(KEY, colour):
                wanted, colours = rules.encode(KEY, colour), colours[: colours.index(colour)]
            elif kind == DOOR or (kind == BOX and cell & LOOK != self.target and contents in (wanted, rules.NOTHING)):
                yield _Errand(1 << nearest, TOGGLE)
                return
            else:
                yield from self._put_down(state) if state.held else [_Errand(1 << nearest, PICKUP)]
                return

    def all_errands(self, state: _State) -> Iterator[_Errand]:
        """Everything that can help, from every side. Closing a door cannot."""
        region = flood(1 << state.cell, self._free(state), self.stride)
        touching = beside(region, self.stride)
        jobs = [(self.goals, FORWARD)] if touching & self.goals else []
        for index, cell in state.obstacles.items():
            if touching >> index & 1:
                useful = [a for a in (TOGGLE, PICKUP) if rules.interact(a, cell, state.held) != (cell, state.held)]
                jobs += [(1 << index, action) for action in useful]
        if state.held:
            jobs += [(1 << index, DROP) for index in members(region & ~self.no_dropping)]
        for ends, action in jobs:
            sides = (ends >> self.stride, ends >> 1, ends << self.stride, ends << 1)
            yield from (_Errand(ends, action, (d,)) for d, side in enumerate(sides) if side & region)

    def _free(self, state: _State) -> int:
        return self.ground & ~sum(1 << index for index in state.obstacles) | 1 << state.cell

    def _passable(self, state: _State, colours: list[int]) -> int:
        shut = (i for i, cell in state.obstacles.items() if cell >> 7 & 3 == LOCKED and cell >> 4 & 7 not in colours)
        return self.ground & ~sum(1 << index for index in shut)

    def _holding(self, state: _State, thing: int) -> int:
        cells = state.obstacles.items()
        return sum(1 << index for index, cell in cells if cell & 15 in PORTABLE and thing in (cell & LOOK, cell >> 9))

    def _first_obstacle(self, state: _State, ends: int, colours: list[int]) -> int | None:
        """The nearest cell to act on, along a way to `ends` that has the fewest obstacles."""
        free, passable = self._free(state), self._passable(state, colours)
        seen = ends
        while ends:
            if route := Routes(ends, free, self.stride).walk(state.cell, state.direction):
                return route[1] + offset(route[2], self.stride)
            seen = flood(seen, free, self.stride)
            ends = beside(seen, self.stride) & passable & ~seen
            seen |= ends
        return None

    def _put_down(self, state: _State) -> Iterator[_Errand]:
        """Drop what is carried on the nearest cell where it cuts nothing off."""
        free = self._free(state)
        region = flood(1 << state.cell, free, self.stride)
        within_reach = beside(region, self.stride) & (self.ground | self.goals)
        spots = region & ~self.no_dropping
        while route := Routes(spots, free, self.stride).walk(state.cell, state.direction):
            spot = 1 << route[1] + offset(route[2], self.stride)
            left = flood(1 << route[1], free & ~spot, self.stride)
            if not within_reach & ~(left | beside(left, self.stride)):
                yield _Errand(spot, DROP, (route[2],))
                return
            spots &= ~spot
