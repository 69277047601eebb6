"""The frozen records that every part of coevo shares, and the types of the results that it gives out."""

import hashlib
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from statistics import fmean
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, cast

import numpy as np

from coevo.errors import Cause, Invalid

Role = str  # the side of a game that a program plays on, or TASK_ROLE
Directions = Mapping[str, Literal["max", "min"]]  # objectives by name, the most important first
Row = dict[str, Any]  # JSON whose keys are not fixed
CallKey = tuple[str, str, int]  # slot, purpose, and how many calls for that purpose the slot has made before

TASK_ROLE = "program"
SUCCESS_RANGE = (0, 1)  # payoffs in this range are also shown as success rates
FINAL = "+final"  # in the slot of a call that is made after the search, for its tables or its cards
INHERITED = "from"  # the operator of a program that comes from an earlier run

# The violations that the built-in gates give: the further a program got, the lower.
UNREADABLE = 1e103  # it holds no program, does not compile, or is a duplicate
CRASHED = 1e102
UNSTEADY = 1e101  # it ran, and its results are unusable or do not repeat
MAX_VIOLATION = 1e100  # the most that a task's own constraints can give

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
    """The random stream that belongs to `key`, such as a run's seed and a slot. No generator's state needs saving."""
    return np.random.default_rng(int(digest(*key), 16))


def name_of(key: CallKey) -> str:
    """A name for a model call that no other call has, and that can name a file."""
    slot, purpose, n = key
    if (purpose, n) == ("propose", 0):
        return slot
    plain = re.sub(r"[^a-z0-9]", "", purpose.lower())[:40]
    if plain == purpose:
        return f"{slot}-{plain}-{n}"
    return f"{slot}-{plain}_{digest(purpose)[:12]}-{n}"


def is_lost(key: CallKey) -> bool:
    """Whether a call may have been billed and gave no reply to use. Such calls are numbered from -1 down."""
    return key[2] < 0


def estimate_tokens(text: str) -> int:
    """A token for every four characters, rounded up."""
    return (len(text) + 3) // 4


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
        """Of the prompt and the completion together."""
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True)
class Outcome:
    """How one episode between a row and a column ended.

    Attributes:
        payoff: The row's, within the domain's `payoff_range`. The column wants it low.
        steps: How long the episode was, if the domain counts steps.
        reason: Why the row did not get the top payoff. Reports count episodes by it.
        fault: Whether a program ended it by an exception, an illegal move or its time limit.
        progress: From 0 to 1, how near the row came to doing better. It only breaks ties in search.
        actions: Whatever the domain needs to show the episode again.
        broken: Whether the fault was the column's.
        cause: The kind of fault.
    """

    payoff: float
    steps: int = 0
    reason: str = ""
    fault: bool = False
    progress: float = 0.0
    actions: bytes = b""
    broken: bool = False
    cause: Cause = Cause.OTHER


class PlayedCell(NamedTuple):
    """The episodes between a row and a column, with their ids and the key under which a run stores them."""

    key: str
    row: str
    column: str
    outcomes: Sequence[Outcome]


class Instances(dict[int, Hashable]):
    """What a generator has built for each seed, such as its levels. A domain's `prepare` may return one.

    The engine then sends a worker only the instances that it plays, and counts equal ones as one observation.
    """


class FixedInstances(Instances):
    """A file's instances, by their places from 0. An evaluation plays each once, however many episodes it has."""

    def __missing__(self, seed: int) -> Hashable:
        return self[seed % len(self)]


@dataclass(frozen=True)
class Solution:
    """A pair of mixtures for a zero-sum game.

    Attributes:
        value: The rows' expected payoff.
        gap: max(Mq) - min(pM), which is 0 at an equilibrium.
        row_weights: p, which adds up to 1.
        column_weights: q, likewise.
    """

    value: float
    gap: float
    row_weights: list[float]
    column_weights: list[float]

    def as_result(self, rows: Sequence[str], columns: Sequence[str]) -> "Equilibrium":
        """As results show it, with these labels."""
        return {
            "value": self.value,
            "gap": self.gap,
            "policy_weights": self.row_weights,
            "environment_weights": self.column_weights,
            "policies": list(rows),
            "environments": list(columns),
        }


