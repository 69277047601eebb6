"""Every setting of an experiment, with its type and default. docs/experiments.md explains them."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from coevo.records import TASK_ROLE, Directions, Role, Row

Count = Annotated[int, Field(ge=1, le=1_000_000)]
Positive = Annotated[float, Field(gt=0, le=1e9)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1e9)]
Name = Annotated[str, Field(min_length=1)]
Header = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]  # the name of an environment variable
Temperature = Annotated[float, Field(ge=0)]
Seconds = Annotated[float, Field(gt=0, le=1e6)]
Megabytes = Annotated[int, Field(ge=32, le=2**24)]
Context = Annotated[int, Field(ge=256, le=2**24)]

BUILT_IN: Directions = {"size": "min", "cpu_seconds": "min", "diversity": "max"}  # of any task or side
PAYOFF_OBJECTIVES = ("payoff", "mean_payoff")  # of a side that is measured against the other's archive
USUAL_SIDES = ("policy", "environment")  # which a stored game has if it names none
_STUDIES = "coevo.studies"
MEMORY_FILE = "runs/memory.sqlite"


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


class Memetic(Table):
    steps: Count = 10
    mutations: Annotated[int, Field(ge=0, le=1000)] = 10
    crossovers: Annotated[int, Field(ge=0, le=1000)] = 4


class ElitistTable(Table):
    weights: dict[Name, Weight] = {"accuracy": 0.4, "speed": 0.3, "feedback": 0.3}
    elite: Share = 0.2
    mutation: Annotated[float, Field(gt=0, le=1)] = 0.1
    cull: Share = 0.5
    ratings: Name | None = None


class Primitives(Table):
    seeds: Name | None = None
    share: Annotated[float, Field(gt=0, le=1)] = 0.5
    limit: Annotated[int, Field(ge=1, le=1000)] = 16


class Judge(Table):
    rollouts: Annotated[int, Field(ge=1, le=100)] = 10
    generations: Annotated[int, Field(ge=1, le=100)] = 5
    offspring: Annotated[int, Field(ge=1, le=100)] = 8
    votes: Annotated[int, Field(ge=1, le=100)] = 10
    weight: Weight = 1e-4


class Memory(Table):
    file: Name | None = None
    task: Name | None = None
    write: bool = True
    leave_out: bool = False
    count: Annotated[int, Field(ge=1, le=20)] = 3
    share: Annotated[float, Field(gt=0, le=1)] = 0.05
    related: Share = 0.25


class Search(Table):
    population: Count = 8
    offspring: Count = 8
    generations: Count = 10
    proposals: Count | None = None
    strategy: Name = "nsga2"
    operators: Annotated[dict[str, Positive], Field(min_length=1)] = {"mutate": 3, "crossover": 1}
    initialise: Share = 0.5
    repairs: Annotated[int, Field(ge=0, le=100)] = 1
    adapt: bool = True
    plateau: Annotated[int, Field(ge=0)] = 5
    similarity: Share = 0.95
    examples: Annotated[int, Field(ge=0, le=100)] = 2
    failures: Annotated[int, Field(ge=0, le=100)] = 1
    prompts: Name | None = None
    methods: list[Name] = []
    memetic: Memetic = Memetic()
    elitist: ElitistTable = ElitistTable()
    primitives: Primitives = Primitives()
    judge: Judge = Judge()

    @property
    def planned(self) -> int:
        return self.proposals or self.generations * self.offspring

    @property
    def remembers(self) -> bool:
        return bool({"ideas", "tactics"} & set(self.methods))

    @field_validator("methods", mode="before")
    @classmethod
    def _list_a_name(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("operators", mode="before")
    @classmethod
    def _weigh_a_list(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return {name: names.count(name) for name in names}
        return value


class OwnLimits(Table):
    """What it leaves out comes from [limits]."""

    seconds: Seconds | None = None
    memory_mb: Megabytes | None = None


class Side(Table):
    seed: Name | None = None
    limits: OwnLimits = OwnLimits()
    files: list[Name] = []
    preload: list[Name] = []
    opponent: Literal["mixture", "newest", "uniform"] = "mixture"
    parents: Literal["population", "newest", "best", "seed"] = "population"
    search: Search = Search()
    objectives: Annotated[list[Name], Field(min_length=1)] = [*PAYOFF_OBJECTIVES, "size"]
    archive: Name = "best"
    margin: Weight | None = None
    min_failure: Share | None = None
    min_novelty: Weight | None = None


class Game(Table):
    """[game]. Each of the domain's `sides` has a table of its own in it, under its name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Side] = Field(init=False)

    domain: Name
    sides: list[Name] = list(USUAL_SIDES)
    options: dict[str, JsonValue] = {}
    held_out: list[Name] | None = None
    method: Literal["coevo", "covolve", "random-levels"] = "coevo"
    rounds: Annotated[int, Field(ge=0, le=10_000)] = 10
    responses: Annotated[int, Field(ge=1, le=1000)] = 1
    episodes: Annotated[int, Field(ge=1, le=10_000)] = 32
    selection_episodes: Annotated[int, Field(ge=1, le=10_000)] = 16
    held_out_episodes: Annotated[int, Field(ge=0, le=10_000)] = 100
    last_answer: Annotated[int, Field(ge=1, le=100)] = 1
    helpers: bool = True
    solver: Name = "leximin"
    dense_progress: bool = True
    cut_stalls: bool = False
    scoring: Literal[1, 2] = 2

    @property
    def rows(self) -> Role:
        """The side that maximises the payoff, and whose mixture a run is judged by."""
        return self.sides[0]

    @property
    def columns(self) -> Role:
        """The side that minimises it. In a symmetric game that is the same one."""
        return self.sides[-1]

    @property
    def symmetric(self) -> bool:
        """Whether one archive plays against itself."""
        return len(self.sides) == 1

    @property
    def turns(self) -> list[Role]:
        """The sides in the order that they move. The rows come last, so that a run ends with their answer."""
        return self.sides[::-1]

    def opponent_of(self, side: Role) -> Role:
        """The side that this one plays against."""
        return self.columns if side == self.rows else self.rows

    def side(self, name: Role) -> Side:
        """That side's table."""
        return self.__pydantic_extra__.get(name) or Side()

    def search(self, side: Role, round: int | None = None) -> Search:
        """How a side searches, in general or in one round.

        The rows' last search may be longer, since no later round mends a half-learned answer.
        """
        search = self.side(side).search
        changes: dict[str, Any] = {}
        if self.side(side).parents != "population":  # then it has one parent, and nothing to select
            changes["strategy"] = "seed-only"
        if (round, side) == (self.rounds, self.rows):
            changes["generations"] = search.generations * self.last_answer
            changes["proposals"] = search.proposals * self.last_answer if search.proposals else None
        return search.model_copy(update=changes)

    def directions(self, side: Role) -> Directions:
        """A side's objectives. All but the built-in costs are maximised."""
        return {name: BUILT_IN.get(name, "max") for name in self.side(side).objectives}


