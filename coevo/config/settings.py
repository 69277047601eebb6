"""Every setting of an experiment, with its type and default. docs/experiments.md explains them.

A setting that names files or plug-ins must have a `PathUse` in its type. Without one it is neither made absolute, nor
kept with the run, nor checked when a stranger's run is opened.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from coevo.config.paths import PathUse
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
Window = Annotated[int, Field(ge=256, le=2**24)]  # tokens

BUILT_IN: Directions = {"size": "min", "cpu_seconds": "min", "diversity": "max"}  # of any task or side
PAYOFF_OBJECTIVES = ("payoff", "mean_payoff", "worst_payoff")  # of a side that plays the other's archive
SIDE_NAME = r"^[a-z][a-z_]{0,30}$"  # it stands in programs' ids and in file names
SideName = Annotated[str, Field(pattern=SIDE_NAME)]
USUAL_SIDES = ("policy", "environment")  # which a stored game has if it names none
_GAME_BEFORE = {"scoring": 1, "responses": 1, "mixture_sample": 1_000_000}  # how games ran before these settings
_STUDIES = "coevo.studies"
MEMORY_FILE = "runs/memory.sqlite"
_LOCAL_WINDOW = 8192  # tokens
_SERVED_WINDOW = 32768


class FromList(BeforeValidator):
    """Lets a table be given as a list of words, also with `--set`. Its function makes the table of them."""


def _listed(value: Any) -> Any:
    """A single name may stand for a list of one."""
    return [value] if isinstance(value, str) else value


def _are_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)


def _weigh(value: Any) -> Any:
    """`["mutate", "mutate", "crossover"]`. An operator's weight is how often it is named."""
    names = _listed(value)
    return {name: names.count(name) for name in names} if _are_words(names) else value


def _direct(value: Any) -> Any:
    """`["score", "error:min"]`. A bare name is maximised, unless it is a built-in cost."""
    words = value.split(",") if isinstance(value, str) else value
    if not _are_words(words):
        return value
    directions = {}
    for word in words:
        name, _, direction = (part.strip(" \"'") for part in word.replace("=", ":").partition(":"))
        directions[name] = direction or BUILT_IN.get(name, "max")
    return directions


class Table(BaseModel):
    """A table of settings. It is frozen, converts no types, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


class Memetic(Table):
    """[search.memetic]: how many steps memetic search takes, and how many children it makes."""

    steps: Count = 10
    mutations: Annotated[int, Field(ge=0, le=1000)] = 10
    crossovers: Annotated[int, Field(ge=0, le=1000)] = 4


class ElitistTable(Table):
    """[search.elitist]: the weighted fitness of the elitist strategy, and the shares that it keeps and culls."""

    weights: dict[Name, Weight] = {"accuracy": 0.4, "speed": 0.3, "feedback": 0.3}
    elite: Share = 0.2
    mutation: Annotated[float, Field(gt=0, le=1)] = 0.1
    cull: Share = 0.5
    ratings: Annotated[Name | None, PathUse.SHARED] = None


class Primitives(Table):
    """[search.primitives]: the library of functions that the method `primitives` builds up."""

    seeds: Annotated[Name | None, PathUse.INPUT] = None
    share: Annotated[float, Field(gt=0, le=1)] = 0.5
    limit: Annotated[int, Field(ge=1, le=1000)] = 16


class Judge(Table):
    """[search.judge]: how the method `judge` has the model compare programs, and what its verdict weighs."""

    rollouts: Annotated[int, Field(ge=1, le=100)] = 10
    generations: Annotated[int, Field(ge=1, le=100)] = 5
    offspring: Annotated[int, Field(ge=1, le=100)] = 8
    votes: Annotated[int, Field(ge=1, le=100)] = 10
    weight: Weight = 1e-4


class Memory(Table):
    """[memory]: the file through which the methods `ideas` and `tactics` learn from earlier runs."""

    file: Annotated[Name | None, PathUse.SHARED] = None
    task: Name | None = None
    write: bool = True
    leave_out: bool = False
    count: Annotated[int, Field(ge=1, le=20)] = 3
    share: Annotated[float, Field(gt=0, le=1)] = 0.05
    related: Share = 0.25


class Search(Table):
    """[search], or [game.SIDE.search]: how many programs are proposed, by which operators, and what selects."""

    population: Count = 8
    offspring: Count = 8
    generations: Count = 10
    proposals: Count | None = None
    schedule: Literal["generations", "steady"] = "generations"
    strategy: Annotated[Name, PathUse.PLUG_IN] = "nsga2"
    operators: Annotated[dict[str, Positive], Field(min_length=1), FromList(_weigh), PathUse.PLUG_IN] = {
        "mutate": 3,
        "crossover": 1,
    }
    initialise: Share = 0.5
    repairs: Annotated[int, Field(ge=0, le=100)] = 1
    adapt: bool = True
    plateau: Annotated[int, Field(ge=0)] = 5
    similarity: Share = 0.95
    examples: Annotated[int, Field(ge=0, le=100)] = 2
    failures: Annotated[int, Field(ge=0, le=100)] = 1
    prompts: Annotated[Name | None, PathUse.INPUT] = None
    methods: Annotated[list[Name], BeforeValidator(_listed), PathUse.PLUG_IN] = []
    memetic: Memetic = Memetic()
    elitist: ElitistTable = ElitistTable()
    primitives: Primitives = Primitives()
    judge: Judge = Judge()

    @property
    def planned(self) -> int:
        """How many proposals the search makes."""
        return self.proposals or self.generations * self.offspring

    @property
    def remembers(self) -> bool:
        """Whether one of its methods uses the memory."""
        return bool({"ideas", "tactics"} & set(self.methods))


class SideLimits(Table):
    """[game.SIDE.limits]: one side's limits. What it leaves out comes from [limits]."""

    seconds: Seconds | None = None
    memory_mb: Megabytes | None = None


