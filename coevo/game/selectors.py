"""Which of the programs that a search has found join their side's archive."""

from collections.abc import Callable, Mapping, Sequence

from coevo.config.plugins import blame, label, resolve
from coevo.config.settings import BUILT_IN
from coevo.errors import BadInput
from coevo.protocols import Domain, Payoffs, Selector
from coevo.records import Program, Role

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


SELECTORS: dict[str, Selector] = {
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
