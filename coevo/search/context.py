"""A search as its methods see it. `coevo.protocols.Context` says what each member does."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from coevo.protocols import Ask, Journal, Operator, Probe, Strategy
from coevo.records import Program, Row
from coevo.search.engine import Engine
from coevo.search.found import Found
from coevo.search.operators import Proposer
from coevo.search.task import Task


class SearchContext:
    """The one implementation of `Context`."""

    def __init__(self, task: Task, strategy: Strategy, found: Found, proposer: Proposer, engine: Engine) -> None:
        self.round = task.round
        self.journal: Journal = engine.journal
        self.strategy = strategy
        self.operators: Mapping[str, Operator] = proposer.built_in
        self.folder = engine.journal.folder
        self.lasting = engine.lasting
        self._task = task
        self._found = found
        self._prompts = proposer.prompts
        self._engine = engine
        self._notes: dict[str, Row] = defaultdict(dict)

    @property
    def progress(self) -> float:
        return self._engine.progress

    @property
    def room(self) -> int:
        return self._engine.calls.room

    @property
    def programs(self) -> Mapping[str, Program]:
        return self._found.programs

    def rescore(self, programs: Sequence[Program]) -> None:
        self._found.rescore(programs)

    def note(self, id: str, key: str, value: object) -> None:
        self._notes[id][key] = value

    def take_notes(self) -> dict[str, Row]:
        """What has been noted since the last time, by program."""
        notes = dict(self._notes)
        self._notes.clear()
        return notes

    def say(self, text: str) -> None:
        self._engine.say_once(text)

    def stage(self, text: str) -> None:
        self._engine.reporter.stage(text)

    def consult(self, method: str, prompts: Mapping[str, str], needed: bool = True) -> dict[str, str]:
        progress = self._engine.done / max(1, self._engine.planned)
        replies = self._engine.consult(method, prompts, needed, progress)
        return {key: "" if reply.cut_off else reply.text for key, reply in replies.items()}

    def render(self, template: str, /, **variables: object) -> str:
        return self._prompts.text(template, **variables)

    def reply(self, ask: Ask, template: str, purpose: str, /, **variables: object) -> str:
        return self._prompts.fitted(ask, template, [], purpose, **variables)[0]

    def propose(self, ask: Ask, template: str, shown: Sequence[str], /, **variables: object) -> str:
        return self._prompts.propose(ask, template, list(shown), [], **variables)

    def probe(self, kind: Probe, program: Program) -> Future[Any]:
        return self._task.probe(kind, program)

    def call(self, source: str, function: str, inputs: Sequence[Any]) -> Future[list[Any] | str]:
        return self._task.call(source, function, inputs)
