"""`Run`: a run's results as users read them, and the ways to play its programs again."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from coevo.config import secrets
from coevo.config.arguments import PathLike
from coevo.config.settings import GameSettings, StudySettings, TaskSettings
from coevo.errors import BadInput, gist
from coevo.game.evaluation import Baseline
from coevo.game.meta_policy import MetaPolicy, mixtures, stepping
from coevo.game.move import Seeds
from coevo.records import (
    SUCCESS_RANGE,
    TASK_ROLE,
    Animation,
    Call,
    Cell,
    Directions,
    Ending,
    Evaluations,
    GameResult,
    Generation,
    HeldOut,
    Interval,
    Program,
    ProgramResult,
    Resources,
    Retest,
    Role,
    Row,
    Status,
    Summary,
    Transcript,
    Usage,
    summary_of,
    unpack,
)
from coevo.runs import playing, snapshot
from coevo.runs.format import ending_from, held_out_from, stored_metrics
from coevo.runs.generations import generations
from coevo.runs.stored_run import StoredRun
from coevo.search.front import costs, pareto_front


class Run:
    """A run, finished or not, as it stood when it was opened. Its results are dicts, typed in `coevo.records`.

    The members that only a game has raise BadInput on other runs.

    Args:
        path: The run's folder.

    Attributes:
        path: That folder.
        experiment: The name of what was run.
        settings: All of them, without secrets.
        files: The SHA-256 of each of the experiment's files, by name.
        files_read: The same, by path, for those that no setting names and that the evaluator was seen to read.
        objectives: Their directions, by role and name.
        sides: A game's, the rows' first. A symmetric game has one, and other runs have none.
        payoff_range: A game's lowest and highest payoff.
        status: `running`, `finished`, `stopped` or `failed`.
        reason: Why it stopped, stalled or failed, in words.
        ending: What cut it short, for code to branch on. It is empty if nothing did, or if the run failed.
        seconds: The time that it has taken.
        usage: What its model calls cost in all.
        calls: What each of them cost.
        learned: What its methods have learned, by role and method.
        fresh: A task's front, measured again on fresh seeds.
        held_out: A task's front on its held-out split, or a game's policies on its held-out suite.
        summary: Each of a game's policies over that whole suite.
        history: A game after each side's move.
        trials: A study's results, by arm and seed.
        arms: A study's results, by arm.
        stored: The run as coevo's commands work with it. It is no part of the API that stays.

    Raises:
        BadInput: The folder holds no run, or a damaged or a newer one.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.stored = StoredRun(self.path)
        state = self.stored.snapshot
        facts = state.facts

        self.experiment: str = facts["experiment"]
        self.settings: Row = secrets.public(facts["settings"])
        inputs = [entry for entry in facts["files"] if not entry.get("written")]
        self.files: dict[str, str] = {entry["name"]: entry["sha256"] for entry in inputs}
        self.files_read: dict[str, str] = {entry["path"]: entry["sha256"] for entry in inputs if entry.get("read")}
        self.sides: tuple[Role, ...] = self.stored.sides
        lowest, highest = facts.get("payoff_range", SUCCESS_RANGE)
        self.payoff_range: tuple[float, float] = (lowest, highest)

        self.status: Status = facts["status"]
        self.reason: str | None = facts.get("reason")
        self.ending: frozenset[Ending] = ending_from(facts)
        self.seconds: float = facts.get("seconds", 0)
        self.usage: Usage = state.usage
        self.calls: list[Call] = state.calls

        self.learned: dict[Role, Row] = state.under("learned")
        self.fresh: list[Retest] = facts.get("fresh", [])
        self.held_out: list[HeldOut] = [held_out_from(row) for row in facts["held_out"]]
        self.summary: list[Summary] = summary_of(self.held_out, facts.get("figures", {})) if self.sides else []
        self.history: list[GameResult] = state.equilibria
        self.objectives: dict[Role, Directions] = {}
        self.trials: list[Row] = []
        self.arms: list[Row] = []
        match self.stored.settings:
            case TaskSettings(task=task):
                self.objectives = {TASK_ROLE: task.objectives}
            case GameSettings(game=game):
                self.objectives = {side: game.directions(side) for side in game.turns}
            case StudySettings() as study:
                self.trials, self.arms = study.results(state.under("trial").values())

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.status}, {len(self.stored.programs)} programs>"

    @cached_property
    def programs(self) -> list[ProgramResult]:
        """Every proposal, in slot order, with its latest scores."""
        return [self._result(program) for program in self.stored.programs.values()]

    def program(self, id: str) -> ProgramResult:
        """One of `programs`.

        Args:
            id: Such as `program-seed` or `policy-3-2-5`.

        Raises:
            BadInput: The run has no such program.
        """
        return self._result(self.stored.program(id))

    @cached_property
    def front(self) -> list[ProgramResult]:
        """The Pareto front over every valid program; in a game, each side's over all that its last round measured."""
        return [
            self._result(program)
            for role, objectives in self.objectives.items()
            for program in pareto_front(self._measured_last(role), objectives)
        ]

    @property
    def champion(self) -> ProgramResult:
        """One program, chosen without held-out data.

        In a game it is the best single policy. In a task it is elitist search's fittest, or else the best on the
        front, with the objectives in order.

        Raises:
            BadInput: The run has no valid program.
        """
        if self.history:
            return self.program(next(iter(self.mixtures()["best-single"])))
        if elitist := self.learned.get(TASK_ROLE, {}).get("elitist"):
            return self.program(elitist["champion"])
        front = [self.stored.programs[row["id"]] for row in self.front if row["role"] == TASK_ROLE]
        if not front:
            raise BadInput(f"the run in {self.path} has no valid program")
        points = costs(front, self.objectives[TASK_ROLE]).tolist()
        return self._result(front[points.index(min(points))])

    @cached_property
    def generations(self) -> list[Generation]:
        """Best, mean, variance, hypervolume and gain per token, for each generation of each search."""
        settings = self.stored.settings
        reference = settings.task.reference if isinstance(settings, TaskSettings) else {}
        rounds = [round for round in self.stored.snapshot.scores if round > 0]
        rows = []
        for round in rounds:
            for role, objectives in self.objectives.items():
                rows += generations(self.stored.snapshot, round, role, objectives, reference)
        return rows

    @property
    def resources(self) -> dict[str, Resources]:
        """The time and memory of each program of a task that was run, by id."""
        return {
            id: cast(Resources, dict(program.score.resources))
            for id, program in self.stored.programs.items()
            if program.score.resources
        }

    def transcripts(self, *ids: str) -> dict[str, list[Transcript]]:
        """The prompts and replies behind some programs, by id.

        Args:
            ids: The programs'.
        """
        return snapshot.read_transcripts(self.path, [self.stored.program(id).id for id in ids])

    @property
    def game(self) -> GameResult:
        """A game's archives, its payoff matrix and the solution, after its last move."""
        return self.stored.game

    @property
    def payoff(self) -> NDArray[np.float64]:
        """A game's mean payoffs: a row for each of `game["policies"]`, a column for each of `game["environments"]`."""
        return np.array(self.game["payoff"])

    @cached_property
    def cells(self) -> list[Cell]:
        """The payoff matrix's cells, each with its `losses` counted by reason."""
        stored = snapshot.read_cells(self.path)
        cells = []
        for key, cell in stored.items():
            whole, _, episodes = key.partition("/")
            if episodes and whole in stored:  # it has since been played in full
                continue
            if episodes:
                cell["episodes"] = int(episodes)
            if self.payoff_range == SUCCESS_RANGE:
                cell["success"] = cell["payoff"]
            cells.append(cell)
        return cells

    def mixtures(self, move: int = -1) -> dict[str, dict[str, float]]:
        """The weights, by id, of `meta`, `newest`, `uniform`, `best-single`, `seed`, and `balanced` if a game has it.

        Args:
            move: Take the run as it stood after that entry of `history`.
        """
        return mixtures(self.stored.position(move))

    def pictures(self, id: str) -> list[NDArray[np.uint8]]:
        """RGB pictures of a few levels of an archived environment.

        Args:
            id: The environment's.
        """
        return snapshot.read_pictures(self.path, self.stored.program(id).id)

    def meta_policy(self, *, sandbox: bool = True) -> MetaPolicy:
        """A game's equilibrium mixture, to step in your own gymnasium loop. Use it in a `with` block.

        Args:
            sandbox: False runs generated code unconfined.
        """
        domain = self.stored.domain_spec(sandbox).load()
        return MetaPolicy(domain, self.game["policies"], self.stored.mixtures()["meta"])

    def environment(self, id: str, *, render_mode: str | None = None, sandbox: bool = True) -> Any:
        """A generated environment as a `gymnasium.Env`.

        Args:
            id: The environment's.
            render_mode: As in gymnasium.
            sandbox: False runs generated code unconfined.
        """
        seeds = Seeds.of(self.stored.game_settings)
        source = self.stored.valid_source(id, self.sides[-1])
        domain = stepping(self.stored.domain_spec(sandbox).load())
        return domain.environment(source, seeds.both, render_mode)

    def curriculum(
        self,
        draw: Literal["equilibrium", "uniform", "order"] = "equilibrium",
        *,
        episodes_each: int = 1,
        flat: bool = True,
        render_mode: str | None = None,
        sandbox: bool = True,
    ) -> Any:
        """All archived environments as one `gymnasium.Env`, with one observation space.

        Args:
            draw: How each episode's environment is chosen: by its weight in the equilibrium, uniformly, or in the
                order in which they joined, beginning again after the last.
            episodes_each: With `draw="order"`, the episodes in one environment before the next.
            flat: Give an observation as one vector, which any learner takes. If false, it is as policies get it.
            render_mode: As in gymnasium.
            sandbox: False runs generated code unconfined.
        """
        from coevo.game.curriculum import curriculum  # gymnasium takes long to import

        weighted = zip(self.game["environments"], self.game["environment_weights"], strict=True)
        columns = {id: (self.program(id)["source"], weight) for id, weight in weighted}
        seeds = Seeds.of(self.stored.game_settings).both
        domain = self.stored.domain_spec(sandbox).load()
        return curriculum(domain, columns, seeds, draw, episodes_each, flat, render_mode)

    def evaluate(
        self,
        policies: Mapping[str, Baseline] | None = None,
        *,
        domain: PathLike | None = None,
        on: PathLike | Sequence[PathLike] = (),
        episodes: int = 100,
        seed: int = 0,
        reference: bool = False,
        move: int = -1,
        gif: PathLike | bool = False,
        workers: int | None = None,
        sandbox: bool = True,
        set: Mapping[str, Any] | None = None,
        quiet: bool = False,
    ) -> Evaluations:
        """The mean payoff of a game's policies on each environment. `coevo.evaluate` has the details.

        Args:
            policies: By name, your own callables from observation to action, to play the same episodes.
            domain: If given, it must be the run's.
            on: Gymnasium ids, generator files and the run's own environment ids. By default the held-out suite.
            episodes: On each environment.
            seed: Episode `i` is reset with `seed + i`.
            reference: Play each episode alone in a gymnasium loop, with the upstream package where there is one.
            move: Take the run as it stood after that entry of `history`.
            gif: Animate the first episode on each environment: into NAME.gif, a folder, or if True `gifs`.
            workers: Processes. By default one a core, up to 8.
            sandbox: False runs generated code unconfined.
            set: Overrides of `limits.seconds` and `limits.memory_mb`.
            quiet: Show no progress.
        """
        return playing.evaluate(
            self.stored.lineup(domain, move, sandbox),
            on=on,
            episodes=episodes,
            seed=seed,
            reference=reference,
            policies=policies,
            gif=gif,
            workers=workers,
            set=set,
            quiet=quiet,
        )

    def animate(
        self,
        pairs: Sequence[tuple[str, str]],
        *,
        seconds: float | None = None,
        workers: int | None = None,
        sandbox: bool = True,
    ) -> list[Animation]:
        """The first payoff episode between some of a game's programs, each with a GIF.

        Args:
            pairs: The ids of a policy and an environment.
            seconds: If given, the pairs that are not done by then are left out.
            workers: Processes. By default one a core, up to 8.
            sandbox: False runs generated code unconfined.
        """
        spec = self.stored.domain_spec(sandbox)
        sources = {row: self.stored.valid_source(row, self.sides[0]) for row, _ in pairs}
        sources |= {column: self.stored.valid_source(column, self.sides[-1]) for _, column in pairs}
        seed = Seeds.of(self.stored.game_settings).payoff[0]
        return playing.animate(spec, pairs, sources, seed, seconds, workers)

    def _measured_last(self, role: Role) -> list[Program]:
        """The programs of a role's latest search. Round 0 holds only seeds, which no search has measured."""
        scored_in = self.stored.snapshot.scored_in
        rounds = {id: scored_in[id] for id, program in self.stored.programs.items() if program.role == role}
        last = max(rounds.values(), default=0)
        if last == 0:
            return []
        return [self.stored.programs[id] for id, round in rounds.items() if round == last]

    @cached_property
    def _retests(self) -> dict[str, dict[str, Interval]]:
        """The objectives on fresh seeds, by id. A game stores them as such, and a task within its table."""
        return self.stored.facts.get("retest") or {row["program"]: row["objectives"] for row in self.fresh}

    def _result(self, program: Program) -> ProgramResult:
        state = self.stored.snapshot
        id = program.id
        score = program.score
        result: ProgramResult = {
            "id": id,
            "role": program.role,
            "round": program.slot.round,
            "generation": program.slot.generation,
            "parents": list(program.parents),
            "operator": program.operator,
            "valid": program.valid,
            "reason": score.reason,
            "reason_kind": None if score.reason is None else gist(score.reason),
            "objectives": dict(score.objectives),
            "scored_in": state.scored_in[id],
            "retest": self._retests.get(id),
            "violation": score.violation,
            "feedback": score.feedback,
            "log": score.log,
            "metrics": stored_metrics(score),
            "artifacts": dict(score.artifacts),
            "notes": state.notes.get(id, {}),
            "origin": state.facts["origins"].get(id),
            "source": program.source,
        }
        is_folder = "/" in next(iter(program.files), "")
        if is_folder:
            result["files"] = unpack(program.source)
        return result


def open(path: PathLike | Run) -> Run:
    """Read a run, finished or not.

    Args:
        path: Its folder. A `Run` is given back as it is.

    Raises:
        BadInput: The folder holds no run, or a damaged or a newer one.
    """
    return path if isinstance(path, Run) else Run(path)