class Side(Table):
    """[game.SIDE]: one side's seed, whom it plays against, and which programs join its archive."""

    seed: Annotated[Name | None, PathUse.INPUT] = None
    limits: SideLimits = SideLimits()
    files: Annotated[list[Name], PathUse.GRANTED] = []
    preload: list[Name] = []
    opponent: Literal["mixture", "mixture+balanced", "newest", "uniform"] = "mixture"
    parents: Literal["population", "mixture", "newest", "best", "seed"] = "population"
    search: Search = Search()
    objectives: Annotated[list[Name], Field(min_length=1)] = ["payoff", "mean_payoff", "size"]
    archive: Annotated[Name, PathUse.PLUG_IN] = "diverse"
    margin: Weight | None = None
    min_failure: Share | None = None
    min_novelty: Weight | None = None


class Game(Table):
    """[game]: the domain, the rounds and the episodes. Each of the domain's `sides` has a table in it, by name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Side] = Field(init=False)

    domain: Annotated[Name, PathUse.PLUG_IN]
    sides: Annotated[list[SideName], Field(min_length=1, max_length=2)] = list(USUAL_SIDES)
    options: Annotated[dict[str, JsonValue], PathUse.OPTIONS] = {}
    held_out: Annotated[list[Name] | None, BeforeValidator(_listed), PathUse.SUITE] = None
    method: Literal["coevo", "covolve", "random-levels"] = "coevo"
    rounds: Annotated[int, Field(ge=0, le=10_000)] = 10
    responses: Annotated[int, Field(ge=1, le=1000)] = 4
    episodes: Annotated[int, Field(ge=1, le=10_000)] = 32
    selection_episodes: Annotated[int, Field(ge=1, le=10_000)] = 16
    archive_sample: Count = 16
    mixture_sample: Count = 32
    held_out_episodes: Annotated[int, Field(ge=0, le=10_000)] = 100
    last_answer: Annotated[int, Field(ge=1, le=100)] = 1
    helpers: bool = True
    solver: Annotated[Name, PathUse.PLUG_IN] = "leximin"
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

    @property
    def has_balanced(self) -> bool:
        """Whether the policy `balanced` is reported beside the others."""
        return self.symmetric or "worst_payoff" in self.side(self.rows).objectives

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
        if self.side(side).parents not in ("population", "mixture"):  # then it has one parent, and nothing to select
            changes["strategy"] = "seed-only"
        if (round, side) == (self.rounds, self.rows):
            changes["generations"] = search.generations * self.last_answer
            changes["proposals"] = search.proposals * self.last_answer if search.proposals else None
        return search.model_copy(update=changes)

    def directions(self, side: Role) -> Directions:
        """A side's objectives. All but the built-in costs are maximised."""
        return {name: BUILT_IN.get(name, "max") for name in self.side(side).objectives}


