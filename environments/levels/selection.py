"""The selector `simplest`, which keeps a curriculum learnable."""

from coevo.game import best_of, one_at_a_time, unarchived
from coevo.protocols import Payoffs, Program

_NEVER_SOLVED = 1.25  # such a generator counts as this much larger, because a flat zero gives search no slope


def _simplest(programs: list[Program], payoffs: Payoffs) -> Program:
    """The smallest of the new generators that are novel and fail the mixture often enough; or else the best new one."""
    new = unarchived(programs, payoffs)
    teachers = [program for program in new if _teaches(program, payoffs)]
    if not teachers:
        return best_of(new, payoffs)
    smallest = min(map(_size, teachers))
    return best_of([program for program in teachers if _size(program) == smallest], payoffs)


def _teaches(program: Program, payoffs: Payoffs) -> bool:
    """A threshold on what is no objective is met."""
    objectives, settings = program.objectives, payoffs.settings
    is_hard = objectives.get("failure", 1) > (settings.min_failure or 0)
    is_novel = "novelty" not in objectives or objectives["novelty"] >= (settings.min_novelty or 0)
    return is_hard and is_novel


def _size(program: Program) -> float:
    size = program.objectives.get("size", 1)
    return size * _NEVER_SOLVED if program.objectives.get("failure") == 1 else size


simplest = one_at_a_time(_simplest)
