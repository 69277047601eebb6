"""The seams where your own code plugs in. The built-ins use the same ones. docs/extending.md is the guide.

A plug-in need not inherit from a protocol: having its members is enough. Draw all randomness from the `rng` that you
are given, and runs repeat.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from coevo.records import Brief, Directions, Outcome, Program, Role, Slot

if TYPE_CHECKING:
    from coevo.config import Search, Settings, Side

__all__ = [
    "Ask",
    "BaseMethod",
    "Brief",
    "Context",
    "Domain",
    "Journal",
    "Method",
    "MethodSetup",
    "Operator",
    "Order",
    "Outcome",
    "Payoffs",
    "Probe",
    "Program",
    "Result",
    "Selector",
    "Solver",
    "Strategy",
]

T = TypeVar("T")
Probe = Literal["profile", "rollouts", "behaviour"]


class Ask(Protocol):
    """One proposal's line to the model. Its calls are budgeted, stored and replayed."""

    @property
    def room(self) -> int:
        """About how many characters of a prompt fit."""

    def __call__(self, prompt: str, purpose: str = "propose") -> str:
        """The model's reply.

        Args:
            prompt: The whole prompt. Methods' advice is added to a proposal's first.
            purpose: A name for the call in the run's transcripts.

        Raises:
            Invalid: The prompt does not fit, or the reply is empty or cut off. Let this and other errors pass.
        """


class Operator(Protocol):
    """Writes a child. It gets one parent, or as many as its attribute `parents` says."""

    def __call__(self, parents: list[Program], rng: Generator, ask: Ask, /) -> str:
        """The child's source.

        Args:
            parents: Chosen by the strategy. One may be invalid.
            rng: This proposal's random stream.
            ask: The model.

        Raises:
            Invalid: To give the proposal up, with no repair.
        """


class Strategy(Protocol):
    """Selection, as ask and tell. It is made as `Strategy(objectives, size)` for each search."""

    @property
    def population(self) -> Sequence[Program]:
        """The survivors, which carry over into a game's next round.

        If it is a list, a member is replaced in it when a method or the objective `diversity` changes its score.
        """

    def ask(self, count: int, rng: Generator, /) -> Sequence[Program]:
        """`count` parents, from among the programs that it has been told."""

    def tell(self, programs: list[Program], rng: Generator, /) -> None:
        """Take in measured programs: first those that the search starts from, then each generation's children.

        Under the schedule `steady` it is told children as they arrive, one or a few at a time, and is asked likewise.
        They are in slot order, without duplicates and unreadable ones. Invalid ones have a violation and no objectives.
        """


class Journal(Protocol):
    """What makes a run repeatable. A resumed or replayed run starts from the top, and finds its answers here."""

    def once(self, key: str, make: Callable[[], T]) -> T:
        """The value stored under `key` if there is one; else make it, and store it.

        Use it for whatever may come out differently a second time, such as a timing or a file's contents.

        Args:
            key: Unique in the run.
            make: Returns JSON data. What you get is that data as JSON gives it back, so a tuple is a list.
        """

    def __contains__(self, key: str) -> bool:
        """Whether a value is stored under `key`."""


class Method(Protocol):
    """Adds to prompts, and learns from what comes of them. For more hooks, subclass `BaseMethod`.

    One is made, with no arguments, for a task or for each side of a game, and it lasts through all rounds. A resumed
    run calls it again from the top, so keep its state in the object.
    """

    def advise(self, parents: list[Program], rng: Generator, /) -> str | None:
        """Text for one proposal's prompt, whichever operator writes that; or None.

        Args:
            parents: The proposal's. There may be none.
            rng: A random stream for this method and this proposal.
        """

    def learn(self, child: Program, parent: Program, gain: float, /) -> None:
        """Called for each proposal once selection has seen it: between generations, or under `steady` as it arrives.

        Args:
            child: What came of the proposal, after any repairs. It may be invalid.
            parent: Its first parent, or if it has none the program that the search began with.
            gain: Child minus parent, from -1 to 1.
        """


