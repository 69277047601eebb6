"""The programs of one search."""

from collections.abc import Sequence

from coevo.config.plugins import blame
from coevo.protocols import Strategy
from coevo.records import Program
from coevo.search.diversity import Diversity
from coevo.search.journal import RunJournal
from coevo.search.task import Task


class Found:
    """Every program that a search has measured, each with its latest score.

    A score is frozen. Where it depends on other programs or on a method, a rescored copy takes the program's place,
    here and in the strategy's population.
    """

    def __init__(self, task: Task, strategy: Strategy, journal: RunJournal) -> None:
        self.programs: dict[str, Program] = {}
        self._task = task
        self._strategy = strategy
        self._journal = journal
        self._diversity = Diversity()
        self._has_related = False

    def add(self, programs: Sequence[Program]) -> None:
        """Take in programs that have just been measured."""
        self.programs.update((program.id, program) for program in programs)

    def latest(self, programs: Sequence[Program]) -> list[Program]:
        """These programs, with the scores that they have now."""
        return [self.programs.get(program.id, program) for program in programs]

    def rescore(self, programs: Sequence[Program]) -> None:
        """Let these copies take the place of the programs with their ids."""
        self.add(programs)
        with blame(self._task.settings.strategy):
            population = self._strategy.population
        if isinstance(population, list):
            population[:] = self.latest(population)

    def relate(self, children: Sequence[Program]) -> None:
        """Score the `diversity` of children and of those that it competes with, if that is an objective."""
        if not self._task.relative:
            return
        if self._has_related:
            competing = self.latest([*self._strategy.population, *children])
        else:  # all the starting programs, whether or not they have survived
            competing = list(self.programs.values())
        self._has_related = True
        pool = self._diversity.scored(competing)
        self.rescore(pool)
        self._journal.add_programs(pool, self._task.round)