@dataclass(frozen=True)
class Position:
    """A game after a move.

    Attributes:
        round: That of the move. The seeds make round 0.
        side: The side that has moved.
        rows: The ids in the rows' archive, oldest first.
        columns: The ids in the columns' archive, which in a symmetric game is the same.
        payoff: The rows' mean payoffs.
        solution: What the solver has made of them.
        constant: The archived generators that build the same instance for every seed.
        champion: The best single row. Runs with `game.scoring = 1` have none.
        balanced: The row with the best mean plus worst payoff, if the game has that policy.
        exploitability: If the domain can work it out: each policy's by its name, and each new row's by its id.
    """

    round: int
    side: Role
    rows: Sequence[str]
    columns: Sequence[str]
    payoff: list[list[float]]
    solution: Solution
    constant: Sequence[str] = ()
    champion: str | None = None
    balanced: str | None = None
    exploitability: Mapping[str, float] = field(default_factory=dict)

    def as_result(self) -> "GameResult":
        """As it is stored and shown."""
        move = {"round": self.round, "role": self.side, "payoff": self.payoff, "same_level": list(self.constant)}
        result = cast(GameResult, move | self.solution.as_result(self.rows, self.columns))
        if self.champion:
            result["champion"] = self.champion
        if self.balanced:
            result["balanced"] = self.balanced
        if self.exploitability:
            result["exploitability"] = dict(self.exploitability)
        return result

    @classmethod
    def of(cls, game: "GameResult") -> "Position":
        """The position that a result shows."""
        solution = Solution(game["value"], game["gap"], game["policy_weights"], game["environment_weights"])
        return cls(
            round=game["round"],
            side=game["role"],
            rows=game["policies"],
            columns=game["environments"],
            payoff=game["payoff"],
            solution=solution,
            constant=game["same_level"],
            champion=game.get("champion"),
            balanced=game.get("balanced"),
            exploitability=game.get("exploitability", {}),
        )


# Results are dicts, the same as their JSON. docs/commands.md explains the keys. Whatever a domain calls its sides,
# results call the rows policies and the columns environments.


class Interval(TypedDict):
    """An estimate with its 95% interval. The bounds are None where the data cannot give any."""

    value: float
    low: float | None
    high: float | None


class Equilibrium(TypedDict):
    """What `coevo.solve` gives."""

    value: float
    gap: float
    policy_weights: list[float]
    environment_weights: list[float]
    policies: list[str]
    environments: list[str]


class GameResult(Equilibrium):
    """A game after a move: `Run.game`, and each entry of `Run.history`."""

    round: int
    role: Role
    payoff: list[list[float]]
    same_level: list[str]
    champion: NotRequired[str]
    balanced: NotRequired[str]
    exploitability: NotRequired[dict[str, float]]  # of each policy by its name, and of this move's new rows by id


class Evaluation(TypedDict):
    """A policy on one environment: a row of `coevo.evaluate`, and of a game's `held_out`.

    A domain may add measures of its own, such as `excess` in packing.
    """

    policy: str
    environment: str
    episodes: int
    payoff: float
    success: NotRequired[float]  # the payoff again, where that runs from 0 to 1
    low: float
    high: float
    steps: int
    levels: int
    faults: int
    first_fault: str | None
    gif: NotRequired[str]


class Summary(TypedDict):
    """A policy over all the environments of an evaluation. A domain may add further figures."""

    policy: str
    mean: float
    worst: float
    exploitability: NotRequired[float]
    population_return: NotRequired[float]
    aggregate: NotRequired[float]


class Evaluations(list[Evaluation]):
    """What `coevo.evaluate` gives: a list with a row for each policy and environment.

    Attributes:
        summary: A row for each policy.
    """

    summary: list[Summary]


def measures_of(row: Evaluation) -> dict[str, float]:
    """What the domain has added to a row, by name."""
    return {name: cast(float, value) for name, value in row.items() if name not in Evaluation.__annotations__}


def summary_of(rows: Sequence[Evaluation], figures: Mapping[str, Mapping[str, float]]) -> list[Summary]:
    """Each policy's mean and worst payoff over the environments, with the domain's `figures` for it."""
    payoffs: dict[str, list[float]] = {}
    for row in rows:
        payoffs.setdefault(row["policy"], []).append(row["payoff"])
    return [
        cast(Summary, {"policy": policy, "mean": fmean(values), "worst": min(values), **figures.get(policy, {})})
        for policy, values in payoffs.items()
    ]


