"""Finding a plan that solves a level.

The search is over errands: walk to something and pick it up, open it, or drop what is carried. It follows the errand
that a relaxed level suggests, and tries all others when that leads nowhere, so running out of errands is a proof.
"""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from coevo.errors import Invalid

from . import _rules as rules
from ._layout import Layout
from ._routes import Routes, approaches, beside, cell_set, flood, members, offset
from ._rules import BOX, DOOR, DROP, EMPTY, FORWARD, KEY, KIND_BITS, LOCKED, LOOK_BITS, PICKUP, PORTABLE, TOGGLE

MAX_ERRANDS = 3000


class Event(NamedTuple):
    """The action that ends an errand, and the place that it acts on."""

    x: int
    y: int
    action: int
    cell: int  # as it was before the action


class Plan(NamedTuple):
    actions: bytes
    events: tuple[Event, ...]


class _Errand(NamedTuple):
    """Walk until facing one of the set of cells `ends`, looking in one of `directions`, and then take `action`."""

    ends: int
    action: int
    directions: tuple[int, ...] = (0, 1, 2, 3)


class _State(NamedTuple):
    obstacles: dict[int, int]  # objects, and doors that are not open, by the index of their cell
    held: int
    position: int  # the index of the agent's cell
    direction: int
    plan: Plan  # that leads here


def solve(layout: Layout, limit: int) -> Plan:
    """A plan of at most `limit` actions, not always the shortest. Raises Invalid, saying which way it failed."""
    world = _World(layout)
    frontier = _Frontier(world, limit)
    frontier.add(world.start, detours=0)
    too_long = False
    for _ in range(MAX_ERRANDS):
        chosen = frontier.next_errand()
        if chosen is None:
            break
        state, errand, detours = chosen
        after = world.run(state, errand)
        if after is None:
            continue
        steps = len(after.plan.actions)
        won = errand.action == FORWARD or (layout.target and after.held & LOOK_BITS == layout.target)
        if won and steps <= limit:
            return after.plan
        if steps >= limit:
            too_long = True
        else:
            frontier.add(after, detours)
    else:
        within = f" within {limit} steps" if too_long else ""
        raise Invalid(f"the solver gave up on finding a solution{within}; the level may or may not have one")
    if too_long:
        raise Invalid(f"no solution within {limit} steps, which the step limit of {layout.max_steps} calls for")
    raise Invalid(f"unsolvable: no actions {'pick up the target' if layout.target else 'reach the goal'}")


