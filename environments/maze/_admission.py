"""The gates that a generator must pass on every seed that is used."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from coevo.errors import Invalid

from ..levels.building import on_seed
from ..levels.domain import Admission
from . import _rules as rules
from ._layout import Layout, checked
from ._simulator import replay
from ._solver import Plan, solve

PROOF_SHARE = 0.75  # of the step limit, so that a policy need not be perfect
MOST_BOXES = 16  # where one must be opened: the solver sees inside them, and a policy has to try them all


def admit(built: Sequence[Any], seeds: Sequence[int]) -> Admission:
    layouts, plans = [], []
    for index, plain in enumerate(built):
        with on_seed(seeds, index):
            layouts.append(layout := checked(plain))
            plans.append(solve(layout, int(PROOF_SHARE * layout.max_steps)))
            _check_fairness(layout, plans[-1])
    # The solver only proposes. The proof is that the simulator, which scores policies, accepts its actions.
    outcomes = replay(layouts, [plan.actions for plan in plans]).outcomes
    for episode, seed in enumerate(seeds):
        if not outcomes[episode].payoff:
            raise Invalid(f"seed {seed}: the solver gave up: its plan failed when replayed")
    sizes = {layout.size for layout in layouts}
    frame = sizes.pop() if len(sizes) == 1 else (rules.MAX_SIDE, rules.MAX_SIDE)
    proved = list(zip(layouts, plans, strict=True))
    return Admission(
        [replace(layout, frame=frame, milestones=_milestones(layout, plan)) for layout, plan in proved],
        tuple(np.mean([_features(layout, plan) for layout, plan in proved], axis=0).tolist()),
    )


def _check_fairness(layout: Layout, plan: Plan) -> None:
    finds = any(action == rules.TOGGLE and cell & 15 == rules.BOX and cell >> 9 for _, _, action, cell in plan.events)
    if finds and (boxes := layout.kinds.count(rules.BOX)) > MOST_BOXES:
        raise Invalid(f"what the agent needs is hidden among {boxes} boxes, and the limit is {MOST_BOXES}")


def _milestones(layout: Layout, plan: Plan) -> tuple[tuple[int, int], ...]:
    """Where the plan acts on the level's own things. Where it parks an object is its own affair."""
    cells = layout.cells
    return tuple(dict.fromkeys((x, y) for x, y, _, _ in plan.events if cells[x, y] != rules.EMPTY))


def _features(layout: Layout, plan: Plan) -> list[float]:
    """What a level asks for, each from 0 to 1. Novelty is the distance between generators' mean features."""
    toggled = [rules.decode(cell) for _, _, action, cell in plan.events if action == rules.TOGGLE]
    present = np.bincount(layout.cells[1:-1, 1:-1].ravel() & 15, minlength=10).tolist()
    counts = [
        sum(state == rules.CLOSED for _, _, state, _ in toggled),
        sum(state == rules.LOCKED for _, _, state, _ in toggled),
        sum(kind == rules.BOX for kind, _, _, _ in toggled),
        sum(action == rules.DROP for _, _, action, _ in plan.events),
        present[rules.DOOR] / 2,
        sum(present[kind] for kind in rules.PORTABLE) / 8,
    ]
    kinds = [bool(layout.target), bool(present[rules.LAVA]), bool(present[rules.WALL]) / 2]
    return [*(1 - 0.5**count for count in counts), *kinds, min(1.0, len(plan.actions) / 200)]