def evaluation_row(
    row: str, column: str, outcomes: Sequence[Outcome], payoff: Interval, distinct: int, payoff_range: Sequence[float]
) -> Evaluation:
    """The result of these episodes, of which `distinct` differ, between a named mixture and a named opponent."""
    assert payoff["low"] is not None and payoff["high"] is not None
    faults = [outcome.reason for outcome in outcomes if outcome.fault]
    result: Evaluation = {
        "policy": row,
        "environment": column,
        "episodes": len(outcomes),
        "payoff": payoff["value"],
        "low": payoff["low"],
        "high": payoff["high"],
        "steps": sum(outcome.steps for outcome in outcomes),
        "levels": distinct,
        "faults": len(faults),
        "first_fault": faults[0] if faults else None,
    }
    if tuple(payoff_range) == SUCCESS_RANGE:
        result["success"] = payoff["value"]
    return result


class Animation(TypedDict):
    """One episode between two of a run's programs: a row of `Run.animate`."""

    policy: str
    environment: str
    payoff: float
    success: NotRequired[float]  # the payoff again, where that runs from 0 to 1
    steps: int
    reason: str
    gif: bytes | None


class Retest(TypedDict):
    """A task's program on fresh seeds: a row of its `fresh` and `held_out`."""

    program: str
    evaluations: int
    failures: int
    reason: str | None
    objectives: dict[str, Interval]


class HeldOut(Evaluation, Retest):
    """A row of `Run.held_out`. A game's has only the keys of `Evaluation`, and a task's only those of `Retest`.

    A type checker cannot know which kind of run a folder holds. This type lets a script read either without a cast.
    """


class Cell(TypedDict):
    """An entry of a game's payoff matrix: a row of `Run.cells`."""

    policy: str
    environment: str
    payoff: float
    success: NotRequired[float]  # the payoff again, where that runs from 0 to 1
    steps: int
    losses: dict[str, int]  # episodes, by their reason
    episodes: NotRequired[int]  # if it has fewer than `game.episodes`


class Origin(TypedDict):
    """Where a program that `--from` brought in was found."""

    run: str
    program: str
    objectives: dict[str, float]
    origin: "Origin | None"  # if that run had it from a still earlier one


class ProgramResult(TypedDict):
    """A program with its latest score: a row of `Run.programs` and `Run.front`."""

    id: str
    role: Role
    round: int
    generation: int
    parents: list[str]
    operator: str
    valid: bool
    reason: str | None
    reason_kind: str | None  # what the reason shares with others like it
    objectives: dict[str, float]
    scored_in: int  # the round of that score
    retest: dict[str, Interval] | None
    violation: float
    feedback: str
    log: str
    metrics: Row
    artifacts: dict[str, str]
    notes: Row
    origin: Origin | None
    source: str
    files: NotRequired[dict[str, str]]  # of a program that is a folder


class Resources(TypedDict, total=False):
    """What measuring a task's program took: a value of `Run.resources`."""

    cpu_seconds: float
    memory_mb: float


class Generation(TypedDict):
    """One generation of one search: a row of `Run.generations`. A number that is unknown or not finite is None."""

    round: int
    role: Role
    generation: int
    proposals: int
    valid: int
    best: dict[str, float | None]  # by objective, over all programs so far
    mean: dict[str, float | None]  # over this generation's valid programs
    variance: dict[str, float | None]
    hypervolume: float | None  # of all programs so far
    reference: dict[str, float | None]  # the hypervolume's reference point
    tokens: int
    gain_per_token: float | None
    operators: dict[str, int]  # how many programs each made
    weights: dict[str, float]  # the operators' chances
    near_duplicates: int


class Call(TypedDict):
    """What one model call cost: a row of `Run.calls`."""

    program: str  # that it is booked to
    purpose: str
    n: int  # negative if it gave no reply to use
    model: str
    prompt_tokens: int
    completion_tokens: int
    reasoning_tokens: int
    estimated: bool
    usd: float
    method: str | None  # that made it, or None for a proposal or a repair
    final: bool  # whether it was made after the search


class Transcript(TypedDict):
    """The texts of one model call: a row of `Run.transcripts`."""

    purpose: str
    model: str
    prompt: str
    reply: str


class Usage(TypedDict):
    """What all of a run's model calls cost: `Run.usage`."""

    calls: int
    tokens: int
    prompt_tokens: int
    completion_tokens: int
    reasoning_tokens: int
    estimated: bool
    usd: float
    models: dict[str, int]  # calls, by the model that answered


Status = Literal["running", "finished", "stopped", "failed"]


