"""The privileged driver. It knows the lights' timing and everybody's plans, and has several tries at a level."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.records import Outcome
from coevo.sandbox.host import Controls

from ..levels.batch import STEP_LIMIT
from ..levels.domain import Play
from ..levels.generated import Proof
from . import _rules as rules
from ._layout import ONCOMING, ROUTE, Layout, town_of
from ._observer import POINTS, SCALARS
from ._simulator import Simulator

PROOF_SHARE = 0.9  # of the time limit
_STYLES = ((11, True), (14, False), (8, True), (11, False), (14, True), (8, False))  # top speed, and whether it waits
_BRAKING = 4.0


def solve(layouts: Sequence[Layout], controls: Controls) -> list[Proof | Invalid]:
    results: dict[int, Proof | Invalid] = {}
    for style in _STYLES:
        if not (unproved := [at for at in range(len(layouts)) if not isinstance(results.get(at), Proof)]):
            break
        simulator = Simulator([layouts[at] for at in unproved], controls, Play())
        while len(simulator.live):
            simulator.step(controls.unpack(controls.pack(_drive(simulator, *style))), {})
        for episode, at in enumerate(unproved):
            outcome, allowed = simulator.outcomes[episode], int(PROOF_SHARE * town_of(layouts[at]).steps)
            if outcome.payoff and outcome.steps <= allowed:
                results[at] = Proof(layouts[at], controls.unpack(outcome.actions), _features(layouts[at]))
            else:
                results.setdefault(at, _failure(outcome, allowed))
    return [results[at] for at in range(len(layouts))]


def _failure(outcome: Outcome, allowed: int) -> Invalid:
    if outcome.payoff or outcome.reason == STEP_LIMIT:
        return Invalid(f"the solver gave up: no solution within {allowed} steps; traffic holds the driver up too long")
    first = f"the first {outcome.reason} after {outcome.steps * rules.DT:.1f} s"
    return Invalid(f"the solver gave up: none of its {len(_STYLES)} drives got through; {first}. Give more warning")


def _drive(simulator: Simulator, cruise: float, waits: bool) -> Any:
    traffic, agent, rows = simulator.traffic, simulator.agent, simulator.seen()
    seen, speed = dict(zip(SCALARS, rows.T, strict=False)), agent.speed
    route, curvature = np.split(rows[:, len(SCALARS) :][:, : 3 * POINTS], [2 * POINTS], axis=1)

    def reaching(final: Any, distance: Any) -> Any:
        """The highest speed from which braking gets down to `final` in that distance."""
        return np.sqrt(final**2 + 2 * _BRAKING * np.maximum(0, (distance.T - rules.DT * speed).T))

    for_walkers = np.sqrt(2 * _BRAKING * np.maximum(0.3, _warnings(simulator) - 6))
    lurking = traffic.walks & traffic.present & ~traffic.moving
    index, gap = simulator.next_junction()
    too_late = (traffic.green[index] > 0) & (traffic.until_red[index] < gap / np.maximum(speed, 3) + 0.5)
    hold = (too_late | (waits & _junction_is_busy(simulator, index))) & (gap > speed**2 / (2 * rules.BRAKE))
    targets = [
        np.full(len(speed), cruise),
        reaching(np.sqrt(4.5 / np.maximum(abs(curvature), 1e-3)), np.tile(4.0 * np.arange(POINTS), (len(speed), 1))),
        reaching(np.maximum(0, seen["lead_speed"] - 2) * (seen["lead_distance"] > 3), seen["lead_distance"] - 3),
        reaching(0, seen["pedestrian_distance"] - 1.5),
        np.where(lurking, reaching(for_walkers, traffic.trigger - agent.along[:, None]), np.inf),
        np.where(hold, reaching(0, np.minimum(gap, rules.NOTHING) - 1), np.inf),
    ]
    change = (np.column_stack(targets).min(axis=1) - speed) / rules.DT
    share = ((speed - 7) / 8).clip(0, 1)[:, None]
    x, y = (route[:, 0:2] * (1 - share) + route[:, 2:4] * share).T
    steer = np.arctan(rules.WHEELBASE * 2 * y / (x * x + y * y + rules.WHEELBASE * x)) / rules.MAX_STEER
    return np.column_stack([steer, change / rules.THROTTLE, -change / rules.BRAKE])


def _warnings(simulator: Simulator) -> Any:
    """How far from each pedestrian the agent will be as they set off."""
    traffic = simulator.traffic
    trigger = np.where(traffic.walks, traffic.trigger, 0).clip(0)
    return abs(traffic.position - traffic.at(traffic.route_first[:, None] + trigger.astype(int))[0])


def _junction_is_busy(simulator: Simulator, index: tuple[Any, Any]) -> Any:
    """Whether a car of the next junction is on its way, and has yet to clear it."""
    traffic, (rows, number) = simulator.traffic, index
    coming = (traffic.junction == number[:, None]) & np.isfinite(traffic.due) & (traffic.along < rules.ARM + 17)
    held = traffic.on_cross_road[rows, :, number] & (traffic.along < rules.ARM - rules.LENGTH / 2)
    return (coming & ~held).any(axis=1)


def _features(layout: Layout) -> list[float]:
    town = town_of(layout)
    walkers = [call[-1] for call in layout.calls if call[0] == "pedestrian"]
    counts = [
        sum(abs(call[1]) / 90 * 15 / call[2] for call in layout.calls if call[0] == "bend"),
        sum(junction.turn > 0 for junction in town.junctions),
        sum(junction.turn < 0 for junction in town.junctions),
        sum(junction.green > 0 for junction in town.junctions),
        sum(actor.path == ROUTE for actor in town.actors),
        sum(actor.stop_seconds > 0 for actor in town.actors),
        sum(actor.path == ONCOMING for actor in town.actors) / 3,
        sum(actor.junction >= 0 for actor in town.actors) / 2,
        len(walkers),
        sum(10 / warning for warning in walkers),
        town.length / 400,
    ]
    return [1 - 0.5**count for count in counts]
