"""Many episodes stepped together, under MiniGrid's rules."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.records import Outcome

from ..levels.batch import STALLED, STEP_LIMIT
from . import _rules as rules
from ._layout import Layout
from ._observer import CHANGE, Observer

# A pose is one integer: episode << 12 | x << 7 | y << 2 | direction. So `pose >> 2` indexes the flat grid, in which
# every episode has 32x32 cells and what a level does not fill blocks the way.
_STRIDE = np.array([x << 7 if x else y << 2 for x, y in rules.AHEAD])
_EVENT = 1 << 40


def _changes() -> NDArray[np.int64]:
    """What is added to a pose, by the cell ahead, whether hands are full, the action and the direction.
    Where more happens than a turn or a move, it is `_EVENT`."""
    table = np.zeros((512, 2, 8, 4), np.int64)
    table[:, :, rules.LEFT], table[:, :, rules.RIGHT] = (3, -1, -1, -1), (1, 1, 1, -3)
    for cell in range(512):
        table[cell, :, rules.FORWARD] = (
            _EVENT if cell & 15 in (rules.GOAL, rules.LAVA) else _STRIDE * rules.can_enter(cell)
        )
        for full, held in enumerate((rules.NOTHING, rules.encode(rules.KEY, cell >> 4 & 7))):
            for action in (rules.PICKUP, rules.DROP, rules.TOGGLE):
                if rules.interact(action, cell, held) != (cell, held):
                    table[cell, full, action] = _EVENT
    return table.ravel()


_CHANGES = _changes()
_COLUMNS = np.array([[pose >> 7, pose >> 2 & 31, pose & 3] for pose in range(4096)], np.uint8)


class Simulator:
    """Turns and moves are array operations. The rarer events, which change a cell or end an episode, are a loop.

    With `cut_stalls` an episode ends once it is seen to return to an earlier state. That loses nothing for a
    policy without memory or randomness, which would go round in that circle until the step limit.
    """

    def __init__(self, layouts: Sequence[Layout], cut_stalls: bool = False) -> None:
        self.layouts, count = layouts, len(layouts)
        self.grids = np.zeros((count, 32, 32), np.uint16)
        for grid, layout in zip(self.grids, layouts, strict=True):
            grid[: layout.size[0], : layout.size[1]] = layout.cells
        self.held = [rules.NOTHING] * count
        self.changed: list[set[tuple[int, int]]] = [set() for _ in layouts]
        self.outcomes: dict[int, Outcome] = {}
        self.live: Any = np.arange(count)
        self.steps = 0
        self._flat = self.grids.reshape(-1)
        starts = (layout.agent for layout in layouts)
        self._poses = np.array([e << 12 | x << 7 | y << 2 | d for e, (x, y, d) in enumerate(starts)], np.int64)
        self._last_poses: dict[int, int] = {}
        self._limits = {layout.max_steps for layout in layouts}
        self._actions = np.zeros((max(self._limits), count), np.uint8)
        self._hands = np.zeros(count, np.int64)  # by live row: 32 if full, as `_CHANGES` is indexed
        self._news: list[bytes] = []
        self._cut_stalls, self._next_mark = cut_stalls, 1
        self._worlds = np.zeros(count, np.int64)  # a hash of each episode's changes
        self._marks = self._poses.copy()

    def pose(self, episode: int) -> tuple[int, int, int]:
        pose = self._last_poses.get(episode)
        if pose is None:
            pose = int(self._poses[np.searchsorted(self.live, episode)])
        return pose >> 7 & 31, pose >> 2 & 31, pose & 3

    def observer(self) -> Observer:
        """Call it before the first step."""
        frames = [self.grids[e, : layout.frame[0], : layout.frame[1]] for e, layout in enumerate(self.layouts)]
        return Observer(frames, [layout.target for layout in self.layouts])

    def message(self) -> bytes:
        news, self._news = self._news, []
        return b"".join([len(news).to_bytes(4), *news, _COLUMNS.take(self._poses & 4095, axis=0).tobytes("F")])

    def step(self, actions: NDArray[np.uint8], faults: Mapping[int, str]) -> None:
        self._actions[self.steps][self.live] = actions
        self.steps += 1
        poses = self._poses
        directions = poses & 3
        ahead = (poses + _STRIDE[directions]) >> 2
        cells = self._flat[ahead]
        changes = _CHANGES[directions + self._hands + ((cells & 511) << 6) + (actions << 2)]
        endings = dict(faults)  # why each episode was lost, or "" for a win
        for row in (changes == _EVENT).nonzero()[0].tolist():
            changes[row] = 0
            episode, cell, action = self.live.item(row), cells.item(row), actions.item(row)
            if episode in faults:
                continue
            if action == rules.FORWARD:
                changes[row] = _STRIDE[directions[row]]
                endings[episode] = "walked into lava" if cell == rules.LAVA else ""
            elif self._interact(row, episode, ahead.item(row), cell, action):
                endings[episode] = ""
        poses += changes
        if self._cut_stalls:
            for episode in self._stalled():
                endings.setdefault(episode, STALLED)
        if self.steps in self._limits:
            for episode in self.live.tolist():
                if self.layouts[episode].max_steps == self.steps:
                    endings.setdefault(episode, STEP_LIMIT)
        if endings:
            self._end(endings, faults)

    def _interact(self, row: int, episode: int, index: int, cell: int, action: int) -> bool:
        """Apply the action to the cell at `index`, and say whether it wins."""
        after, held = rules.interact(action, cell, self.held[episode])
        if after == cell:
            return False
        self._flat[index], self.held[episode] = after, held
        self._hands[row] = 32 if held else 0
        self.changed[episode].add(place := (index >> 5 & 31, index & 31))
        self._worlds[episode] ^= hash((index & 1023, cell)) ^ hash((index & 1023, after))
        self._news.append(CHANGE.pack(row, *place, after & 511, held & rules.LOOK))
        return held != rules.NOTHING and held & rules.LOOK == self.layouts[episode].target

    def _stalled(self) -> list[int]:
        """Brent's cycle test: compare with one marked state, and move the mark at growing intervals."""
        states = self._poses ^ self._worlds[self.live]
        stalled: list[int] = self.live[states == self._marks].tolist()
        if self.steps == self._next_mark:
            self._marks, self._next_mark = states, self.steps + 4 + self.steps // 4
        return stalled

    def _end(self, endings: Mapping[int, str], faults: Mapping[int, str]) -> None:
        going = np.ones(len(self.live), np.bool_)
        for (episode, reason), row in zip(endings.items(), self.live.searchsorted(list(endings)), strict=True):
            going[row] = False
            self._news.append(CHANGE.pack(row, 0, 0, 0, 0))
            fault = episode in faults
            steps, won = self.steps - fault, not (reason or fault)
            self._last_poses[episode] = self._poses.item(row)
            self.outcomes[episode] = Outcome(
                float(won), steps, reason, fault, 0.0, self._actions[:steps, episode].tobytes()
            )
        self.live, self._poses = self.live[going], self._poses[going]
        self._hands, self._marks = self._hands[going], self._marks[going]


def replay(layouts: Sequence[Layout], plans: Sequence[bytes]) -> Simulator:
    """Play fixed actions, one sequence for each level. An episode that outlasts its actions is lost."""
    simulator = Simulator(layouts)
    table = np.full((max(map(len, plans)) + 1, len(plans)), rules.DONE, np.uint8)
    for column, plan in zip(table.T, plans, strict=True):
        column[: len(plan)] = list(plan)
    while len(live := simulator.live):
        spent = {episode: "ran out of actions" for episode in live.tolist() if len(plans[episode]) == simulator.steps}
        simulator.step(table[simulator.steps, live], spent)
    return simulator
