"""Plain records that every layer shares."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict

import numpy as np

from coevo.errors import Cause

Role = Literal["environment", "policy", "program"]  # a game has the first two, a task the last
ROLES: tuple[Role, ...] = ("environment", "policy")  # in the order that they move
GUIDE = "(guide)"  # in a score's standing: a bonus on the first objective, which only selection sees
FINAL = "+final"  # in the slot of a call that is made after the search, for its tables or its cards
INHERITED = "from"  # the operator of a program that comes from an earlier run
Directions = Mapping[str, Literal["max", "min"]]
Row = dict[str, Any]
CallKey = tuple[str, str, int]  # slot, purpose, and how many calls for that purpose the slot has made before

# Violations of the built-in gates: the further a program got, the lower. A task's own constraints come last.
UNREADABLE, CRASHED, UNSTEADY, MAX_VIOLATION = 1e103, 1e102, 1e101, 1e100


# A folder of text files travels as one text, a bundle, in which this line begins each file.
HEADING = re.compile(r"^=== FILE: (.+) ===$\n?", re.MULTILINE)
_LIKE_A_HEADING = re.compile(r"^(?=\\*=== (FILE|DELETE): )", re.MULTILINE)
_ESCAPED_HEADING = re.compile(r"^\\(?=\\*=== (FILE|DELETE): )", re.MULTILINE)


def pack(files: Mapping[str, str]) -> str:
    """The bundle of a folder, given as texts by their names."""
    escaped = {name: _LIKE_A_HEADING.sub(r"\\", files[name]) for name in sorted(files)}
    return "".join(f"=== FILE: {name} ===\n{text}\n" for name, text in escaped.items())


def unpack(bundle: str) -> dict[str, str]:
    """A bundle's texts by their names. Whatever stands before the first heading is dropped."""
    _, *parts = HEADING.split(bundle)
    names, texts = parts[::2], parts[1::2]
    return {name: _ESCAPED_HEADING.sub("", text).removesuffix("\n") for name, text in zip(names, texts, strict=True)}


def digest(*parts: object) -> str:
    """A hash of plain values that is the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def stream(*key: object) -> np.random.Generator:
    """The random stream that belongs to `key`. No generator's state ever needs saving."""
    return np.random.default_rng(int(digest(*key), 16))


def name_of(key: CallKey) -> str:
    """It can name a file, and no other call has the same."""
    slot, purpose, n = key
    if (purpose, n) == ("propose", 0):
        return slot
    plain = re.sub(r"[^a-z0-9]", "", purpose.lower())[:40]
    return f"{slot}-{plain}-{n}" if plain == purpose else f"{slot}-{plain}_{digest(purpose)[:12]}-{n}"


def is_lost(key: CallKey) -> bool:
    """Calls that may have been billed, and gave no reply to use, are numbered from -1 down."""
    return key[2] < 0


def estimate_tokens(text: str) -> int:
    return -(-len(text) // 4)


@dataclass(frozen=True, order=True)
class Slot:
    """A proposal's place in a run. It names the program and seeds its randomness."""

    round: int
    role: Role
    generation: int = 0
    index: int = 0
    attempt: int = 0

    @property
    def id(self) -> str:
        if self.round == 0:
            return f"{self.role}-seed"
        repair = f"-r{self.attempt}" if self.attempt else ""
        round = "" if self.role == "program" else f"-{self.round}"  # a task has only one
        return f"{self.role}{round}-{self.generation}-{self.index}{repair}"


@dataclass(frozen=True)
class Score:
    """One measurement of a program. Failure is a state with a reason, never a score of zero."""

    objectives: dict[str, float] = field(default_factory=dict)
    standing: dict[str, float] = field(default_factory=dict)  # what selection sees in place of some objectives
    feedback: str = ""
    reason: str | None = None
    violation: float = 0.0
    final: bool = False  # a rejection that no repair can help
    log: str = ""  # the end of what the program printed, and its traceback
    metrics: Mapping[str, Any] = field(default_factory=dict)  # what else the evaluator returned; never in a prompt
    features: dict[str, float] = field(default_factory=dict)  # `diversity` is a distance between these
    artifacts: Mapping[str, str] = field(default_factory=dict)  # files to export with the program
    resources: Mapping[str, float] = field(default_factory=dict)  # cpu_seconds and memory_mb
    cause: Cause = Cause.OTHER  # the kind of rejection


@dataclass(frozen=True)
class Program:
    """Named files of text, where they came from, and how they scored. A folder's names begin with its own."""

    slot: Slot
    files: Mapping[str, str]
    parents: tuple[str, ...]
    operator: str
    score: Score

    @property
    def id(self) -> str:
        return self.slot.id

    @property
    def role(self) -> Role:
        return self.slot.role

    @property
    def source(self) -> str:
        """Its file's text, or all of a folder's as a bundle; empty if the proposal held no program."""
        if "/" in next(iter(self.files), ""):
            return pack({name.partition("/")[2]: text for name, text in self.files.items()})
        return next(iter(self.files.values()), "")

    @property
    def valid(self) -> bool:
        return self.score.reason is None

    @property
    def objectives(self) -> Mapping[str, float]:
        return self.score.objectives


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

    def files(self, source: str, role: Role = "program") -> dict[str, str]:
        """A source as the `files` of a Program with that role."""
        if self.folder:
            return {self.file + name: text for name, text in unpack(source).items()}
        if self.python and role != "program":
            return {f"{role}.py": source}
        return {self.file: source}

    def part(self, name: str, source: str = "") -> "Brief":
        """The brief for the file `name` of a folder. Any word in `source` may be a name that another file uses."""
        interface = self.interface | {*re.findall(r"\w+", source)}
        return replace(self, file=name, seed=unpack(self.seed).get(name, ""), interface=interface)


@dataclass(frozen=True)
class Request:
    """What a model is asked."""

    prompt: str
    key: CallKey
    seed: int
    temperature: float | None = None
    max_tokens: int | None = None


@dataclass(frozen=True)
class Reply:
    """What a model answered."""

    text: str
    model: str
    prompt_tokens: int
    completion_tokens: int
    estimated: bool = False  # the counts come from the length of the text
    cut_off: bool = False
    reasoning_tokens: int = 0  # a part of the completion's
    usd: float = 0.0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True)
class Outcome:
    """How one episode ended."""

    payoff: float
    steps: int
    reason: str = ""  # why it was lost
    fault: bool = False  # lost to an exception, an illegal action or the time limit
    progress: float = 0.0
    actions: bytes = b""
    broken: bool = False  # the fault was the column's
    cause: Cause = Cause.OTHER  # the kind of fault


class Interval(TypedDict):
    """An estimate with its 95% interval. The bounds are None where the data cannot give any."""

    value: float
    low: float | None
    high: float | None
