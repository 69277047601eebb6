"""Proving that a level is solvable and fair, and measuring what it asks for."""

from dataclasses import replace

import numpy as np

from coevo.errors import Invalid

from ..levels.generated import Proof
from . import _rules as rules
from ._layout import Layout
from ._solver import Plan, solve

PROOF_SHARE = 0.75  # of the step limit, so that a policy need not be perfect
MOST_BOXES = 16  # where one must be opened: the solver sees inside them, and a policy has to try them all
_LONG_PLAN = 200  # steps


def prove(layout: Layout) -> Proof | Invalid:
    """A proof whose level has its milestones, or the reason why there is none."""
    try:
        plan = solve(layout, int(PROOF_SHARE * layout.max_steps))
        _check_fairness(layout, plan)
    except Invalid as rejection:
        return rejection
    return Proof(replace(layout, milestones=_milestones(layout, plan)), plan.actions, _features(layout, plan))


def _check_fairness(layout: Layout, plan: Plan) -> None:
    unpacks_a_box = any(event.action == rules.TOGGLE and rules.contents_of(event.cell) for event in plan.events)
    if not unpacks_a_box:
        return
    boxes = layout.kinds.count(rules.BOX)
    if boxes > MOST_BOXES:
        raise Invalid(f"what the agent needs is hidden among {boxes} boxes, and the limit is {MOST_BOXES}")


def _milestones(layout: Layout, plan: Plan) -> tuple[tuple[int, int], ...]:
    """Where the plan acts on the things that the level began with. A policy may put objects down wherever it likes."""
    cells = layout.cells
    places = [(event.x, event.y) for event in plan.events]
    return tuple(place for place in dict.fromkeys(places) if cells[place] != rules.EMPTY)


def _features(layout: Layout, plan: Plan) -> list[float]:
    """What a level asks for, each from 0 to 1. Novelty is the distance between generators' mean features."""
    toggled = [event.cell for event in plan.events if event.action == rules.TOGGLE]
    inner_kinds = layout.cells[1:-1, 1:-1].ravel() & rules.KIND_BITS
    present = np.bincount(inner_kinds, minlength=len(rules.KINDS)).tolist()
    counts = [
        sum(rules.state_of(cell) == rules.CLOSED for cell in toggled),
        sum(rules.state_of(cell) == rules.LOCKED for cell in toggled),
        sum(rules.kind_of(cell) == rules.BOX for cell in toggled),
        sum(event.action == rules.DROP for event in plan.events),
        present[rules.DOOR] / 2,
        sum(present[kind] for kind in rules.PORTABLE) / 8,
    ]
    flags = [bool(layout.target), bool(present[rules.LAVA]), bool(present[rules.WALL]) / 2]
    length = min(1.0, len(plan.actions) / _LONG_PLAN)
    return [*(1 - 0.5**count for count in counts), *flags, length]