class TaskTable(Table):
    """[task]: the seed program, its evaluator, and the objectives."""

    description: str = ""
    seed: Annotated[Name, PathUse.INPUT]
    main: Name | None = None
    fixed: list[Name] = []
    evaluator: Annotated[Name, PathUse.EVALUATOR]
    objectives: Annotated[dict[Name, Literal["max", "min"]], Field(min_length=1, max_length=16), FromList(_direct)]
    options: dict[str, JsonValue] = {}
    imports: list[Name] | None = None
    deterministic: bool = False
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 1
    retests: Annotated[int, Field(ge=0, le=10_000)] = 10
    timings: list[Name] = []
    timeout: Seconds = 600
    asks: Count = 100
    files: Annotated[list[Name], PathUse.GRANTED] = []
    preload: list[Name] = []
    baselines: Annotated[list[Name], PathUse.INPUT] = []
    reference: dict[str, float] = {}
    format: Literal["coevo", "openevolve", "shinka"] = "coevo"
    cascade: list[float] = []
    feature_dimensions: list[Name] = []
    isolate: bool = True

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
    """[model.prices]: dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]


class Member(Table):
    """[[model.ensemble]]: one of several models. What it leaves out comes from [model]."""

    name: Annotated[Name, PathUse.MODEL]
    weight: Positive = 1
    operators: Annotated[list[Name], PathUse.MENTION] = []
    base_url: Name | None = None
    key_variable: Name | None = None
    headers: dict[Header, Variable] | None = None
    max_tokens: Count | None = None
    temperature: Temperature | None = None
    final_temperature: Temperature | None = None
    context: Window | None = None
    prices: Prices | None = None
    extra: dict[str, JsonValue] | None = None


class Model(Table):
    """[model]: which LLM writes the programs, and how it is called."""

    name: Annotated[Name, PathUse.MODEL] = "offline"
    base_url: Name | None = None
    key_variable: Name = "OPENAI_API_KEY"
    headers: dict[Header, Variable] = {}
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    timeout: Seconds = 600
    retries: Annotated[int, Field(ge=0, le=100)] = 4
    max_tokens: Count | None = None
    temperature: Temperature | None = None
    final_temperature: Temperature | None = None
    context: Window | None = None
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
        """Whether no model is called."""
        return self.name == "offline" and not self.ensemble

    @property
    def window(self) -> int:
        """The context window in tokens: a guess unless it is set."""
        if self.context:
            return self.context
        return _LOCAL_WINDOW if self.name.partition(":")[0] == "local" else _SERVED_WINDOW

    @property
    def cap(self) -> int | None:
        """The limit on a reply's tokens, wherever it is set."""
        given = [self.max_tokens, self.extra.get("max_tokens"), self.extra.get("max_completion_tokens")]
        return min((limit for limit in given if isinstance(limit, int) and limit > 0), default=None)

    def members(self) -> list[tuple["Model", Member]]:
        """Each model with its full settings. One that [model] itself names is a member of weight 1."""
        members = self.ensemble if self.name == "offline" else [Member(name=self.name), *self.ensemble]
        return [(self._settings_of(member), member) for member in members]

    def _settings_of(self, member: Member) -> "Model":
        changes = {key: value for key, value in member if value is not None and key not in ("weight", "operators")}
        return self.model_copy(update=changes | {"ensemble": []})

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float:
        """The dollars that a call of this size costs. Without prices, nothing."""
        if not self.prices:
            return 0.0
        return (self.prices.input * prompt_tokens + self.prices.output * completion_tokens) / 1e6

    def label(self) -> str:
        """The models' names, for messages."""
        return " + ".join(dict.fromkeys(model.name for model, _ in self.members())) or "offline"

    @property
    def author(self) -> str:
        """Who wrote the programs, for reports."""
        return "offline search (no LLM)" if self.offline else self.label()


class Limits(Table):
    """[limits]: the time and memory that a program may use."""

    seconds: Seconds = 10
    memory_mb: Megabytes = 1024


class Budget(Table):
    """[budget]: what a whole run may spend."""

    calls: Annotated[int, Field(ge=0)] | None = None
    tokens: Annotated[int, Field(ge=0)] | None = None
    usd: Annotated[float, Field(ge=0)] | None = None
    minutes: Annotated[float, Field(ge=0)] | None = None


class Output(Table):
    """[output]: what is written when a run ends."""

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

    @property
    def remembers(self) -> bool:
        """Whether any search uses the memory."""
        return any(search.remembers for search in self.search_tables())

    def search_tables(self) -> list[Search]:
        """The tables that its searches go by: [search], or in a game each side's."""
        return [self.search]

    def searches(self) -> list[tuple[Role, Search]]:
        """Every search of a run in turn, with the role of its programs."""
        return []


class GameSettings(Settings):
    """A [game] experiment."""

    kind = "game"
    raisable = ("game.rounds",)
    changeable = ("game.held_out_episodes",)

    game: Game

    def search_tables(self) -> list[Search]:
        return [self.game.side(side).search for side in self.game.turns]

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
    """The settings that a run has stored, with their paths as they are.

    A run that was stored before a setting existed keeps the way that it ran, or its scores would not compare.

    Args:
        stored: Plain tables, from this release or an earlier one.

    Raises:
        ValidationError: They are not valid.
    """
    if "game" in stored:
        stored = stored | {"game": _GAME_BEFORE | stored["game"]}
    if "task" in stored and stored["task"].get("format", "coevo") != "coevo":
        stored = stored | {"task": {"isolate": False} | stored["task"]}
    return kind_of(stored).model_validate(stored)


def with_defaults(stored: Row) -> Row:
    """A run's settings with every key that exists today, so that they compare with those of a later release's runs."""
    return from_storage(stored).model_dump()
