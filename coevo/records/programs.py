"""A program: its place in a run, its score, and what its proposer is told."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from coevo.errors import Cause, Invalid
from coevo.records.bundles import pack, unpack

Role = str  # the side of a game that a program plays on, or TASK_ROLE
Directions = Mapping[str, Literal["max", "min"]]  # objectives by name, the most important first
Row = dict[str, Any]  # JSON whose keys are not fixed

TASK_ROLE = "program"
INHERITED = "from"  # the operator of a program that comes from an earlier run

# The violations that the built-in gates give: the further a program got, the lower.
UNREADABLE = 1e103  # it holds no program, does not compile, or is a duplicate
CRASHED = 1e102
UNSTEADY = 1e101  # it ran, and its results are unusable or do not repeat
MAX_VIOLATION = 1e100  # the most that a task's own constraints can give


@dataclass(frozen=True, order=True)
class Slot:
    """A proposal's place in a run. It names the program and seeds its randomness.

    Attributes:
        round: Of the game, from 1. A task has only round 1, and seeds have round 0.
        role: The side that it plays on, or `program` in a task.
        generation: From 1. Programs that join without being proposed have generation 0.
        index: Its position in the generation.
        attempt: 0 for the proposal, and from 1 for its repairs.
    """

    round: int
    role: Role
    generation: int = 0
    index: int = 0
    attempt: int = 0

    @property
    def first(self) -> "Slot":
        """The slot of the proposal that this one repairs, or else this one."""
        return replace(self, attempt=0) if self.attempt else self

    @property
    def id(self) -> str:
        """Such as `program-seed`, `program-2-5`, or in a game `policy-3-2-5`. A repair's ends in `-r1`."""
        if self.round == 0:
            return f"{self.role}-seed"
        round = "" if self.role == TASK_ROLE else f"-{self.round}"
        repair = f"-r{self.attempt}" if self.attempt else ""
        return f"{self.role}{round}-{self.generation}-{self.index}{repair}"


@dataclass(frozen=True)
class Score:
    """One measurement of a program. Failure is a state with a reason, never a score of zero.

    Attributes:
        objectives: The values by name. A rejected program has none.
        standing: What selection sees in place of some objectives, such as a payoff with its ties broken.
        feedback: For the prompts that have this program as a parent.
        reason: Why the program is rejected, or None if it is valid.
        violation: Its rank among rejected programs. Lower is better.
        final: Whether it is a rejection that no repair can help.
        log: The end of what the program printed, and its traceback.
        metrics: What else the evaluator returned. It never reaches a prompt.
        features: The objective `diversity` is a distance between these.
        payoffs: In a game, its mean payoff against each opponent that it met, by id.
        artifacts: Files to export with the program, as texts by name.
        resources: `cpu_seconds` and `memory_mb`.
        cause: The kind of rejection.
        guide: A method's bonus on the first objective. Only selection sees it, and it is not stored.
        searched_with: Of a program that was rejected only as it was to join an archive, its score in the search.
    """

    objectives: Mapping[str, float] = field(default_factory=dict)
    standing: Mapping[str, float] = field(default_factory=dict)
    feedback: str = ""
    reason: str | None = None
    violation: float = 0.0
    final: bool = False
    log: str = ""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    features: Mapping[str, float] = field(default_factory=dict)
    payoffs: Mapping[str, float] = field(default_factory=dict)
    artifacts: Mapping[str, str] = field(default_factory=dict)
    resources: Mapping[str, float] = field(default_factory=dict)
    cause: Cause = Cause.OTHER
    guide: float = 0.0
    searched_with: "Score | None" = None

    @classmethod
    def rejected(cls, rejection: Invalid) -> "Score":
        """The score of a program that raised `rejection`."""
        return cls(reason=rejection.reason, violation=rejection.violation, cause=rejection.cause)


@dataclass(frozen=True)
class Program:
    """A program's text, where it came from, and how it scored.

    Attributes:
        slot: Its place in the run.
        files: Its texts by name. The names of a folder's files begin with the folder's.
        parents: Their ids.
        operator: The name of the operator that made it, or `seed`.
        score: Its latest measurement.
    """

    slot: Slot
    files: Mapping[str, str]
    parents: tuple[str, ...]
    operator: str
    score: Score

    @property
    def id(self) -> str:
        """Its name in the run."""
        return self.slot.id

    @property
    def role(self) -> Role:
        """The side that it plays on, or `program` in a task."""
        return self.slot.role

    @property
    def source(self) -> str:
        """Its file's text, or all of a folder's as a bundle. Empty if the proposal held no program."""
        if "/" in next(iter(self.files), ""):
            return pack({name.partition("/")[2]: text for name, text in self.files.items()})
        return next(iter(self.files.values()), "")

    @property
    def valid(self) -> bool:
        """Whether it passed every gate."""
        return self.score.reason is None

    @property
    def objectives(self) -> Mapping[str, float]:
        """Its scores by name. An invalid program has none."""
        return self.score.objectives

    def rescored(
        self,
        *,
        guide: float | None = None,
        standing: Mapping[str, float] | None = None,
        objectives: Mapping[str, float] | None = None,
        features: Mapping[str, float] | None = None,
        feedback: str | None = None,
    ) -> "Program":
        """A copy in which the given fields of its `Score` are replaced."""
        given = {
            "guide": guide,
            "standing": standing,
            "objectives": objectives,
            "features": features,
            "feedback": feedback,
        }
        changes: Row = {name: value for name, value in given.items() if value is not None}
        return replace(self, score=replace(self.score, **changes))


@dataclass(frozen=True)
class Brief:
    """What a proposer is told about the programs to write.

    Attributes:
        rules: The task or the game, in words.
        seed: The source of the program to start from.
        entry: The function that a program of a game must define.
        returns: That function's return type, for offline search with helpers.
        helpers: Annotated functions and classes that programs may call without an import.
        file: The program's file, whose suffix tells the language. A folder's name ends in a slash.
        interface: The names that a task's evaluator may use, and as `name=` its keywords.
        imports: If given, the only modules that a program may import.
        main: The file of a folder that is run.
        reserved: The names of files that lie beside a folder's, and cannot change.
    """

    rules: str
    seed: str
    entry: str = ""
    returns: Any = None
    helpers: Sequence[Callable[..., Any]] = ()
    file: str = "program.py"
    interface: frozenset[str] = frozenset()
    imports: Sequence[str] | None = None
    main: str = ""
    reserved: frozenset[str] = frozenset()

    @property
    def python(self) -> bool:
        """Whether a program is one Python file."""
        return self.file.endswith(".py")

    @property
    def folder(self) -> bool:
        """Whether a program is a folder, whose source is a bundle."""
        return self.file.endswith("/")

    def files(self, source: str, role: Role = TASK_ROLE) -> dict[str, str]:
        """A source as the `files` of a Program with that role."""
        if self.folder:
            return {self.file + name: text for name, text in unpack(source).items()}
        if self.python and role != TASK_ROLE:
            return {f"{role}.py": source}
        return {self.file: source}

    def part(self, name: str, source: str = "") -> "Brief":
        """The brief for the file `name` of a folder. Any word in `source` may be a name that another file uses."""
        interface = self.interface | {*re.findall(r"\w+", source)}
        return replace(self, file=name, seed=unpack(self.seed).get(name, ""), interface=interface)
