"""The user's gymnasium environment, as the game sees it.

An environment program is either a rewritten copy of the user's file or, if `game.options.parameters` is set, a function
`build(rng)` that returns arguments for the user's class. There is no solver, so some policy must vouch for it.
"""

import json
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from coevo.config import file_of, label, read_text
from coevo.errors import BadInput, Invalid
from coevo.game import DomainSpec
from coevo.records import Outcome
from coevo.sandbox import shares_nothing
from coevo.variation import global_names

from ..levels.batch import Picture, replay
from ..levels.building import build, on_seed
from ..levels.codec import space_of
from ..levels.episodes import WITNESSES, Admission, Episode, Play
from ..levels.scale import Scale
from ..levels.simulated import PRELOAD, Simulated
from . import _gates
from ._briefs import briefs
from ._drawing import traces
from ._gates import Attempt, Probe
from ._launcher import Launcher, in_batches
from ._level import AboveRange, Broken, Level
from ._options import Options
from ._programs import class_in, witness_in
from ._scoring import Scoring
from ._simulator import Simulator

_DEFAULT_STEP_LIMIT = 1000
_REFERENCE_SEEDS = range(16)  # on which the user's environment is probed, to compare others with
# What Python and libraries say when the sandbox hides a file.
_SIGNS_OF_HIDDEN_FILES = ("FileNotFoundError", "ModuleNotFoundError", "PermissionError", "does not exist")


