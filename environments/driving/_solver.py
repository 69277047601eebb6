"""The privileged driver. It knows the lights' timing and everybody's plans, and has several tries at a level."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coevo.errors import Invalid
from coevo.records import Outcome
from coevo.sandbox import Controls

from ..levels.batch import STEP_LIMIT, as_received
from ..levels.episodes import Play
from ..levels.generated import Proof
from . import _rules as rules
from ._layout import Layout
from ._observer import CURVATURE_COLUMNS, POINTS, ROUTE_COLUMNS, SCALARS
from ._simulator import Simulator
from ._town import ONCOMING, ROUTE

PROOF_SHARE = 0.9  # of the time limit, so that a policy need not be perfect
_BRAKING = 4.0  # the deceleration that the driver plans with
_CORNERING = 4.5  # the acceleration sideways that it allows
_PAST_JUNCTION = rules.ARM + 17  # along a crossing car's path


class _Style(NamedTuple):
    top_speed: float
    waits: bool  # at a junction, until its cars have passed


_STYLES = (_Style(11, True), _Style(14, False), _Style(8, True), _Style(11, False), _Style(14, True), _Style(8, False))


def solve(layouts: Sequence[Layout], controls: Controls) -> list[Proof | Invalid]:
    """For each level, a proof from the first style that gets through in time, or else why the first style failed."""
    results: dict[int, Proof | Invalid] = {}
    for style in _STYLES:
        unproved = [index for index in range(len(layouts)) if not isinstance(results.get(index), Proof)]
        if not unproved:
            break
        simulator = Simulator([layouts[index] for index in unproved], controls, Play())
        while len(simulator.live):
            simulator.step(as_received(controls, _actions(simulator, style)), {})
        for episode, index in enumerate(unproved):
            layout = layouts[index]
            outcome = simulator.outcomes[episode]
            allowed = int(PROOF_SHARE * layout.town.steps)
            if outcome.payoff and outcome.steps <= allowed:
                results[index] = Proof(layout, controls.unpack(outcome.actions), _features(layout))
            else:
                results.setdefault(index, _failure(outcome, allowed))
    return [results[index] for index in range(len(layouts))]


def _failure(outcome: Outcome, allowed: int) -> Invalid:
    if outcome.payoff or outcome.reason == STEP_LIMIT:
        return Invalid(f"the solver gave up: no solution within {allowed} steps; traffic holds the driver up too long")
    first = f"the first {outcome.reason} after {outcome.steps * rules.DT:.1f} s"
    return Invalid(f"the solver gave up: none of its {len(_STYLES)} drives got through; {first}. Give more warning")


def _actions(simulator: Simulator, style: _Style) -> Any:
    """Steer as the helper `drive` does, and go as fast as is safe. A negative throttle or brake is clipped later."""
    seen = simulator.seen()
    speed = simulator.agent.speed
    acceleration = (_safe_speed(simulator, seen, style) - speed) / rules.DT
    route = seen[:, ROUTE_COLUMNS]
    share = ((speed - 7) / 8).clip(0, 1)[:, None]
    x, y = (route[:, 0:2] * (1 - share) + route[:, 2:4] * share).T
    steer = np.arctan(rules.WHEELBASE * 2 * y / (x * x + y * y + rules.WHEELBASE * x)) / rules.MAX_STEER
    return np.column_stack([steer, acceleration / rules.THROTTLE, -acceleration / rules.BRAKE])


def _safe_speed(simulator: Simulator, seen: Any, style: _Style) -> Any:
    """The lowest of the speeds that bends, cars, pedestrians and the next junction allow."""
    traffic = simulator.traffic
    speed = simulator.agent.speed
    scalars = dict(zip(SCALARS, seen.T, strict=False))

    def slowing_to(final: Any, distance: Any) -> Any:
        """The highest speed from which braking gets down to `final` in that distance, less one step's travel."""
        return np.sqrt(final**2 + 2 * _BRAKING * np.maximum(0, (distance.T - rules.DT * speed).T))

    bend_speeds = np.sqrt(_CORNERING / np.maximum(abs(seen[:, CURVATURE_COLUMNS]), 1e-3))
    bend_distances = np.tile(rules.SPACING * np.arange(POINTS, dtype=float), (len(speed), 1))
    for_bends = slowing_to(bend_speeds, bend_distances)

    lead_gap = scalars["lead_distance"] - 3
    following_speed = np.where(lead_gap > 0, np.maximum(0, scalars["lead_speed"] - 2), 0.0)
    for_lead_car = slowing_to(following_speed, lead_gap)

    for_pedestrian = slowing_to(0, scalars["pedestrian_distance"] - 1.5)

    # Where somebody who waits will set off, be slow enough to stop for them.
    waiting = traffic.walks & traffic.present & ~traffic.moving
    trigger_speeds = np.sqrt(2 * _BRAKING * np.maximum(0.3, _warning_distances(simulator) - 6))
    trigger_distances = traffic.trigger - simulator.agent.along[:, None]
    for_waiting = np.where(waiting, slowing_to(trigger_speeds, trigger_distances), np.inf)

    index, gap = simulator.next_junction()
    should_stop = (traffic.green[index] > 0) & (traffic.until_red[index] < gap / np.maximum(speed, 3) + 0.5)
    if style.waits:
        should_stop |= _junction_is_busy(simulator, index)
    can_stop = gap > speed**2 / (2 * rules.BRAKE)
    for_junction = np.where(should_stop & can_stop, slowing_to(0, np.minimum(gap, rules.NOTHING) - 1), np.inf)

    top_speed = np.full(len(speed), style.top_speed)
    return np.column_stack([top_speed, for_bends, for_lead_car, for_pedestrian, for_waiting, for_junction]).min(axis=1)