class TaskTable(Table):
    description: str = ""
    seed: Name
    main: Name | None = None
    fixed: list[Name] = []
    evaluator: Name
    objectives: Annotated[dict[Name, Literal["max", "min"]], Field(min_length=1, max_length=16)]
    options: dict[str, JsonValue] = {}
    imports: list[Name] | None = None
    deterministic: bool = False
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 1
    retests: Annotated[int, Field(ge=0, le=10_000)] = 10
    timings: list[Name] = []
    timeout: Seconds = 600
    asks: Count = 100
    files: list[Name] = []
    preload: list[Name] = []
    baselines: list[Name] = []
    reference: dict[str, float] = {}
    format: Literal["coevo", "openevolve", "shinka"] = "coevo"
    cascade: list[float] = []
    feature_dimensions: list[Name] = []
    isolate: bool = True

    @field_validator("objectives", mode="before")
    @classmethod
    def _direct_a_list(cls, value: Any) -> Any:
        """`["score", "error:min"]`. A bare name is maximised, unless it is a built-in cost."""
        words = value.split(",") if isinstance(value, str) else value
        if isinstance(words, list) and all(isinstance(word, str) for word in words):
            pairs = ([part.strip(" \"'") for part in word.replace("=", ":").partition(":")] for word in words)
            return {name: direction or BUILT_IN.get(name, "max") for name, _, direction in pairs}
        return value

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if strays := self.reference.keys() - self.objectives.keys():
            raise ValueError(f"reference names {min(strays)!r}, which is not an objective")
        if strays := set(self.timings) - self.objectives.keys():
            raise ValueError(f"timings names {min(strays)!r}, which is not an objective")
        if self.cascade and self.format != "openevolve":
            raise ValueError('cascade applies only to format = "openevolve"')
        if self.feature_dimensions and self.format != "openevolve":
            raise ValueError('feature_dimensions applies only to format = "openevolve"')
        if not self.isolate and self.format == "coevo":
            raise ValueError("isolate applies only to a peer's format; an evaluator of ours is always kept apart")
        if self.options and self.format != "coevo":
            raise ValueError('options apply only to format = "coevo"')
        return self