class _World:
    """What never changes in a level, and the errands that a state allows. Sets of cells are as in `_routes`."""

    def __init__(self, layout: Layout) -> None:
        cells = layout.cells
        kinds = layout.kinds
        self.stride = layout.size[1]
        self.target = layout.target
        self.goals = cell_set(kinds, rules.GOAL)
        self.ground = cell_set(kinds, EMPTY, rules.FLOOR, DOOR, *PORTABLE)  # walkable once obstacles are dealt with
        self.no_dropping = cell_set(kinds, rules.FLOOR, DOOR)
        things = {index: cells.item(index) for index in members(cell_set(kinds, DOOR, *PORTABLE))}
        obstacles = {index: cell for index, cell in things.items() if not rules.can_enter(cell)}
        x, y, direction = layout.agent
        self.start = _State(obstacles, rules.NOTHING, x * self.stride + y, direction, Plan(b"", ()))

    def run(self, state: _State, errand: _Errand) -> _State | None:
        """The state after an errand, or None if the agent cannot get there."""
        routes = Routes(errand.ends, self._free(state), self.stride, errand.directions)
        route = routes.walk(state.position, state.direction)
        if route is None:
            return None
        actions, position, direction = route
        ahead = position + offset(direction, self.stride)
        obstacles = dict(state.obstacles)
        before = obstacles.pop(ahead, EMPTY)
        after, held = rules.interact(errand.action, before, state.held)
        if not rules.can_enter(after):
            obstacles[ahead] = after
        x, y = divmod(ahead, self.stride)
        event = Event(x, y, errand.action, before)
        plan = Plan(state.plan.actions + actions + bytes([errand.action]), (*state.plan.events, event))
        return _State(obstacles, held, position, direction, plan)

    def keys_in_order(self, state: _State) -> list[int] | None:
        """The key colours that could be had in turn if hands were never full; None if even then the task fails."""
        colours = [rules.colour_of(state.held)] if state.held & KIND_BITS == KEY else []
        while True:
            region = flood(1 << state.position, self._passable(state, colours), self.stride)
            within_reach = [cell for index, cell in state.obstacles.items() if region >> index & 1]
            within_reach.append(state.held)
            new_colours = _key_colours(within_reach).difference(colours)
            if not new_colours:
                break
            colours += sorted(new_colours)
        if self.target:
            can_win = any(rules.is_or_holds(cell, self.target) for cell in within_reach)
        else:
            can_win = bool(beside(region, self.stride) & self.goals)
        return colours if can_win else None

    def advice(self, state: _State, colours: list[int]) -> Iterator[_Errand]:
        """The errand that deals with the first obstacle on the way, or on the way to its key."""
        wanted = self.target
        while True:
            ends = self._cells_with(state, wanted) if wanted else self.goals
            nearest = self._first_obstacle(state, ends, colours)
            if nearest is None:  # what we want is inside the box in our hands
                yield from self._put_down(state)
                return
            if nearest not in state.obstacles:
                yield _Errand(ends, FORWARD)
                return
            cell = state.obstacles[nearest]
            kind, colour, door_state, contents = rules.decode(cell)
            if kind == DOOR and door_state == LOCKED and state.held != rules.encode(KEY, colour):
                # Go for its key instead, through only those doors whose keys come before it.
                wanted = rules.encode(KEY, colour)
                colours = colours[: colours.index(colour)]
                continue
            is_box_to_open = kind == BOX and cell & LOOK_BITS != self.target and contents in (wanted, rules.NOTHING)
            if kind == DOOR or is_box_to_open:
                yield _Errand(1 << nearest, TOGGLE)
            elif state.held:
                yield from self._put_down(state)
            else:
                yield _Errand(1 << nearest, PICKUP)
            return

    def all_errands(self, state: _State) -> Iterator[_Errand]:
        """Everything that can help, from every side. Closing a door cannot."""
        region = flood(1 << state.position, self._free(state), self.stride)
        touching = beside(region, self.stride)
        jobs = [(self.goals, FORWARD)] if touching & self.goals else []
        for index, cell in state.obstacles.items():
            if touching >> index & 1:
                for action in (TOGGLE, PICKUP):
                    if rules.interact(action, cell, state.held) != (cell, state.held):
                        jobs.append((1 << index, action))
        if state.held:
            jobs += [(1 << index, DROP) for index in members(region & ~self.no_dropping)]
        for ends, action in jobs:
            for direction, standing_places in enumerate(approaches(ends, self.stride)):
                if standing_places & region:
                    yield _Errand(ends, action, (direction,))

    def _free(self, state: _State) -> int:
        """The cells that can be walked on now."""
        blocked = 0
        for index in state.obstacles:
            blocked |= 1 << index
        return (self.ground & ~blocked) | (1 << state.position)

    def _passable(self, state: _State, colours: list[int]) -> int:
        """The cells that could be walked on if objects were moved and doors opened, with keys of these colours."""
        shut = 0
        for index, cell in state.obstacles.items():
            if cell & KIND_BITS == DOOR and rules.state_of(cell) == LOCKED and rules.colour_of(cell) not in colours:
                shut |= 1 << index
        return self.ground & ~shut

    def _cells_with(self, state: _State, thing: int) -> int:
        """The cells on which that object lies, by itself or in a box."""
        found = 0
        for index, cell in state.obstacles.items():
            if cell & KIND_BITS in PORTABLE and rules.is_or_holds(cell, thing):
                found |= 1 << index
        return found

    def _first_obstacle(self, state: _State, ends: int, colours: list[int]) -> int | None:
        """The nearest cell to act on, along a way to `ends` that has the fewest obstacles."""
        free = self._free(state)
        passable = self._passable(state, colours)
        seen = ends
        while ends:
            if route := Routes(ends, free, self.stride).walk(state.position, state.direction):
                _, position, direction = route
                return position + offset(direction, self.stride)
            # They are out of reach, so the obstacles around them become the ends.
            seen = flood(seen, free, self.stride)
            ends = beside(seen, self.stride) & passable & ~seen
            seen |= ends
        return None

    def _put_down(self, state: _State) -> Iterator[_Errand]:
        """Drop what is carried on the nearest cell where it cuts nothing off."""
        free = self._free(state)
        region = flood(1 << state.position, free, self.stride)
        within_reach = beside(region, self.stride) & (self.ground | self.goals)
        spots = region & ~self.no_dropping
        while route := Routes(spots, free, self.stride).walk(state.position, state.direction):
            _, position, direction = route
            spot = 1 << (position + offset(direction, self.stride))
            region_after = flood(1 << position, free & ~spot, self.stride)
            cut_off = within_reach & ~(region_after | beside(region_after, self.stride))
            if not cut_off:
                yield _Errand(spot, DROP, (direction,))
                return
            spots &= ~spot


class _Frontier:
    """The errands that are still to be tried. Those that take the fewest detours from the advice come first."""

    def __init__(self, world: _World, limit: int) -> None:
        self._world = world
        self._limit = limit
        self._order = itertools.count(0, -1)  # among equals, the latest first
        self._heap: list[tuple[int, int, _State, Iterator[_Errand]]] = []
        self._fewest_steps: dict[object, int] = {}

    def add(self, state: _State, detours: int) -> None:
        """Queue a state's errands, unless it has been reached as quickly before, or cannot lead to a win."""
        key = (frozenset(state.obstacles.items()), state.held, state.position, state.direction)
        steps = len(state.plan.actions)
        if steps >= self._fewest_steps.get(key, self._limit):
            return
        colours = self._world.keys_in_order(state)
        if colours is None:
            return
        self._fewest_steps[key] = steps
        heapq.heappush(self._heap, (detours + 1, next(self._order), state, self._world.all_errands(state)))
        heapq.heappush(self._heap, (detours, next(self._order), state, self._world.advice(state, colours)))

    def next_errand(self) -> tuple[_State, _Errand, int] | None:
        """A state, an errand to run from it, and the detours taken by then. None once all have been tried."""
        while self._heap:
            detours, _, state, errands = self._heap[0]
            errand = next(errands, None)
            if errand is not None:
                return state, errand, detours
            heapq.heappop(self._heap)
        return None


def _key_colours(cells: list[int]) -> set[int]:
    """The colours of the keys among these cells, and of those inside them."""
    colours = set()
    for cell in cells:
        kind = cell & KIND_BITS
        if kind == KEY:
            colours.add(rules.colour_of(cell))
        elif kind == BOX:
            contents = rules.contents_of(cell)
            if contents & KIND_BITS == KEY:
                colours.add(rules.colour_of(contents))
    return colours