def _warning_distances(simulator: Simulator) -> Any:
    """How far from each pedestrian the agent will be as they set off."""
    traffic = simulator.traffic
    trigger = np.where(traffic.walks, traffic.trigger, 0).clip(0)
    trigger_points, _ = traffic.lookup(traffic.route_starts[:, None] + trigger.astype(int))
    return abs(traffic.position - trigger_points)


def _junction_is_busy(simulator: Simulator, index: tuple[Any, Any]) -> Any:
    """Whether a car of the next junction is on its way, and has yet to clear it."""
    traffic = simulator.traffic
    rows, number = index
    coming = (traffic.junction == number[:, None]) & np.isfinite(traffic.due) & (traffic.along < _PAST_JUNCTION)
    held_by_light = traffic.on_cross_road[rows, :, number] & (traffic.along < rules.ARM - rules.LENGTH / 2)
    return (coming & ~held_by_light).any(axis=1)


def _features(layout: Layout) -> list[float]:
    """What a level asks for, each from 0 to 1. Novelty is the distance between generators' mean features."""
    town = layout.town
    bends = [arguments for name, *arguments in layout.calls if name == "bend"]
    warnings = [arguments[-1] for name, *arguments in layout.calls if name == "pedestrian"]  # their triggers
    amounts = [
        sum(abs(degrees) / 90 * 15 / radius for degrees, radius in bends),
        sum(junction.turn > 0 for junction in town.junctions),
        sum(junction.turn < 0 for junction in town.junctions),
        sum(junction.green > 0 for junction in town.junctions),
        sum(actor.path == ROUTE for actor in town.actors),
        sum(actor.stop_seconds > 0 for actor in town.actors),
        sum(actor.path == ONCOMING for actor in town.actors) / 3,
        sum(actor.junction >= 0 for actor in town.actors) / 2,
        len(warnings),
        sum(10 / warning for warning in warnings),
        town.length / 400,
    ]
    return [1 - 0.5**amount for amount in amounts]