@dataclass(frozen=True)
class Order:
    """What is to be proposed in a slot. A method's `plan` may change any of it.

    Attributes:
        slot: Where the child will stand.
        name: The operator's name, as the child will show it.
        operator: What writes the child.
        parents: What the operator is given.
        base: The source that the proposal changes.
        advice: Sections for its first prompt.
        finish: Mends the child's source, or raises Invalid. Its repairs are held to it too.
        calls: The model calls that it cannot do without.
    """

    slot: Slot
    name: str
    operator: Operator
    parents: Sequence[Program]
    base: str
    advice: Sequence[str] = ()
    finish: Callable[[str], str] = str
    calls: int = 1

    def advised(self, text: str) -> "Order":
        """The order with `text` added to its advice, unless that is blank."""
        return replace(self, advice=(*self.advice, text.strip())) if text.strip() else self


@dataclass(frozen=True)
class Result:
    """What came of an order.

    Attributes:
        order: As the last method left it.
        child: The last attempt, after any repairs.
        first: The first attempt.
        parent: The first parent, or if there is none the program that the search began with.
        gain: Child minus parent, from -1 to 1. Of several parents, the least.
        advanced: Whether the child moved the search's front.
    """

    order: Order
    child: Program
    first: Program
    parent: Program
    gain: float
    advanced: bool


@dataclass(frozen=True)
class MethodSetup:
    """What a `BaseMethod` is made with.

    Attributes:
        role: The side of the game, or `program` in a task.
        brief: The rules and the seed.
        objectives: Their directions by name.
        search: The settings of this task's or this side's search.
        settings: Those of the whole experiment.
    """

    role: Role
    brief: Brief
    objectives: Directions
    search: "Search"
    settings: "Settings"


class Context(Protocol):
    """One search, as a `BaseMethod` sees it.

    Attributes:
        round: Of the game. A task's is 1.
        journal: For whatever may differ a second time.
        strategy: What selects.
        operators: The built-in operators by name, done by the model or offline.
        folder: The run's.
        lasting: Whether files outside that folder may be changed. In a replay or a dry run they may not.
    """

    round: int
    journal: Journal
    strategy: Strategy
    operators: Mapping[str, Operator]
    folder: Path
    lasting: bool

    @property
    def progress(self) -> float:
        """The share of the run that is over, by its proposals or its budget."""

    @property
    def room(self) -> int:
        """About how many characters of a prompt fit."""

    @property
    def programs(self) -> Mapping[str, Program]:
        """All that this search has measured, by id and in order, each with its latest score."""

    def rescore(self, programs: Sequence[Program]) -> None:
        """Let these copies, from `Program.rescored`, take the place of the programs with their ids."""

    def note(self, id: str, key: str, value: object) -> None:
        """Store JSON data with a program. Results show it under the program's `notes`."""

    def say(self, text: str) -> None:
        """Tell the user, unless this text has been said before."""

    def stage(self, text: str) -> None:
        """Name what is going on, beside the progress bar."""

    def consult(self, method: str, prompts: Mapping[str, str], needed: bool = True) -> dict[str, str]:
        """The model's replies to a method's own prompts, by their keys. An unusable reply is empty.

        Args:
            method: The name under which the calls are stored.
            prompts: A key is unique in the run: the id that the cost is booked to, then perhaps `+` and any text.
            needed: If false, the end of the budget leaves replies out. If true it raises; let that pass.
        """

    def render(self, template: str, /, **variables: object) -> str:
        """One of the prompt templates, filled with the brief, the situation and `variables`."""

    def reply(self, ask: Ask, template: str, purpose: str, /, **variables: object) -> str:
        """For an operator: the reply to a template, whose feedback is cut until it fits."""

    def propose(self, ask: Ask, template: str, shown: Sequence[str], /, **variables: object) -> str:
        """For an operator: the program in the reply to a template. Patches apply to the first of the `shown`."""

    def probe(self, kind: Probe, program: Program) -> Future[Any]:
        """Run a valid program again for a closer look. It changes no score, and does not pass through the journal."""

    def call(self, source: str, function: str, inputs: Sequence[Any]) -> Future[list[Any] | str]:
        """Run untrusted code in the sandbox. The result is `function`'s answer to each input, or why it failed."""


