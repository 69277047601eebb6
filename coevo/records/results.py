"""What a run and the commands give out: dicts, the same as their JSON. docs/commands.md explains the keys."""

from enum import StrEnum
from typing import Literal, NotRequired, TypedDict

from coevo.records.evaluations import HeldOut, Interval, Retest, Summary
from coevo.records.positions import GameResult
from coevo.records.programs import Directions, Role, Row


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
