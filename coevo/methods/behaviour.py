"""How differently programs act on shared states."""

from functools import partial

from coevo.methods.journaling import once_each
from coevo.protocols import BaseMethod, Context, Program
from coevo.search import distance


class Behaviour(BaseMethod):
    """It records each child's distance from its parent, and gives the objective `diversity` its features."""

    name = "behaviour"
    needs_model = False

    def begin(self, context: Context) -> None:
        self._features: dict[str, dict[str, float]] = {}  # by program; a game's states change with the round

    def assess(self, programs: list[Program]) -> None:
        context = self.context
        jobs = {
            f"{program.id} behaviour in {context.round}": partial(context.probe, "behaviour", program)
            for program in programs
        }
        for program, features in zip(programs, once_each(context.journal, jobs).values(), strict=True):
            self._features[program.id] = features
        if "diversity" in self.setup.objectives:
            context.rescore([program.rescored(features=self._features[program.id]) for program in programs])

    def learn(self, child: Program, parent: Program, gain: float) -> None:
        if child.id in self._features and parent.id in self._features:
            self.context.note(child.id, "distance", distance(self._features[child.id], self._features[parent.id]))