class BaseMethod:
    """A method with every hook. Each does nothing until it is overridden, and no two run at once.

    For each search: `begin`, and `assess` of the starting programs. Then for each generation: `plan`, `advise`,
    `assess`, `learn` and `review`, and `state`. At the end of the run: `finish`.

    Under the schedule `steady`, `plan` gets the slots that are free, and the later hooks get whatever has arrived, in
    any order. So keep what you know of an order under its `slot`, and bind in `plan` whatever its operator will read.

    Args:
        setup: Where it is to work. Raise BadInput if it cannot; nothing has been paid for yet.

    Attributes:
        name: For messages and results. A plug-in's is by default `FILE.py:CLASS`.
        needs_model: If true, an offline run refuses it.
        operators: The names under which it calls a model, by which an ensemble can be shared out.
        reserve: The share of the budget that `finish` needs.
    """

    name = ""
    needs_model = True
    operators: Sequence[str] = ()
    reserve = 0.0
    context: Context

    def __init__(self, setup: MethodSetup) -> None:
        self.setup = setup

    def most_calls(self, proposals: int, generations: int) -> int:
        """For the estimate of a run's cost: the most calls that it adds to searches of that size."""
        return 0

    def begin(self, context: Context) -> None:
        """A search begins. From now on, `self.context` is that search."""

    def assess(self, programs: list[Program]) -> None:
        """These valid programs have been measured, and selection is yet to see them. It may rescore them."""

    def ready(self) -> float:
        """Under the schedule `steady`: how many more orders it can plan before it has to see results."""
        return math.inf

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        """The orders, of which there is at least one, as they are to be carried out."""
        return orders

    def advise(self, parents: list[Program], rng: Generator) -> str | None:
        """As `Method.advise`."""
        return None

    def learn(self, child: Program, parent: Program, gain: float) -> None:
        """As `Method.learn`."""

    def review(self, results: list[Result]) -> None:
        """As `learn`, for all those proposals at once and with all that is known of each proposal."""

    def state(self) -> object:
        """What it has learned, as JSON data, or None. It is asked after each generation, for the run's `learned`."""
        return None

    def finish(self) -> None:
        """The run's searches are over."""


class Solver(Protocol):
    """Turns a zero-sum game into a mixture for each side."""

    def __call__(self, payoff: NDArray[np.float64], /) -> tuple[ArrayLike, ArrayLike]:
        """The rows' weights and the columns' weights. Each is not negative, and adds up to 1.

        Args:
            payoff: The rows' payoffs, with each archive oldest first. The rows maximise.
        """


@dataclass(frozen=True)
class Payoffs:
    """A game as the side that moves sees it.

    Attributes:
        side: Its name.
        archive: Its archived programs, oldest first.
        opponents: The other side's. In a symmetric game they are the same.
        matrix: A row for each of `archive` and a column for each of `opponents`. Higher is better for this side.
        weights: The mixture of `opponents` that its search has to answer.
        objectives: The directions of its search by name, the most important first.
        settings: The side's own table of the experiment.
        payoff_range: The domain's.
    """

    side: Role
    archive: Sequence[Program]
    opponents: Sequence[Program]
    matrix: NDArray[np.float64]
    weights: Sequence[float]
    objectives: Directions
    settings: "Side"
    payoff_range: tuple[float, float] = (0, 1)


class Selector(Protocol):
    """Chooses which programs of a search join their side's archive."""

    def __call__(self, found: list[Program], payoffs: Payoffs, limit: int, /) -> Sequence[Program]:
        """At most `limit` of `found`, or none. Choosing one that is archived already adds nothing.

        Args:
            found: The valid programs that this round's search has measured, with those that it began from first.
            payoffs: The game before this move.
            limit: `game.responses`.
        """


class Domain(Protocol):
    """A zero-sum game between programs. It is made as `Domain(spec)`, with a `coevo.game.DomainSpec`, in each process.

    `coevo.game` has further protocols that a domain may meet, such as a held-out suite and drawing.
    """

    @property
    def sides(self) -> Sequence[Role]:
        """The rows' name, then the columns'; or one name for a symmetric game. It must be set on the class."""

    @property
    def payoff_range(self) -> tuple[float, float]:
        """The lowest and the highest payoff of an episode."""

    @property
    def briefs(self) -> Mapping[Role, Brief]:
        """For each side, its rules in words and its seed program."""

    def prepare(self, side: Role, source: str, seeds: Sequence[int], /) -> Any:
        """A program as `play` takes it, which must be picklable. For most, that is the source.

        Args:
            side: The side that it plays on.
            source: Its text, which must never run outside the sandbox.
            seeds: The episodes that it may be asked to play.

        Raises:
            Invalid: The program breaks a rule.
        """

    def play(self, row: Any, column: Any, seeds: Sequence[int], /) -> Sequence[Outcome]:
        """One outcome for each seed. It may depend only on the two programs and that seed.

        Args:
            row: A prepared program of the first side.
            column: One of the second side, or in a symmetric game another of the first.
            seeds: The episodes.
        """