class Ending(StrEnum):
    """What can cut a run short: the members of `Run.ending`. Code branches on these, never on a run's `reason`."""

    BUDGET = "budget"  # a limit under [budget] was reached
    STALL = "stall"  # a search found nothing valid
    INTERRUPT = "interrupt"  # Ctrl-C or SIGTERM
    KILL = "kill"  # the process went without storing how it ended


class RunResult(TypedDict):
    """What `coevo.show` gives."""

    experiment: str
    status: Status
    reason: str | None
    version: str
    packages: dict[str, str]
    sandbox: dict[str, bool]
    settings: Row
    usage: Usage
    front: list[str]
    game: GameResult | None
    objectives: dict[Role, Directions]
    fresh: list[Retest]
    held_out: list[HeldOut]
    summary: list[Summary]
    generations: list[Generation]
    learned: dict[Role, Row]
    programs: list[ProgramResult]
    arms: list[Row]  # their keys are the study's, as are those of its trials
    trials: list[Row]


class Prompt(TypedDict):
    """The first prompt of one operator: a row of a dry run's `prompts`."""

    slot: str
    role: Role
    operator: str
    prompt: str


class Estimate(TypedDict):
    """What a run would cost. Each list holds the low end and the high end."""

    calls: list[int]
    tokens: list[int]
    usd: list[float] | None  # None without `model.prices`
    tokens_a_call: list[tuple[int, int]]  # of a prompt and of its reply


class DryRun(TypedDict):
    """What `coevo.run` gives with `dry_run=True`."""

    experiment: str
    settings: Row
    files: dict[str, str | None]  # their hashes
    notes: list[str]
    proposals: int
    prompts: list[Prompt]
    estimate: Estimate | None  # None for an offline run


class Contrast(TypedDict):
    """One objective of the live program and of the champion, on the same held-out seeds."""

    live: Interval
    champion: Interval
    difference: Interval  # champion minus live


FileChange = Literal["new", "changed", "removed"]


class Promotion(TypedDict):
    """What `coevo.promote` gives. An undoing has only the first four keys."""

    status: Literal["promoted", "refused", "qualified", "undone"]
    reason: str
    live: str
    kept: str | None  # where the version that was live is now
    program: NotRequired[str]
    held_out: NotRequired[dict[str, Contrast]]
    seeds: NotRequired[int]
    changes: NotRequired[dict[str, FileChange]]


class CardSource(TypedDict):
    """A step of a run from which a card was learned."""

    task: str
    role: Role
    folder: str  # the run's
    program: str
    parent: str
    gain: float
    change: str
    model: str
    date: str


class Card(TypedDict):
    """An idea or a tactic: a row of `coevo.memory`."""

    id: int
    kind: str
    text: str
    uses: int
    credit: float | None  # the mean gain of those uses
    sources: list[CardSource]


class Check(TypedDict):
    """A row of `coevo.doctor`."""

    check: str
    status: Literal["ok", "note", "problem"]
    detail: str


class Listing(TypedDict):
    """A row of `coevo.list`."""

    kind: Literal["experiment", "sweep", "record", "domain"]
    name: str
    description: str


class SweptRun(TypedDict):
    """One run of a sweep: a row of `coevo.sweep`."""

    setting: str
    seed: int
    path: str
    status: str
    reason: str | None
    calls: int
    tokens: int
    usd: float


class SettingSummary(TypedDict):
    """One setting of a comparison. Each of its `metrics` has `iqm`, `low` and `high`."""

    setting: str
    seeds: int
    too_few_seeds: bool
    metrics: dict[str, Row]


class PairTest(TypedDict):
    """Two settings of a comparison, on one metric."""

    metric: str
    first: str
    second: str
    probability_of_improvement: float
    low: float | None
    high: float | None
    p: float
    verdict: str


class ComparedRun(TypedDict):
    """One run of a comparison."""

    setting: str
    seed: int
    run: str
    spent: float
    metrics: dict[str, float]


class Spend(TypedDict):
    """What all the runs of a comparison are cut to."""

    unit: str
    amount: float


class Comparison(TypedDict):
    """What `coevo.compare` gives. docs/comparing.md explains the keys."""

    caption: str
    spend: Spend
    reference: dict[str, float] | None
    metrics: dict[str, Row]
    settings: list[SettingSummary]
    pairs: list[PairTest]
    runs: list[ComparedRun]
    sides: list[Role]
    payoff_range: list[float] | None
    cross_play: list[list[float | None]] | None
    notes: list[str]
