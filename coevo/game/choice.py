"""Which of the programs measured in a round joins the archive."""

from collections.abc import Collection, Sequence

from coevo.config.settings import BUILT_IN, EnvironmentSide, PolicySide
from coevo.records import Directions, Program


def choose(
    measured: Sequence[Program], archived: Collection[str], side: EnvironmentSide | PolicySide, objectives: Directions
) -> Program | None:
    """None if nothing new is valid, or, under "best", if an archived program is still the best."""
    valid = [program for program in measured if program.valid]
    new = [program for program in valid if program.id not in archived]
    if not new:
        return None
    if side.archive == "first":
        return new[0]
    if isinstance(side, EnvironmentSide) and side.archive == "simplest" and (teachers := _teachers(new, side)):
        return _best(teachers, objectives, archived)
    margin = side.margin if isinstance(side, PolicySide) else None
    best = _best(valid if side.archive == "best" else new, objectives, archived, margin)
    return None if best.id in archived else best


def _teachers(programs: Sequence[Program], side: EnvironmentSide) -> list[Program]:
    """The smallest of the novel environments that fail often enough. One that is sometimes solved may be a little
    larger than one that never is, because flat zero gives search no slope."""
    useful = [
        program
        for program in programs
        if program.objectives.get("failure", 1) > side.min_failure
        and program.objectives.get("novelty", side.min_novelty) >= side.min_novelty
    ]
    sizes = [p.objectives.get("size", 1) * (1.25 if p.objectives.get("failure") == 1 else 1) for p in useful]
    return [program for program, size in zip(useful, sizes, strict=True) if size == min(sizes)]


def _best(
    programs: Sequence[Program], objectives: Directions, archived: Collection[str], margin: float | None = None
) -> Program:
    """Objectives in order; of equals, one already archived.

    With a `margin`, all within it of the best on the first objective are compared on the second, if both are payoffs.
    The top of many noisy scores is often a specialist that got lucky, and it would crowd out a policy that is as good
    and also wins elsewhere. Progress then breaks ties too.
    """
    order = list(objectives)
    if margin is not None and len(order) > 1 and not BUILT_IN.keys() & order[:2]:
        top = max(program.objectives[order[0]] for program in programs)
        programs = [program for program in programs if program.objectives[order[0]] >= top - margin]
        order[:2] = order[1::-1]

    def rank(program: Program) -> list[float]:
        dense = {} if margin is None else {k: v for k, v in program.score.standing.items() if k not in BUILT_IN}
        values = {**program.objectives, **dense}
        return [
            *(values[name] * (-1 if objectives[name] == "max" else 1) for name in order),
            program.id not in archived,
        ]

    return min(programs, key=rank)