class Gymnasium(Simulated):
    """Your own gymnasium environment: a model rewrites its code or its parameters, and your function scores it."""

    held_out: Sequence[str] = ()

    def __init__(self, spec: DomainSpec) -> None:
        options = Options.of(spec)
        self._options = options
        file = file_of(options.environment)
        if not (file or options.parameters):
            raise BadInput("game.options.environment is an id, whose code cannot change; set game.options.parameters")
        self.set_sandboxes(spec, [*PRELOAD, f"{__package__}._host"], Path(file).parent if file else None)
        self.environment_sandbox.check()
        source = read_text(Path(file), "game.options.environment: the file") if file else ""
        scoring = Scoring(options)
        self.scale = scoring.scale
        self._launcher = Launcher(self.environment_sandbox, scoring, {Path(file).name: source} if file else {})

        # Start the user's environment once, to learn its spaces.
        try:
            original = _original_level(options, file, source)
            with closing(self._launcher.start([self._with_required_arguments(original)])) as process:
                self._interface = process.interface
                bases = process.bases()
        except Invalid as error:
            raise _unusable(options, error) from None
        self._original = replace(original, limit=options.max_steps or self._interface.limit or _DEFAULT_STEP_LIMIT)
        self.set_actions(self._interface.actions, f"a member of {space_of(self._interface.actions)}")
        self._launcher.controls = self.controls
        self.briefs = briefs(options, self._original, bases, self._interface, scoring, self.controls.idle)

        seed_file = spec.sides["policy"].seed if spec.sides else None
        self._seed_policy = read_text(Path(seed_file), "the seed policy") if seed_file else self.briefs["policy"].seed
        self._doubts_rewrites = spec.scoring > 1  # older runs replay under `game.scoring = 1`
        # By seeds: the original environment's episodes, and the seed policy's mean score on them.
        self._baselines: dict[tuple[int, ...], tuple[list[Episode], float]] = {}

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        """Pass the gates, and find a policy that reaches `min_score`: the program's witness, or one of `policies`."""
        needed = self._options.min_score
        levels, probes = self._pass_gates(self._levels_of(source, seeds), exact=True)
        is_doubted = self._doubts_rewrites and not levels[0].trusted
        features = _gates.features(probes, self._original_probes)
        admission = Admission(levels, features, bar=needed if is_doubted else None)

        failures = []
        witness_complaint = None
        if witness := witness_in(source):
            result = _gates.attempt(self._launcher, self.sandbox, witness, levels, needed)
            if result.share < needed:
                mean = self.scale.text(self.scale.payoff(result.share))
                reason = f"Its witness has a mean score of {mean}; at worst, on {result.worst}"
                witness_complaint = Invalid(reason, cause=result.cause)
                failures.append(result)
            else:
                witness_complaint = self._objection_to(witness, tuple(seeds)) if is_doubted else None
                if witness_complaint is None:
                    return replace(admission, witness=witness)
                failures.append(result._replace(share=0.0))
        for policy in policies[:WITNESSES]:
            result = _gates.attempt(self._launcher, self.sandbox, policy, levels, needed)
            if result.share >= needed:
                return admission
            failures.append(result)
        if not policies:  # it is the user's own, or has been admitted before
            return admission
        raise _no_witness(needed, max(failures), witness_complaint, self.scale)

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Level]:
        """The levels of a gymnasium id, of a class in a user's file, or of an environment program."""
        if source is None:
            level = Level("", name, "{}")
        else:
            file = file_of(name)
            if not file or (self._options.parameters and "build" in global_names(source)[0]):
                return self._pass_gates(self._levels_of(source, seeds), exact=True)[0]
            class_name = _class_name(name, file, source)
            arguments = self._original.arguments if class_name == self._original.name else "{}"
            level = Level(source, class_name, arguments, file=Path(file).name)
        return self._pass_gates([replace(level, seed=seed, trusted=True) for seed in seeds], exact=False)[0]

    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        """An episode in which the environment fails is marked as broken. It is lost, unless it scored too high."""
        outcomes: dict[int, Outcome] = {}
        for batch in in_batches([level for _, level in episodes]):
            played = self._score_batch(policy, [episodes[index] for index in batch], play)
            outcomes.update(zip(batch, played, strict=True))
        return [outcomes[index] for index in range(len(episodes))]

    def describe(self, level: Level, outcome: Outcome | None) -> str:
        """An episode that broke the environment is not replayed."""
        if outcome is None:
            return self.level_text(level)
        if not outcome.broken:
            with suppress(Broken):
                return super().describe(level, outcome)
        return f"{self.level_text(level)}\n{outcome.reason}"

    def draw(self, level: Level) -> Picture:
        """The environment's own picture of the start; failing that, its observations under random actions."""
        with suppress(Broken), closing(self.simulate([level], Play())) as simulator:
            picture = simulator.process.render()
            if picture is not None:
                return picture
        with closing(self.simulate([level], Play())) as simulator:
            replay(simulator, _gates.random_plans([level], self._interface))
            return traces(simulator.flat_observations(0), simulator.steps)

    def environment(self, source: str | None, seeds: Sequence[int], render_mode: str | None, name: str = "") -> Any:
        """Only the first seed passes the gates. If the environment fails on another, that step raises Invalid."""
        [first] = self.load(name, seeds[:1], source)

        def level_of(seed: int) -> Level:
            if source and self._options.parameters:
                [drawn] = self._levels_of(source, [seed])
                return replace(first, seed=seed, arguments=drawn.arguments)
            return replace(first, seed=seed)

        return self.gymnasium_env(level_of, first, render_mode)

    def simulate(self, levels: Sequence[Level], play: Play) -> Simulator:
        return self._launcher.simulate(levels, play)

    def spaces(self, level: Level) -> tuple[Any, Any]:
        return space_of(level.observations), space_of(self._interface.actions)

    def level_text(self, level: Level) -> str:
        if self._options.parameters:
            return f"{level.name} with the arguments {level.arguments[:2000]}"
        original_lines = set(self._original.source.split("\n"))
        changed = "\n".join(line for line in level.source.split("\n") if line not in original_lines)
        if not changed:
            return f"{level.name}, as is"
        return f"{level.name}, with these lines new or changed:\n{changed[:4000]}"

    def _score_batch(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        try:
            return super().score(policy, episodes, play)
        except Broken as error:
            reason = f"the environment failed: {error.reason}"
            payoff = self.scale.highest if isinstance(error, AboveRange) else self.scale.lowest
            broken = Outcome(payoff, 0, reason, fault=True, broken=True, cause=error.cause)
        if len(episodes) == 1:
            return [broken]
        # One episode has brought down the process of all, so each plays again alone.
        return [self._score_batch(policy, [episode], play)[0] for episode in episodes]

    def _objection_to(self, witness: str, seeds: tuple[int, ...]) -> Invalid | None:
        """A witness joins the archive, so one that wins only under rewritten rules would spoil the mixture."""
        if seeds not in self._baselines:
            levels, _ = self._pass_gates(self._levels_of(self.briefs["environment"].seed, seeds), exact=True)
            episodes = list(zip(seeds, levels, strict=True))
            self._baselines[seeds] = episodes, self._mean_score(self._seed_policy, episodes)
        episodes, baseline = self._baselines[seeds]
        score = self._mean_score(witness, episodes)
        if self.scale.share(score) >= self.scale.share(baseline) - 1e-9:
            return None
        return Invalid(
            f"Its witness does not count: in the original environment it scores {self.scale.text(score)}, "
            f"and must do as well there as the seed policy, which scores {self.scale.text(baseline)}"
        )

    def _mean_score(self, policy: str, episodes: Sequence[Episode]) -> float:
        return fmean(outcome.payoff for outcome in self.score(policy, episodes, Play()))

    @cached_property
    def _original_probes(self) -> list[Probe]:
        _, probes = self._pass_gates(self._levels_of(self.briefs["environment"].seed, _REFERENCE_SEEDS), exact=True)
        return probes

    def _with_required_arguments(self, level: Level) -> Level:
        """The level as it is if it starts so. If not, its constructor may need the parameters, so they get values."""
        if not (level.source and self._options.bounds_every_variant):
            return level
        with suppress(Broken), closing(self._launcher.start([level])):
            return level
        return replace(level, arguments=json.dumps(self._options.arguments | self._options.first_values({})))

    def _levels_of(self, source: str, seeds: Sequence[int]) -> list[Level]:
        """An environment program's levels, which have yet to pass the gates."""
        template = replace(self._original, trusted=source == self.briefs["environment"].seed)
        if not self._options.parameters:
            apart = not (template.trusted or shares_nothing(source))
            return [replace(template, source=source, seed=seed, apart=apart) for seed in seeds]
        first_values = self._options.first_values(self._interface.defaults)
        levels = []
        for index, values in enumerate(build(self.environment_sandbox, source, seeds, ())):
            with on_seed(seeds, index):
                self._options.check_values(values, first_values)
            arguments = json.dumps(self._options.arguments | values)
            levels.append(replace(template, arguments=arguments, seed=seeds[index]))
        return levels

    def _pass_gates(self, levels: Sequence[Level], exact: bool) -> tuple[list[Level], list[Probe]]:
        """Check the spaces and play whole episodes of random actions. Returns the finished levels and their probes.

        Unless `exact`, observations may have other bounds, and a gymnasium id need not be deterministic.
        """
        levels = _gates.with_spaces(self._launcher, levels, self._interface, self._original.limit, exact)
        plans = _gates.random_plans(levels, self._interface)
        probes = _gates.probe(self._launcher, levels, plans)
        if exact or levels[0].source:
            _gates.check_repeats(self._launcher, levels, plans, [probe.digest for probe in probes])
        return [replace(level, behaviour=probe.digest) for level, probe in zip(levels, probes, strict=True)], probes


def _class_name(name: str, file: str, source: str) -> str:
    """The class that `name` means, which is `file:Class` or just `file`."""
    return class_in(source) if name == file else name.removeprefix(f"{file}:")


def _original_level(options: Options, file: str | None, source: str) -> Level:
    """The user's environment, as the options name it."""
    arguments = json.dumps(options.arguments)
    if not file:
        return Level("", options.environment, arguments)
    name = _class_name(options.environment, file, source)
    file_name = Path(file).name
    if name not in source:
        raise Invalid(f"the file has no {name}; set game.options.environment to {file_name}:{class_in(source)}")
    return Level(source, name, arguments, file=file_name)


def _unusable(options: Options, error: Invalid) -> BadInput:
    reason = error.reason.removeprefix("seed 0: ")
    if any(sign in reason for sign in _SIGNS_OF_HIDDEN_FILES):
        reason += ". List what it reads in game.environment.files"
    return BadInput(f"the environment {label(options.environment)} is invalid: {reason}")


def _no_witness(needed: float, best: Attempt, witness_complaint: Invalid | None, scale: Scale) -> Invalid:
    """The rejection of an environment on which no policy does well enough. The nearer one came, the milder it is."""
    if witness_complaint is None:
        mean = scale.text(scale.payoff(best.share))
        details = (
            f"It defines no `witness`, and the best archived policy has a mean score of {mean}; "
            f"at worst, on {best.worst}"
        )
        cause = best.cause
    else:
        details = witness_complaint.reason
        cause = witness_complaint.cause
    bar = f"game.options.min_score = {needed:g}"
    if not scale.is_success:
        bar += f" of the range, a mean score of {scale.text(scale.payoff(needed))}"
    reason = f"no witness: no policy reaches {bar}\n{details}"
    return Invalid(reason, (needed - best.share) / needed, cause)