class Prices(Table):
    """Dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]


class Member(Table):
    """A model of an ensemble. What it leaves out comes from [model]."""

    name: Name
    weight: Positive = 1
    operators: list[Name] = []
    base_url: Name | None = None
    key_variable: Name | None = None
    headers: dict[Header, Variable] | None = None
    max_tokens: Count | None = None
    temperature: Temperature | None = None
    final_temperature: Temperature | None = None
    context: Context | None = None
    prices: Prices | None = None
    extra: dict[str, JsonValue] | None = None


class Model(Table):
    name: Name = "offline"
    base_url: Name | None = None
    key_variable: Name = "OPENAI_API_KEY"
    headers: dict[Header, Variable] = {}
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    timeout: Seconds = 600
    retries: Annotated[int, Field(ge=0, le=100)] = 4
    max_tokens: Count | None = None
    temperature: Temperature | None = None
    final_temperature: Temperature | None = None
    context: Context | None = None
    prices: Prices | None = None
    extra: dict[str, JsonValue] = {}
    ensemble: list[Member] = []

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if any(member.name == "offline" for member in self.ensemble):
            raise ValueError("offline search cannot be a member of an ensemble")
        if any(model.temperature is None and model.final_temperature is not None for model, _ in self.members()):
            raise ValueError("final_temperature needs a temperature to start from")
        return self

    @property
    def offline(self) -> bool:
        return self.name == "offline" and not self.ensemble

    @property
    def window(self) -> int:
        """The context window in tokens: a guess unless it is set."""
        return self.context or (8192 if self.name.partition(":")[0] == "local" else 32768)

    @property
    def cap(self) -> int | None:
        """The limit on a reply's tokens, wherever it is set."""
        given = [self.max_tokens, self.extra.get("max_tokens"), self.extra.get("max_completion_tokens")]
        return min((limit for limit in given if isinstance(limit, int) and limit > 0), default=None)

    def members(self) -> list[tuple["Model", Member]]:
        """Each model with its full settings. One that [model] itself names is a member of weight 1."""
        members = self.ensemble if self.name == "offline" else [Member(name=self.name), *self.ensemble]
        own = ({k: v for k, v in member if v is not None and k not in ("weight", "operators")} for member in members)
        return [(self.model_copy(update=keys | {"ensemble": []}), m) for keys, m in zip(own, members, strict=True)]

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float:
        return (
            (self.prices.input * prompt_tokens + self.prices.output * completion_tokens) / 1e6 if self.prices else 0.0
        )

    def label(self) -> str:
        return " + ".join(dict.fromkeys(model.name for model, _ in self.members())) or "offline"

    @property
    def author(self) -> str:
        return "offline search (no LLM)" if self.offline else self.label()


class Limits(Table):
    seconds: Seconds = 10
    memory_mb: Megabytes = 1024


class Budget(Table):
    calls: Annotated[int, Field(ge=0)] | None = None
    tokens: Annotated[int, Field(ge=0)] | None = None
    usd: Annotated[float, Field(ge=0)] | None = None
    minutes: Annotated[float, Field(ge=0)] | None = None


class Output(Table):
    figures: bool = True
    report: bool = True


