"""How differently programs act on shared states."""

from collections.abc import Sequence
from functools import partial

from coevo.records import Program
from coevo.search.method import Method, Result, Scene
from coevo.tasks.diversity import distance


class Behaviour(Method):
    """It records each child's distance from its parent, and gives the objective `diversity` its features."""

    name, needs_model = "behaviour", False

    def begin(self, scene: Scene) -> None:
        super().begin(scene)
        self._marks: dict[str, dict[str, float]] = {}  # a game's states change with the round

    def assess(self, programs: Sequence[Program]) -> None:
        task = self.scene.task
        jobs = {f"{p.id} behaviour in {task.round}": partial(task.probe, "behaviour", p) for p in programs}
        for program, marks in zip(programs, self.scene.engine.recorded_all(jobs).values(), strict=True):
            self._marks[program.id] = marks
            if "diversity" in task.objectives:
                program.score.features.clear()
                program.score.features.update(marks)

    def learn(self, results: Sequence[Result]) -> None:
        for child, parent in ((result.child.id, result.parent.id) for result in results):
            if child in self._marks and parent in self._marks:
                self.scene.notes[child]["distance"] = distance(self._marks[child], self._marks[parent])
