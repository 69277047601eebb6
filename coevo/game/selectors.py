"""Which of the programs that a search has found join their side's archive."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from coevo.config.plugins import blame, label, resolve
from coevo.config.settings import BUILT_IN
from coevo.errors import BadInput
from coevo.protocols import Domain, Payoffs, Selector
from coevo.records import Directions, Program, Role
from coevo.search.front import pareto_front

_SAME = 1e-5  # payoffs are stored to six decimals
Choice = Callable[[list[Program], Payoffs], Program]  # one of several programs, of which at least one is new


def one_at_a_time(choose: Choice) -> Selector:
    """A selector that repeats a choice among those that are left, until that falls on an archived program."""

    def select(found: list[Program], payoffs: Payoffs, limit: int) -> list[Program]:
        left = list(found)
        chosen: list[Program] = []
        while len(chosen) < limit and unarchived(left, payoffs):
            program = choose(left, payoffs)
            if not unarchived([program], payoffs):
                break
            chosen.append(program)
            left.remove(program)
        return chosen

    return select


def unarchived(programs: Sequence[Program], payoffs: Payoffs) -> list[Program]:
    """Those of the programs that are not in the side's archive."""
    archived = {program.id for program in payoffs.archive}
    return [program for program in programs if program.id not in archived]


def best_of(programs: Sequence[Program], payoffs: Payoffs) -> Program:
    """The best by the side's objectives in order. Of equals, one that is archived already, and then the first.

    If the side has a `margin` and neither of its first two objectives is built in, all within that margin of the best
    on the first are compared on the second. The top of many noisy scores is often a specialist that got lucky, and it
    would crowd out a program that is as good and also wins elsewhere. Progress then breaks ties too.
    """
    order = list(payoffs.objectives)
    margin = payoffs.settings.margin
    if margin is not None and len(order) > 1 and BUILT_IN.keys().isdisjoint(order[:2]):
        if order[0] in ("payoff", "mean_payoff", "worst_payoff"):  # it is a share of their range
            lowest, highest = payoffs.payoff_range
            margin *= highest - lowest
        top = max(program.objectives[order[0]] for program in programs)
        programs = [program for program in programs if program.objectives[order[0]] >= top - margin]
        order[0], order[1] = order[1], order[0]
    archived = {program.id for program in payoffs.archive}

    def rank(program: Program) -> tuple[list[float], bool]:
        values = dict(program.objectives)
        if margin is not None:
            values |= {name: value for name, value in program.score.standing.items() if name not in BUILT_IN}
        costs = [-values[name] if payoffs.objectives[name] == "max" else values[name] for name in order]
        return costs, program.id not in archived

    return min(programs, key=rank)


def diverse(found: list[Program], payoffs: Payoffs, limit: int) -> list[Program]:
    """The best response, the front's best all-rounder, and then programs that differ most from those chosen.

    Those come from the Pareto front and from all that beat the mixture. Two programs differ by the distance between
    their payoffs against each opponent. The built-in objectives are left out: a small program is no answer by that.
    """
    best = best_of(found, payoffs)
    objectives = {name: direction for name, direction in payoffs.objectives.items() if name not in BUILT_IN}
    if limit == 1 or not objectives:
        return unarchived([best], payoffs)

    front = pareto_front(found, objectives)
    opponents = list(best.score.payoffs)
    archived = _archived_profiles(payoffs, opponents)
    profiles = {program.id: _profile(program, opponents, objectives) for program in found}
    new = [
        program
        for program in unarchived([best, *front, *_beating_the_mixture(found, payoffs)], payoffs)
        if not any(np.abs(archived - profiles[program.id]).max(axis=1) < _SAME)
    ]
    chosen = [best] if best in new else []
    gaps = {  # from each candidate to the nearest program that is chosen
        program.id: _distance(profiles[program.id], profiles[best.id]) for program in new
    }
    all_rounder = max(front, key=lambda program: sum(program.objectives[name] for name in list(objectives)[1:]))
    by_id = {program.id: program for program in found}
    while len(chosen) < limit and (gaps := {id: gap for id, gap in gaps.items() if gap >= _SAME}):
        id = all_rounder.id if all_rounder.id in gaps else max(gaps, key=gaps.__getitem__)
        chosen.append(by_id[id])
        gaps = {other: min(gap, _distance(profiles[other], profiles[id])) for other, gap in gaps.items()}
    return chosen


def _beating_the_mixture(found: Sequence[Program], payoffs: Payoffs) -> list[Program]:
    """Those that do better against it than any archived program does."""
    to_beat = float((payoffs.matrix @ payoffs.weights).max()) + _SAME
    return [program for program in found if program.objectives.get("payoff", -np.inf) > to_beat]


def _profile(program: Program, opponents: Sequence[str], objectives: Directions) -> NDArray[np.float64]:
    """Its payoffs against these opponents. If its referee keeps none, its objectives stand in."""
    if opponents:
        return np.array([program.score.payoffs[id] for id in opponents])
    return np.array([program.objectives[name] for name in objectives])


def _archived_profiles(payoffs: Payoffs, opponents: Sequence[str]) -> NDArray[np.float64]:
    if not opponents:
        return np.empty((0, 1))
    places = {opponent.id: at for at, opponent in enumerate(payoffs.opponents)}
    return payoffs.matrix[:, [places[id] for id in opponents]]


def _distance(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    return round(float(np.linalg.norm(first - second)), 6)  # so that no processor's rounding decides a tie


SELECTORS: dict[str, Selector] = {
    "diverse": diverse,
    "best": one_at_a_time(best_of),
    "best-new": one_at_a_time(lambda programs, payoffs: best_of(unarchived(programs, payoffs), payoffs)),
    "first": one_at_a_time(lambda programs, payoffs: unarchived(programs, payoffs)[0]),
}


def selector_named(name: str, domain: Domain, side: Role) -> Selector:
    """The selector that a side's setting `archive` names: one of ours, of the domain's `selectors`, or the user's."""
    of_the_domain: Mapping[str, Selector] = getattr(domain, "selectors", {}).get(side, {})
    selector: Selector = resolve(name, {**of_the_domain, **SELECTORS}, f"game.{side}.archive")
    return selector


def select(domain: Domain, found: Sequence[Program], payoffs: Payoffs, limit: int) -> list[Program]:
    """The new programs that the side's selector chooses among the valid ones."""
    name = payoffs.settings.archive
    valid = {program.id: program for program in found if program.valid}
    if not unarchived(list(valid.values()), payoffs):
        return []
    with blame(name):
        chosen = selector_named(name, domain, payoffs.side)(list(valid.values()), payoffs, limit)
    is_a_choice = isinstance(chosen, list | tuple) and all(isinstance(p, Program) and p.id in valid for p in chosen)
    if not is_a_choice or len(chosen) > limit:
        wanted = f"a list of at most {limit} of the programs that it was given"
        raise BadInput(f"game.{payoffs.side}.archive: {label(name)} must return {wanted}")
    return unarchived([valid[id] for id in dict.fromkeys(program.id for program in chosen)], payoffs)