class Settings(Table):
    """What every kind of experiment has.

    Attributes:
        kind: The name of the table that makes it this kind.
        raisable: The settings that a resumed run may raise.
        changeable: Those that it may change freely, beside [budget], [model] and [output].
    """

    kind: ClassVar[str]
    raisable: ClassVar[tuple[str, ...]] = ()
    changeable: ClassVar[tuple[str, ...]] = ()

    seed: Annotated[int, Field(ge=0)] = 0
    search: Search = Search()
    model: Model = Model()
    limits: Limits = Limits()
    budget: Budget = Budget()
    output: Output = Output()
    memory: Memory = Memory()

    @model_validator(mode="after")
    def _price_the_dollars(self) -> Self:
        unpriced = [model.name for model, _ in self.model.members() if model.prices is None]
        if self.budget.usd is not None and unpriced:
            example = "model.prices = { input = 1, output = 5 }, in dollars for a million tokens"
            raise ValueError(f"budget.usd needs the prices of {unpriced[0]}, such as {example}")
        return self

    @property
    def timings(self) -> list[str]:
        """The objectives that no two runs measure alike."""
        return ["cpu_seconds"]

    def searches(self) -> list[tuple[Role, Search]]:
        """Every search of a run in turn, with the role of its programs."""
        return []


class GameSettings(Settings):
    """A [game] experiment."""

    kind = "game"
    raisable = ("game.rounds",)
    changeable = ("game.held_out_episodes",)

    game: Game

    def searches(self) -> list[tuple[Role, Search]]:
        game = self.game
        return [(side, game.search(side, round)) for round in range(1, game.rounds + 1) for side in game.turns]


class TaskSettings(Settings):
    """A [task] experiment."""

    kind = "task"
    raisable = ("search.generations", "search.proposals")
    changeable = ("task.retests",)

    task: TaskTable

    @property
    def timings(self) -> list[str]:
        return [*super().timings, *self.task.timings]

    def searches(self) -> list[tuple[Role, Search]]:
        return [(TASK_ROLE, self.search)]


class StudySettings(Settings):
    """An experiment that evolves no programs, and compares some arms over seeds.

    A package publishes a subclass under the entry point `coevo.studies`, by the name of its table. A trial is one
    arm's results on one seed, which its plan stores as the fact `trial/ARM SEED`.
    """

    @model_validator(mode="after")
    def _refuse_what_is_idle(self) -> Self:
        for name in ("search", "model", "budget", "memory"):
            if getattr(self, name) != Settings.model_fields[name].default:
                raise ValueError(f"a [{self.kind}] takes no [{name}]: it asks no model, and evolves no programs")
        return self

    @abstractmethod
    def describe(self) -> str:
        """What a run will do, in a few words."""

    @abstractmethod
    def plan(self, confine: bool, workers: Any) -> Any:
        """Its `coevo.runs.plans.Plan`."""

    @abstractmethod
    def results(self, stored: Iterable[Row]) -> tuple[list[Row], list[Row]]:
        """A run's `trials` in order, and its `arms`, from the trials that it has stored."""

    @abstractmethod
    def exports(self, trials: Sequence[Row]) -> dict[str, list[Row]]:
        """The rows of the CSV files that `coevo export` writes, by their names."""

    @abstractmethod
    def summary(self, trials: Sequence[Row], arms: Sequence[Row]) -> list[tuple[str, list[Row]]]:
        """What `coevo show` prints: lines of text, each with the rows of a table or with none."""


AnySettings = GameSettings | TaskSettings | StudySettings


def side_tables(settings: Row) -> list[Row]:
    """The tables of a game's sides in settings as they are stored, the rows' first. A task has none."""
    game = settings.get("game")
    return [game[side] for side in game.get("sides", USUAL_SIDES)] if game else []


def kind_names() -> list[str]:
    """The tables of which an experiment has exactly one."""
    return ["task", "game", *sorted(entry_points(group=_STUDIES).names)]


def kind_of(layer: dict[str, Any]) -> type[AnySettings]:
    """The class of these settings, by which of those tables they have."""
    if "task" in layer:
        return TaskSettings
    if "game" not in layer:
        for point in entry_points(group=_STUDIES):
            if point.name in layer:
                study: type[StudySettings] = point.load()
                return study
    return GameSettings


def from_storage(stored: dict[str, Any]) -> AnySettings:
    """A run that was stored before a setting existed keeps the way that it ran, or its scores would not compare."""
    if "game" in stored:
        stored = stored | {"game": {"scoring": 1} | stored["game"]}
    if "task" in stored and stored["task"].get("format", "coevo") != "coevo":
        stored = stored | {"task": {"isolate": False} | stored["task"]}
    return kind_of(stored).model_validate(stored)
