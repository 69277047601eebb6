"""A stored run, finished or still going."""

import atexit
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.config import copies as _copies
from coevo.config import home as _home
from coevo.config import secrets as _secrets
from coevo.config.arguments import PathLike, confinement
from coevo.config.files import suggestion
from coevo.config.settings import (
    AnySettings,
    GameSettings,
    Model,
    StudySettings,
    TaskSettings,
    from_storage,
)
from coevo.errors import BadInput, gist
from coevo.game.evaluation import Baseline
from coevo.game.meta_policy import MetaPolicy, Mixture, mixtures, stepping, with_sources
from coevo.game.move import Seeds
from coevo.game.spec import DomainSpec
from coevo.records import (
    SUCCESS_RANGE,
    Animation,
    Directions,
    Evaluation,
    GameResult,
    Position,
    Program,
    Role,
    Row,
    unpack,
)
from coevo.runs import playing
from coevo.runs import snapshot as reading
from coevo.runs import trust as _trust
from coevo.runs.format import FACTS, stored_metrics
from coevo.runs.generations import generations
from coevo.runs.origin import Origin, on_run_copies
from coevo.search.front import costs, pareto_front


class Run:
    """A run as it stood when it was opened. Its attributes are plain rows."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._state = state = reading.read(self.path)
        if lost := [key for key, kind in FACTS.items() if not isinstance(state.facts.get(key), kind)]:
            raise BadInput(f"the run in {self.path} is damaged: it has lost its {lost[0]}")
        try:
            self._settings = from_storage(state.facts["settings"])
        except (ValueError, TypeError, AttributeError):
            raise BadInput(
                f"cannot read the settings of the run in {self.path}; if a later coevo wrote it, upgrade"
            ) from None
        self._programs = {program.id: program for program in state.programs}
        self.settings: Row = _secrets.public(state.facts["settings"])
        self.experiment: str = state.facts["experiment"]
        self.status: str = state.facts["status"]
        self.reason: str | None = state.facts.get("reason")  # why it stopped or failed
        self.seconds: float = state.facts.get("seconds", 0)
        files = [entry for entry in state.facts["files"] if not entry.get("written")]
        self.files: dict[str, str] = {entry["name"]: entry["sha256"] for entry in files}
        # Those of them that no setting names, by their paths: the evaluator was seen to read them.
        self.files_read = {entry["path"]: entry["sha256"] for entry in files if entry.get("read")}
        self.usage: Row = state.usage
        self.calls: list[Row] = state.calls  # what each model call cost, and for which `program`
        self.learned: dict[str, Row] = state.under("learned")  # by role and method
        self.held_out: list[Row] = [_with_payoff(row) for row in state.facts["held_out"]]
        self.sides: tuple[Role, ...] = ()  # a game's, the rows' first
        lowest, highest = state.facts.get("payoff_range", SUCCESS_RANGE)
        self.payoff_range: tuple[float, float] = (lowest, highest)
        self.fresh: list[Row] = state.facts.get("fresh", [])  # a task's front on fresh seeds
        self._retests = state.facts.get("retest") or {row["program"]: row["objectives"] for row in self.fresh}
        self.objectives: dict[Role, Directions] = {}
        self.trials: list[Row] = []  # a study's, by arm and seed
        self.arms: list[Row] = []
        match self._settings:
            case TaskSettings(task=task):
                self.objectives = {"program": task.objectives}
            case GameSettings(game=game):
                self.objectives = {side: game.directions(side) for side in game.turns}
                self.sides = tuple(game.sides)
            case StudySettings() as study:
                self.trials, self.arms = study.results(state.under("trial").values())
        self.history: list[GameResult] = state.equilibria  # the game after each side's move

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.status}, {len(self._programs)} programs>"

    @cached_property
    def programs(self) -> list[Row]:
        """Every proposal, in slot order, with its latest scores."""
        return [self._row(program) for program in self._state.programs]

    @cached_property
    def front(self) -> list[Row]:
        """The Pareto front over every valid program; in a game, each side's over all that its last round measured."""
        rows = []
        for role, objectives in self.objectives.items():
            rounds = {p.id: self._state.scored_in[p.id] for p in self._state.programs if p.role == role}
            last = max(rounds.values(), default=0)
            measured = [self._programs[id] for id, round in rounds.items() if round == last > 0]
            rows += [self._row(program) for program in pareto_front(measured, objectives)]
        return rows

    @cached_property
    def generations(self) -> list[Row]:
        """Best, mean, variance, hypervolume and gain per token, for each generation of each search."""
        reference = self._settings.task.reference if isinstance(self._settings, TaskSettings) else {}
        searches = [(round, role) for round in self._state.scores if round for role in self.objectives]
        return [
            row
            for round, role in searches
            for row in generations(self._state, round, role, self.objectives[role], reference)
        ]

    @property
    def champion(self) -> Row:
        """One program, chosen without held-out data: elitist search's fittest; else the front's best, with the
        objectives in order; in a game, the best single policy."""
        if self.history:
            return self.program(next(iter(self.mixtures()["best-single"])))
        if fittest := self.learned.get("program", {}).get("elitist"):
            return self.program(fittest["champion"])
        if not (own := [self._programs[row["id"]] for row in self.front if row["role"] == "program"]):
            raise BadInput(f"the run in {self.path} has no valid program")
        points = costs(own, self.objectives["program"]).tolist()
        return self._row(own[points.index(min(points))])

    @property
    def resources(self) -> dict[str, Row]:
        """The `cpu_seconds` and `memory_mb` of each program of a task that was run."""
        return {id: dict(p.score.resources) for id, p in self._programs.items() if p.score.resources}

    @property
    def game(self) -> GameResult:
        """The archives' ids, the payoff matrix and its solution."""
        self._game_settings()
        if not self.history:
            raise BadInput(f"the run in {self.path} has no payoff matrix yet")
        return self.history[-1]

    @property
    def payoff(self) -> NDArray[np.float64]:
        """Success rates: a row for each archived policy, a column for each archived environment."""
        return np.array(self.game["payoff"])

    @cached_property
    def cells(self) -> list[Row]:
        """The payoff matrix's cells, each with its `losses` counted by reason."""
        cells = list(reading.read_cells(self.path).values())
        return [{**cell, "success": cell["payoff"]} for cell in cells] if self.payoff_range == SUCCESS_RANGE else cells

    def mixtures(self, move: int = -1) -> dict[str, dict[str, float]]:
        """The weights of `meta`, `newest`, `uniform`, `best-single` and `seed`, after that entry of `history`."""
        return mixtures(self._after(move))

    def transcripts(self, *ids: str) -> dict[str, list[Row]]:
        """The prompts and replies behind these programs."""
        return reading.read_transcripts(self.path, [self.program(id)["id"] for id in ids])

    def program(self, id: str) -> Row:
        if id not in self._programs:
            raise BadInput(f"the run in {self.path} has no program {id!r}{suggestion(id, self._programs)}")
        return self._row(self._programs[id])

    def pictures(self, id: str) -> list[NDArray[np.uint8]]:
        """RGB pictures of a few levels of an archived environment."""
        return reading.read_pictures(self.path, self.program(id)["id"])

    def meta_policy(self, *, sandbox: bool = True) -> MetaPolicy:
        """The equilibrium mixture, to step in your own gymnasium loop."""
        return MetaPolicy(self._spec(sandbox).load(), self.game["policies"], self._baselines()["meta"])

    def environment(self, id: str, *, render_mode: str | None = None, sandbox: bool = True) -> Any:
        """A generated environment as a `gymnasium.Env`."""
        seeds = Seeds.of(self._game_settings())
        source = self._source(id, self.sides[-1])
        return stepping(self._spec(sandbox).load()).environment(source, seeds.both, render_mode)

    def evaluate(
        self,
        policies: Mapping[str, Baseline] | None = None,
        *,
        domain: PathLike | None = None,
        move: int = -1,
        sandbox: bool = True,
        **options: Any,
    ) -> list[Evaluation]:
        """`coevo.evaluate` on this run, with the same arguments."""
        return playing.evaluate(self.lineup(domain, move, sandbox), policies=policies, **options)

    def lineup(self, domain: PathLike | None, move: int, sandbox: bool) -> playing.Lineup:
        """What `evaluate` plays."""
        spec = self._spec(sandbox)
        if domain not in (None, spec.name):
            raise BadInput(f"the run in {self.path} is of the domain {spec.name}, not {domain}")
        assert isinstance(self._as_begun, GameSettings)
        opponents = {id: program.source for id, program in self._programs.items() if program.role == self.sides[-1]}
        return playing.Lineup(spec, self._baselines(move), self._as_begun.game.held_out, opponents, self.path)

    def animate(
        self,
        pairs: Sequence[tuple[str, str]],
        *,
        seconds: float | None = None,
        workers: int | None = None,
        sandbox: bool = True,
    ) -> list[Animation]:
        """The first payoff episode of each (policy, environment) as a GIF, for those done within `seconds`."""
        spec = self._spec(sandbox)
        sources = {row: self._source(row, self.sides[0]) for row, _ in pairs}
        sources |= {column: self._source(column, self.sides[-1]) for _, column in pairs}
        return playing.animate(spec, pairs, sources, Seeds.of(self._game_settings()).payoff[0], seconds, workers)

    def _spec(self, sandbox: bool) -> DomainSpec:
        self._game_settings()
        if not self._trusted:
            _trust.check_playing(self._settings.model_dump(), confinement(sandbox), self.path)
        assert isinstance(self._as_begun, GameSettings)
        return DomainSpec.of(self._as_begun, confinement(sandbox))

    @property
    def _trusted(self) -> bool:
        return _trust.is_known(self._state.facts)

    @cached_property
    def _unsealed(self) -> AnySettings:
        """The settings with their secrets, if the run was made on this account."""
        key = self._state.facts.get("sealed")
        model = _home.unseal(key) if isinstance(key, str) else None
        return self._settings.model_copy(update={"model": Model.model_validate(model)}) if model else self._settings

    @cached_property
    def _as_begun(self) -> AnySettings:
        """The settings, pointing to the run's own copies unless it is trusted and its files are as they were."""
        if self._trusted and not _copies.changed(self._state.facts):
            return self._unsealed
        root = Path(tempfile.mkdtemp(prefix="coevo-")).resolve()
        atexit.register(shutil.rmtree, root, ignore_errors=True)
        return on_run_copies(self._unsealed, self._state.facts, Origin(self.path, self._trusted, root))

    def _game_settings(self) -> GameSettings:
        if not isinstance(self._settings, GameSettings):
            kind = self._settings.kind
            raise BadInput(f"the run in {self.path} is a {kind}, not a game; `show` gives its results")
        return self._settings

    def _after(self, move: int) -> Position:
        if self.game and not -len(self.history) <= move < len(self.history):
            raise BadInput(f"the run in {self.path} has the moves 0 to {len(self.history) - 1}, and no move {move}")
        return Position.of(self.history[move])

    def _baselines(self, move: int = -1) -> dict[str, Mixture]:
        return with_sources(self._after(move), {id: self._programs[id].source for id in self.game["policies"]})

    def _source(self, id: str, role: Role) -> str:
        if (program := self.program(id))["role"] != role or not program["valid"]:
            archive = self.game["policies"] if role == self.sides[0] else self.game["environments"]
            raise BadInput(f"{id} is not a valid {role}; the archive has {', '.join(archive)}")
        return str(program["source"])

    def _row(self, program: Program) -> Row:
        return {
            "id": program.id,
            "role": program.role,
            "round": program.slot.round,
            "generation": program.slot.generation,
            "parents": list(program.parents),
            "operator": program.operator,
            "valid": program.valid,
            "reason": program.score.reason,
            "reason_kind": program.score.reason and gist(program.score.reason),
            "objectives": dict(program.objectives),
            "scored_in": self._state.scored_in[program.id],
            "retest": self._retests.get(program.id),
            "violation": program.score.violation,
            "feedback": program.score.feedback,
            "log": program.score.log,
            "metrics": stored_metrics(program.score),
            "artifacts": dict(program.score.artifacts),
            "notes": self._state.notes.get(program.id, {}),
            "origin": self._state.facts["origins"].get(program.id),
            "source": program.source,
            **({"files": unpack(program.source)} if "/" in next(iter(program.files), "") else {}),
        }


def _with_payoff(row: Row) -> Row:
    """A game's held-out row may have been stored with its payoff only under `success`."""
    return {"payoff": row["success"], **row} if "success" in row else row


def open(path: PathLike | Run) -> Run:
    """The run in a folder."""
    return path if isinstance(path, Run) else Run(path)


def show(run: PathLike | Run) -> Row:
    """All that `coevo show --json` prints."""
    run = open(run)
    return {
        **{key: run._state.facts[key] for key in ("experiment", "status", "reason", "version", "packages", "sandbox")},
        "settings": run.settings,
        "usage": run.usage,
        "front": [program["id"] for program in run.front],
        "game": run.game if run.history else None,
        "objectives": run.objectives,
        "fresh": run.fresh,
        "held_out": run.held_out,
        "generations": run.generations,
        "learned": run.learned,
        "programs": run.programs,
        "arms": run.arms,
        "trials": run.trials,
    }
